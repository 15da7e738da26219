//! Closing an owner, shutting down, and crashing.

use tasks_core::{Close, ErrorKind, ListQuery, Registry, Status, TaskId};

use super::*;
use crate::Script;

pub async fn close_cancels_one_owner_and_keeps_history<B: Backend>(backend: &B) -> Checked {
    let Rig { registry, tasks, .. } = rig(backend).await;
    let bystander = Tasks::new(registry, "other").start(Script::new().idle()).await?;
    let running = tasks.start(Script::new().idle()).await?;
    let leftover = tasks.start(Script::new().finish(0).idle()).await?;
    leftover.wait(LONG).await?;

    tasks.close(Close::Cancel).await?;
    assert!(tasks.list(ListQuery::live()).await?.tasks.is_empty());
    assert_eq!(running.snapshot().await?.status, Status::Cancelled);
    assert_eq!(leftover.snapshot().await?.status, Status::Completed);
    assert_eq!(bystander.snapshot().await?.status, Status::Working);
    tasks.start(Script::new()).await?;
    Ok(())
}

pub async fn close_can_wait_and_refuses_starts_meanwhile<B: Backend>(backend: &B) -> Checked {
    let Rig { tasks, scripts, .. } = rig(backend).await;
    let task = tasks.start(Script::new().gate("go")).await?;
    let meanwhile = async {
        let start = async || tasks.start(Script::new()).await;
        eventually(async || Ok(start().await.is_err_and(|it| it.kind() == ErrorKind::Closed)))
            .await?;
        scripts.open("go");
        Ok(())
    };
    let (closed, refused): (_, Checked) = tokio::join!(tasks.close(Close::Wait(LONG)), meanwhile);
    closed?;
    refused?;
    assert_eq!(task.snapshot().await?.status, Status::Completed);

    let endless = tasks.start(Script::new().idle()).await?;
    tasks.close(Close::Wait(BRIEF)).await?;
    assert_eq!(endless.snapshot().await?.status, Status::Cancelled);
    Ok(())
}

pub async fn a_parents_end_stops_its_children<B: Backend>(backend: &B) -> Checked {
    let Rig { registry, tasks, scripts } =
        rig_with(backend, ScriptProducer::new().parent(), Limits::default()).await;
    let child = Script::new().child(Script::new().idle()).idle();
    let parent = tasks.start(Script::new().child(child).idle()).await?;
    scripts.until_running(3).await;
    assert_eq!(tasks.list(ListQuery::live()).await?.tasks.len(), 1);

    parent.cancel().await?;
    let children = Tasks::new(registry, tasks.owner().child(parent.id()));
    let child = children.list(ListQuery::default()).await?.tasks.remove(0);
    assert_eq!((child.status, child.parent.as_ref()), (Status::Cancelled, Some(parent.id())));
    scripts.until_running(0).await;
    Ok(())
}

pub async fn shutdown_stops_only_its_own_tasks<B: Backend>(backend: &B) -> Checked {
    let (leaving, staying) = (rig(backend).await, rig(backend).await);
    let own = leaving.tasks.start(Script::new().idle()).await?;
    let others = staying.tasks.start(Script::new().idle()).await?;

    leaving.registry.shutdown().await?;
    assert_eq!(own.snapshot().await?.status, Status::Cancelled);
    assert_eq!(others.snapshot().await?.status, Status::Working);
    let refusal = leaving.tasks.start(Script::new()).await.expect_err("it is shut down");
    assert_eq!(refusal.kind(), ErrorKind::Closed);
    Ok(())
}

pub async fn dropping_the_registry_stops_its_tasks<B: Backend>(backend: &B) -> Checked {
    let Rig { registry, tasks, scripts } = rig(backend).await;
    tasks.start(Script::new().idle()).await?;
    scripts.until_running(1).await;
    drop((registry, tasks));
    scripts.until_running(0).await;
    Ok(())
}

/// Starts a script on a runtime of its own, and drops that runtime once it has written `partial`.
fn crash<B: Backend>(backend: &B, scripts: &ScriptProducer) -> Result<TaskId, BoxError> {
    let doomed = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (_rig, id) = runtime.block_on(async {
            let rig = rig_with(backend, scripts.clone(), Limits::default()).await;
            let script = Script::new().write("partial\n").tick("saved").gate("go").write("rest\n");
            let task = rig.tasks.start(script).await?;
            told(&rig.tasks, LONG).await?;
            // A request is answered only after all earlier reports are stored.
            let id = task.signal(tasks_core::Signal::Winch).await?.id;
            Ok::<_, BoxError>((rig, id))
        })?;
        drop(runtime);
        Ok(id)
    };
    std::thread::scope(|scope| scope.spawn(doomed).join()).map_err(|_| "the crash panicked")?
}

pub async fn a_crash_never_reruns_a_task<B: Backend>(backend: &B) -> Checked {
    let scripts = ScriptProducer::new();
    let id = crash(backend, &scripts)?;
    let Rig { tasks, .. } = rig_with(backend, scripts.clone(), Limits::default()).await;
    let task = tasks.handle(id);
    if tasks.capabilities().durable {
        let statuses: Vec<_> = told(&tasks, LONG).await?.iter().map(|it| it.status).collect();
        assert_eq!(statuses, [Status::Lost]);
        assert_eq!(task.output().await?, "partial\n");
    } else {
        assert!(task.snapshot().await.is_err_and(|error| error.kind() == ErrorKind::NotFound));
    }
    assert_eq!(scripts.started(), 1);
    Ok(())
}

pub async fn a_resumable_task_goes_on_only_in_a_durable_store<B: Backend>(backend: &B) -> Checked {
    let scripts = ScriptProducer::new().resumable();
    let id = crash(backend, &scripts)?;
    let Rig { tasks, .. } = rig_with(backend, scripts.clone(), Limits::default()).await;
    let task = tasks.handle(id);
    scripts.open("go");
    if tasks.capabilities().durable {
        assert_eq!(task.wait(LONG).await?.status, Status::Completed);
        assert_eq!(task.output().await?, "partial\nrest\n");
    } else {
        assert!(task.snapshot().await.is_err_and(|error| error.kind() == ErrorKind::NotFound));
    }
    Ok(())
}
