//! Everything is bounded, and nothing blocks the runtime.

use futures_util::{TryStreamExt, future::try_join_all};
use tasks_core::{
    Collect, ErrorKind, EventType, Input, ListQuery, Notify, Operator, Result, Start, Status,
};

use super::*;
use crate::Script;

pub async fn an_owner_keeps_only_its_latest_tasks<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = limited(backend, |limits| limits.keep_per_owner = 2).await;
    let long = tasks.start(Script::new().gate("go").label("long")).await?;
    let mut logs = Vec::new();
    for label in ["a", "b", "c"] {
        let task = tasks.start(Script::new().write("x").label(label)).await?;
        logs.push(task.wait(LONG).await?.log_path);
    }
    scripts.open("go");
    long.wait(LONG).await?;

    eventually(async || {
        let kept = tasks.list(ListQuery::default()).await?.tasks;
        let logs_are_gone = logs[..2].iter().flatten().all(|path| !path.exists());
        Ok(logs_are_gone && kept.iter().map(|task| &task.label).eq(["long", "c"]))
    })
    .await?;
    assert_eq!(told(&tasks, LONG).await?.len(), 2);
    Ok(())
}

pub async fn absent_owners_tasks_are_collected<B: Backend>(backend: &B) -> Checked {
    let set = |it: &mut Limits| (it.keep_total, it.max_total_log_bytes) = (3, 1000);
    let Rig { registry, tasks, .. } = limited(backend, set).await;
    tasks.start(Script::new().finish(0).idle()).await?.wait(LONG).await?;
    let finish = async |owner: &str, size| {
        let tasks = Tasks::new(registry.clone(), owner);
        let script = Script::new().repeat("x", size).notify(Notify::Never);
        tasks.start(script).await?.wait(LONG).await
    };
    let kept = async |owners: &[&str]| {
        let all = registry.overview(ListQuery::default()).await?.tasks;
        Ok(all.iter().map(|task| task.owner.as_str()).eq(owners.iter().copied()))
    };

    for owner in ["a", "b", "c", "d"] {
        finish(owner, 300).await?;
    }
    eventually(async || kept(&["me", "d", "c", "b"]).await).await?;
    finish("e", 700).await?;
    eventually(async || kept(&["me", "e", "d"]).await).await?;
    tokio::time::sleep(BRIEF).await;
    let collected = registry.collect(Collect::older_than(Duration::ZERO)).await?;
    assert_eq!((collected.tasks, collected.log_bytes), (2, 1000));
    assert!(kept(&["me"]).await?);
    Ok(())
}

pub async fn a_long_overview_has_each_task_once_while_tasks_end<B: Backend>(
    backend: &B,
) -> Checked {
    let Rig { registry, tasks, .. } = limited(backend, |_| {}).await;
    let finish = async |owner: usize| {
        let (tasks, mut ids) = (Tasks::new(registry.clone(), owner.to_string()), Vec::new());
        for _ in 0..10 {
            ids.push(tasks.start(Script::new().notify(Notify::Never)).await?.wait(LONG).await?.id);
        }
        Result::<_>::Ok(ids)
    };
    let mut expected = try_join_all((0..30).map(finish)).await?.concat();
    let live = tasks.start(Script::new().idle()).await?;
    expected.push(live.id().clone());

    let mut parts = registry.overview_in_parts(ListQuery::default()).await?;
    let mut listed = Vec::new();
    while let Some(part) = parts.try_next().await? {
        listed.extend(part.into_iter().map(|task| task.id));
        live.cancel().await?;
    }
    expected.sort();
    listed.sort();
    assert_eq!(listed, expected);
    Ok(())
}

pub async fn events_input_and_patterns_are_bounded<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = limited(backend, |limits| limits.max_events = 3).await;
    let script = (0..10).fold(Script::new(), |script, step| script.progress(step.to_string()));
    let task =
        tasks.start(script.progress("é".repeat(9000)).read().label("\n€".repeat(999))).await?;
    let refusals = [
        task.send(Input::text("x".repeat(2 << 20))).await.err(),
        task.wait_for("x".repeat(5 << 10), LONG).await.err(),
    ];
    assert_eq!(refusals.map(|error| error.map(|it| it.kind())), [Some(ErrorKind::Limit); 2]);

    task.send(Input::line("s3cret")).await?;
    let mut query = Observe::within(LONG);
    query.events = 100;
    let seen = tasks.observe(task.id(), query).await?;
    let types: Vec<_> = seen.events.iter().map(|event| event.event_type).collect();
    assert_eq!(types, [EventType::Progress, EventType::Input, EventType::Ended]);
    assert!(seen.events[0].text.len() < 5 << 10 && seen.snapshot.label.len() < 256);
    assert!(!format!("{seen:?}").contains("s3cret"));
    Ok(())
}

pub async fn a_stop_overtakes_a_flood<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = limited(backend, |limits| limits.max_log_bytes = 1 << 20).await;
    let flood = tasks.start(Script::new().repeat("flood\n", usize::MAX).watch("never")).await?;
    flood.wait_for("flood", LONG).await?.ok_or("no output")?;
    let bystander = tasks.start(Script::new()).await?;
    assert_eq!(bystander.wait(LONG).await?.status, Status::Completed);

    let (input, end) = tokio::join!(flood.send(Input::line("unread")), flood.cancel());
    assert!(input.is_err());
    assert_eq!(end.map(|end| (end.status, end.detail))?, (Status::Cancelled, None));
    Ok(())
}
