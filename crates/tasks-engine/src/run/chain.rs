//! Waiting for a task's predecessors.

use std::time::Duration;

use futures_util::future::try_join_all;
use tasks_core::{ErrorKind, TaskId};
use tokio::time::sleep;

use super::LocalTask;
use crate::{
    Engine,
    signals::Topic,
    state::{Change, Need},
};

/// Returns once all have done what the task needs, or with the reason why one never will.
pub(super) async fn predecessors(engine: &Engine, task: &LocalTask) -> Result<(), String> {
    let record = task.record();
    let waits = record.predecessors().map(|(id, need)| follow(engine, task, id.clone(), need));
    try_join_all(waits).await.map(drop)
}

/// Waits for one predecessor, or for the task that it is restarted as.
async fn follow(
    engine: &Engine,
    task: &LocalTask,
    mut id: TaskId,
    need: Need,
) -> Result<(), String> {
    while let Some(next) = until_met(engine, task, &id, need).await? {
        task.apply([Change::Follows(id, next.clone())]);
        id = next;
    }
    Ok(())
}

/// Returns the predecessor's restart, if that comes first.
async fn until_met(
    engine: &Engine,
    task: &LocalTask,
    id: &TaskId,
    need: Need,
) -> Result<Option<TaskId>, String> {
    let mut changes = engine.subscribe(&task.owner, Topic::Task(id.clone()), Duration::MAX).await;
    loop {
        changes.take();
        match engine.load_latest(&task.owner, id).await {
            Ok((record, _)) => match record.meets(need) {
                Ok(true) => return Ok(None),
                Ok(false) => changes.changed().await,
                Err(reason) => return record.replaced_by.map(Some).ok_or(reason),
            },
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(format!("{id} is no longer known"));
            }
            Err(_) => sleep(Duration::from_secs(1)).await,
        }
    }
}
