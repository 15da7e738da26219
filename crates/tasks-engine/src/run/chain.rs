//! Waiting for a task's predecessors.

use std::time::Duration;

use tasks_core::{Status, TaskId};
use tokio::time::sleep;

use crate::{Engine, Record, Select};

/// Returns once all have completed, or with the reason why one never will.
pub(super) async fn predecessors(engine: &Engine, task: &Record) -> Result<(), String> {
    let mut waiting = task.after.clone();
    let mut changes = engine.subscribe(&task.owner, Duration::MAX).await;
    loop {
        changes.take();
        let Ok(book) = engine.read(&task.owner, Select::ids(waiting.clone())).await else {
            sleep(Duration::from_secs(1)).await;
            continue;
        };
        waiting = still_awaited(waiting, &book.records)?;
        if waiting.is_empty() {
            return Ok(());
        }
        changes.changed().await;
    }
}

fn still_awaited(ids: Vec<TaskId>, records: &[Record]) -> Result<Vec<TaskId>, String> {
    let mut waiting = Vec::new();
    for id in ids {
        match records.iter().find(|record| record.id == id).map(Record::status) {
            Some(Status::Completed) => {}
            Some(status) if !status.is_terminal() => waiting.push(id),
            Some(status) => return Err(format!("never ran, because {id} ended as {status}")),
            None => return Err(format!("never ran, because {id} is no longer known")),
        }
    }
    Ok(waiting)
}
