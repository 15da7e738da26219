//! Repeating watches, readiness, restarts and queues.

use futures_util::{StreamExt, future::try_join_all};
use tasks_core::{Cause, ErrorKind, Matches, Operator, Queue, Shown, Start, Status, TaskSpec};

use super::*;
use crate::Script;

/// Whether a registry offers all this. One that does not must refuse a restart.
async fn offers_loops(tasks: &Tasks) -> Result<bool> {
    if !tasks.capabilities().loops {
        let refusal = tasks.start(Script::new()).await?.restart().await.map(drop);
        assert_eq!(refusal.map_err(|error| error.kind()), Err(ErrorKind::Unsupported));
    }
    Ok(tasks.capabilities().loops)
}

async fn next_matches(tasks: &Tasks) -> Result<Matches> {
    match told(tasks, LONG).await?.pop().map(|notice| notice.cause) {
        Some(Cause::Watched(matches)) => Ok(matches),
        other => panic!("not a notice of matches: {other:?}"),
    }
}

pub async fn a_repeating_watch_counts_each_line_once<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    if !offers_loops(&tasks).await? {
        return Ok(());
    }
    let script = Script::new().write("error: ha").gate("rest").write("lf\n");
    let script = script.repeat("error: a\nfine\nerror: b\n", 5000).write("error: a\n");
    let task = tasks.start(script.watch_every("error")).await?;
    assert_eq!(next_matches(&tasks).await?.lines, [("error: ha…".into(), 1)]);

    scripts.open("rest");
    settled(&tasks, &task).await?;
    let causes: Vec<_> = told(&tasks, LONG).await?.into_iter().map(|it| it.cause).collect();
    let [Cause::Watched(matches), Cause::Ended] = &causes[..] else { panic!("{causes:?}") };
    assert_eq!(matches.count, 10_001);
    assert_eq!(matches.lines, [("error: b".into(), 5000), ("error: a".into(), 5001)]);
    Ok(())
}

pub async fn a_repeating_watch_rests_until_it_is_attended<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = limited(backend, |it| it.max_watch_notices = 2).await;
    if !offers_loops(&tasks).await? {
        return Ok(());
    }
    let line = |script: Script, number: u32| script.gate(number.to_string()).write("built\n");
    let task = tasks.start((1..=5).fold(Script::new(), line).idle().watch_every("built")).await?;
    let mut news = Observe::within(LONG);
    news.until_news = true;

    let (mut by_user, mut by_model) = (Claim::default(), Claim::default());
    by_user.refill = true;
    by_model.shown.push(Shown::new(task.id().clone()));
    by_model.shown[0].attended = true;
    scripts.open("1");
    assert!(!next_matches(&tasks).await?.is_last);
    for (number, mut attention) in [(2, by_user), (4, by_model)] {
        scripts.open(number.to_string());
        assert!(next_matches(&tasks).await?.is_last);
        scripts.open((number + 1).to_string());
        assert!(tasks.observe(task.id(), news.clone()).await?.snapshot.watch_rests);
        assert_eq!(told(&tasks, BRIEF).await?, []);

        attention.limit = 0;
        tasks.claim(attention).await?.commit().await?;
        let matches = next_matches(&tasks).await?;
        assert_eq!((matches.count, matches.is_last), (1, false));
    }
    Ok(())
}

pub async fn a_successor_can_wait_for_readiness<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    if !offers_loops(&tasks).await? {
        return Ok(());
    }
    let script = Script::new().write("error\n").gate("go").write("up\n").idle();
    let server = tasks.start(script.watch("up").watch_every("error")).await?;
    let broken = tasks.start(Script::new().gate("go").watch("up")).await?;
    let client = tasks.start(Script::new().after_ready(server.id())).await?;
    let stranded = tasks.start(Script::new().after_ready(broken.id())).await?;
    next_matches(&tasks).await?;
    assert_eq!(client.wait(BRIEF).await?.status, Status::Pending);

    scripts.open("go");
    assert_eq!(client.wait(LONG).await?.status, Status::Completed);
    let end = stranded.wait(LONG).await?;
    assert!(end.status == Status::Cancelled && end.detail.is_some_and(|it| it.contains("ready")));
    let refusal = tasks.start(Script::new().after_ready(client.id())).await.expect_err("no watch");
    assert_eq!(refusal.kind(), ErrorKind::Invalid);
    Ok(())
}

pub async fn a_restart_replaces_a_task_in_silence<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = limited(backend, |limits| limits.max_tasks = 1).await;
    if !offers_loops(&tasks).await? {
        return Ok(());
    }
    let old = tasks.start(Script::new().write("up\n").idle().watch("up").label("api")).await?;
    old.wait_for("up", LONG).await?;
    let new = old.restart().await?;
    let replaced = old.snapshot().await?;
    assert_eq!((replaced.live, replaced.replaced_by.as_ref()), (false, Some(new.id())));

    let notices = told(&tasks, LONG).await?;
    let [Notice { task, cause: Cause::Matched(_), .. }] = &notices[..] else {
        panic!("{notices:?}")
    };
    assert_eq!((&task.id, &*task.label, scripts.started()), (new.id(), "api", 2));
    assert_eq!(tasks.labelled("API").await?.map(|it| it.id().clone()).as_ref(), Some(new.id()));

    let newest = new.restart().await?;
    let refusal = old.restart().await.expect_err("it would run beside the newest");
    assert!(refusal.to_string().contains(newest.id().as_str()), "{refusal}");
    Ok(())
}

pub async fn a_refused_restart_leaves_the_task_running<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    if !offers_loops(&tasks).await? {
        return Ok(());
    }
    let failed = tasks.start(Script::new().exit(1).notify(tasks_core::Notify::Never)).await?;
    failed.wait(LONG).await?;
    let old = tasks.start(Script::new().gate("go")).await?;
    let spec = old.prepare_restart().await?.into_spec()?;
    let mut bad_script = spec.clone();
    bad_script.args["script"] = "no script".into();
    let faulty: [TaskSpec; 5] = [
        bad_script,
        spec.clone().queue("a;b"),
        spec.clone().after(old.id()),
        spec.clone().after(failed.id()),
        spec.after_ready(failed.id()),
    ];
    for spec in faulty {
        assert!(tasks.start(spec).await.is_err());
    }
    scripts.open("go");
    let notices = told(&tasks, LONG).await?;
    assert_eq!((&notices[0].task.id, notices[0].status), (old.id(), Status::Completed));
    Ok(())
}

pub async fn a_queue_runs_every_owners_tasks_in_order<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks: mine, scripts, registry } = rig(backend).await;
    if !offers_loops(&mine).await? {
        return Ok(());
    }
    let theirs = match mine.capabilities().durable {
        true => {
            Tasks::new(rig_with(backend, scripts.clone(), Limits::default()).await.registry, "them")
        }
        false => Tasks::new(registry.clone(), "them"),
    };
    let mut changes = registry.all_changes().await?;
    let first = theirs.start(Script::new().gate("1").finish(0).idle().queue("build")).await?;
    changes.next().await;
    let dropped = mine.start(Script::new().queue("Build")).await?;
    let second = mine.start(Script::new().gate("2").queue("build").deadline(LONG)).await?;
    let third = theirs.start(Script::new().queue("build")).await?;
    assert_eq!(
        mine.start(Script::new().queue("other")).await?.wait(LONG).await?.status,
        Status::Completed
    );
    assert_eq!(third.snapshot().await?.queue_place, Some(3));
    dropped.cancel().await?;
    let waiting = second.snapshot().await?;
    assert_eq!(waiting.detail.as_deref(), Some("waits in the queue build, at place 1"));
    assert_eq!((waiting.status, waiting.started_at), (Status::Pending, None));

    scripts.open("1");
    eventually(async || Ok(second.snapshot().await?.status == Status::Working)).await?;
    assert!(first.snapshot().await?.live, "what it left running holds no slot");
    assert_eq!(third.wait(BRIEF).await?.queue_place, Some(1));
    scripts.open("2");
    assert_eq!(third.wait(LONG).await?.status, Status::Completed);
    Ok(())
}

pub async fn a_queue_never_runs_more_than_its_slots<B: Backend>(backend: &B) -> Checked {
    let mut queue = Queue::new("pair")?;
    queue.slots = 2;
    let Rig { tasks, scripts, registry } = limited(backend, |it| it.queues.push(queue)).await;
    if !offers_loops(&tasks).await? {
        return Ok(());
    }
    let start = |number: u32| {
        let tasks = Tasks::new(registry.clone(), number.to_string());
        async move { tasks.start(Script::new().gate("go").queue("pair")).await }
    };
    let all = try_join_all((0..12).map(start)).await?;
    scripts.until_running(2).await;
    tokio::time::sleep(BRIEF).await;
    assert_eq!(scripts.started(), 2);
    scripts.open("go");
    for task in all {
        assert_eq!(task.wait(LONG).await?.status, Status::Completed);
    }
    Ok(())
}

pub async fn a_subagents_tasks_share_its_turn<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, registry, .. } = rig(backend).await;
    if !offers_loops(&tasks).await? {
        return Ok(());
    }
    let parent = tasks.start(Script::new().idle().queue("build")).await?;
    let other = tasks.start(Script::new().queue("build")).await?;
    let children = Tasks::new(registry, tasks.owner().child(parent.id()));
    let child = children.start(Script::new().queue("build")).await?;
    assert_eq!(child.wait(LONG).await?.status, Status::Completed);
    assert_eq!(other.snapshot().await?.status, Status::Pending);
    Ok(())
}
