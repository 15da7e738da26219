//! Waiting for a task's predecessors.

use std::time::Duration;

use futures_util::future::try_join_all;
use tasks_core::{ErrorKind, Owner, Status, TaskId};
use tokio::time::sleep;

use crate::{Engine, Record, signals::Topic};

/// Returns once all have completed, or with the reason why one never will.
pub(super) async fn predecessors(engine: &Engine, task: &Record) -> Result<(), String> {
    try_join_all(task.after.iter().map(|id| completed(engine, &task.owner, id))).await.map(drop)
}

async fn completed(engine: &Engine, owner: &Owner, id: &TaskId) -> Result<(), String> {
    let mut changes = engine.subscribe(owner, Topic::Task(id.clone()), Duration::MAX).await;
    loop {
        changes.take();
        match engine.load_latest(owner, id).await.map(|(record, _)| record.status()) {
            Ok(Status::Completed) => return Ok(()),
            Ok(status) if !status.is_terminal() => changes.changed().await,
            Ok(status) => return Err(format!("never ran, because {id} ended as {status}")),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(format!("never ran, because {id} is no longer known"));
            }
            Err(_) => sleep(Duration::from_secs(1)).await,
        }
    }
}
