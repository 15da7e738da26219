//! Start is atomic.

use futures_util::future::join_all;
use serde_json::json;
use tasks_core::{
    Adopted, Cause, ErrorKind, Kind, ListQuery, Operator, Sandbox, Start, Status, TaskSpec,
};
use tokio::sync::oneshot;

use super::*;
use crate::Script;

pub async fn a_refusal_starts_nothing<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    for spec in [TaskSpec::new(Script::KIND, json!({})), TaskSpec::new(Kind::BASH, json!({}))] {
        let error = tasks.start(spec).await.expect_err("it is refused");
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains("script"), "{error}");
    }
    assert!(tasks.list(ListQuery::default()).await?.tasks.is_empty());
    assert_eq!(scripts.started(), 0);
    Ok(())
}

pub async fn the_limit_holds_under_concurrent_starts<B: Backend>(backend: &B) -> Checked {
    let Rig { registry, tasks, .. } = limited(backend, |limits| limits.max_tasks = 3).await;
    let starts = join_all((0..12).map(|_| tasks.start(Script::new().idle()))).await;
    let (started, refused): (Vec<_>, Vec<_>) = starts.into_iter().partition(Result::is_ok);
    assert_eq!(started.len(), 3);
    assert!(refused.into_iter().all(|it| it.is_err_and(|error| error.kind() == ErrorKind::Limit)));

    Tasks::new(registry, "other").start(Script::new()).await?;
    started[0].clone()?.cancel().await?;
    tasks.start(Script::new()).await?;
    Ok(())
}

pub async fn a_dropped_start_leaves_a_listed_task_or_none<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = limited(backend, |limits| limits.max_tasks = 100).await;
    for turns in 0..50 {
        dropped_after(turns, tasks.start(Script::new())).await.transpose()?;
    }
    tasks.start(Script::new()).await?;
    let mut all = ListQuery::default();
    all.limit = 100;
    eventually(async || {
        let listed = tasks.list(all.clone()).await?.tasks;
        let completed = listed.iter().all(|task| task.status == Status::Completed);
        Ok(completed && listed.len() == scripts.started())
    })
    .await
}

pub async fn a_key_makes_a_retry_safe<B: Backend>(backend: &B) -> Checked {
    let Rig { registry, tasks, scripts } = limited(backend, |limits| limits.max_tasks = 1).await;
    let spec = Script::new().gate("go").key("call-1");
    let (first, second) = tokio::try_join!(tasks.start(spec.clone()), tasks.start(spec.clone()))?;
    assert_eq!(first.id(), second.id());
    scripts.open("go");
    first.wait(LONG).await?;
    assert_eq!(tasks.start(spec.clone()).await?.id(), first.id());
    let mut stale = spec.clone();
    stale.args = "what the producer now refuses".into();
    assert_eq!(tasks.start(stale).await?.id(), first.id());
    assert_eq!(scripts.started(), 1);
    assert_ne!(Tasks::new(registry, "other").start(spec).await?.id(), first.id());
    Ok(())
}

pub async fn adopted_work_is_a_task_like_any_other<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, .. } = rig(backend).await;
    let kind = Kind::from_static("workflow");
    let (answer, call) = oneshot::channel();
    let task = tasks.adopt(Adopted::future(kind.clone(), "query", call, || {})).await?;
    assert_eq!(tasks.list(ListQuery::live()).await?.tasks[0].label, "query");
    answer.send("42 rows".to_owned())?;
    assert_eq!(told(&tasks, LONG).await?[0].cause, Cause::Ended);
    assert_eq!(task.output().await?, "42 rows");

    let (answer, call) = oneshot::channel();
    let stop = move || drop(answer.send("half".to_owned()));
    let task = tasks.adopt(Adopted::future(kind, "query", call, stop)).await?;
    // A request, though refused, is answered only once the work has begun.
    task.signal(tasks_core::Signal::Int).await.expect_err("it takes no signals");
    assert_eq!(task.cancel().await?.status, Status::Cancelled);
    assert_eq!(task.output().await?, "half");
    Ok(())
}

pub async fn a_successor_waits_for_its_predecessors<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    let slow = tasks.start(Script::new().gate("go")).await?;
    let quick = tasks.start(Script::new()).await?;
    let last = tasks.start(Script::new().after(slow.id()).after(quick.id())).await?;
    let abandoned = tasks.start(Script::new().after(slow.id())).await?;

    let waiting = last.wait(BRIEF).await?;
    assert_eq!((waiting.status, waiting.started_at), (Status::Pending, None));
    assert!(waiting.detail.is_some_and(|detail| detail.contains(slow.id().as_str())));
    assert_eq!(abandoned.cancel().await?.status, Status::Cancelled);
    scripts.open("go");
    assert_eq!(last.wait(LONG).await?.status, Status::Completed);
    assert_eq!(scripts.started(), 3);
    Ok(())
}

pub async fn a_failed_predecessor_cancels_the_chain<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    let first = tasks.start(Script::new().gate("go").exit(1)).await?;
    let second = tasks.start(Script::new().after(first.id())).await?;
    let third = tasks.start(Script::new().after(second.id())).await?;
    scripts.open("go");

    let end = third.wait(LONG).await?;
    assert_eq!(end.status, Status::Cancelled);
    assert!(end.detail.is_some_and(|detail| detail.contains(second.id().as_str())));
    assert_eq!(scripts.started(), 1);
    Ok(())
}

pub async fn subagents_have_a_depth_limit<B: Backend>(backend: &B) -> Checked {
    let Rig { registry, tasks, .. } =
        rig_with(backend, ScriptProducer::new().parent(), Limits::default()).await;
    let nested = (0..3).fold(Script::new(), |child, _| Script::new().child(child).idle());
    let root = tasks.start(nested).await?;

    let mut failed = ListQuery::default();
    failed.status = Some(Status::Failed);
    eventually(async || Ok(!registry.overview(failed.clone()).await?.tasks.is_empty())).await?;
    let deepest = registry.overview(failed).await?.tasks.remove(0);
    assert!(deepest.detail.is_some_and(|detail| detail.contains("3 deep")));
    assert_eq!(deepest.owner.ancestors().nth(1).as_ref(), Some(root.id()));
    Ok(())
}

pub async fn a_sandbox_reaches_a_task_and_its_children_or_the_start_is_refused<B: Backend>(
    backend: &B,
) -> Checked {
    let Rig { registry, tasks, scripts } =
        rig_with(backend, ScriptProducer::new().parent(), Limits::default()).await;
    // The tools give no sandbox to such a registry.
    if !tasks.capabilities().sandbox {
        return Ok(());
    }
    let script = Script::new().child(Script::new().exit(4)).gate("end").exit(3);
    let mut spec = TaskSpec::from(script);
    spec.sandbox = Some(Sandbox::new(["confine"], "it was confined"));
    let parent = match tasks.start(spec).await {
        Ok(parent) => parent,
        Err(refusal) => {
            assert_eq!(refusal.kind(), ErrorKind::Unsupported);
            assert!(tasks.list(ListQuery::default()).await?.tasks.is_empty());
            return Ok(());
        }
    };
    let children = Tasks::new(registry, tasks.owner().child(parent.id()));
    let child = told(&children, LONG).await?.remove(0).task;
    scripts.open("end");
    for task in [child, settled(&tasks, &parent).await?] {
        assert_eq!(task.detail.as_deref(), Some("it was confined"));
    }
    Ok(())
}
