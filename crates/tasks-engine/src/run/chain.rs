//! Waiting for a task's predecessors.

use std::time::Duration;

use futures_util::future::try_join_all;
use tasks_core::{ErrorKind, Owner, TaskId};
use tokio::time::sleep;

use crate::{Engine, Record, signals::Topic, state::Need};

/// Returns once all have done what the task needs, or with the reason why one never will.
pub(super) async fn predecessors(engine: &Engine, task: &Record) -> Result<(), String> {
    let waits = task.predecessors().map(|(id, need)| until_met(engine, &task.owner, id, need));
    try_join_all(waits).await.map(drop)
}

async fn until_met(engine: &Engine, owner: &Owner, id: &TaskId, need: Need) -> Result<(), String> {
    let mut changes = engine.subscribe(owner, Topic::Task(id.clone()), Duration::MAX).await;
    loop {
        changes.take();
        match engine.load_latest(owner, id).await {
            Ok((record, _)) if record.meets(need)? => return Ok(()),
            Ok(_) => changes.changed().await,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(format!("{id} is no longer known"));
            }
            Err(_) => sleep(Duration::from_secs(1)).await,
        }
    }
}
