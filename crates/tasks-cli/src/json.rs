//! What `--json` prints. Scripts rely on these names, so fields are only ever added.

use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use tasks_core::{Event, Snapshot};

use crate::output;

pub(crate) fn print(value: &impl Serialize) -> Result<()> {
    output::print(serde_json::to_string_pretty(value)? + "\n")
}

pub(crate) fn task(task: &Snapshot) -> Value {
    json!({
        "id": task.id,
        "kind": task.kind,
        "owner": task.owner,
        "label": task.label,
        "status": task.status,
        "live": task.live,
        "exit_code": task.exit_code,
        "signal": task.signal,
        "detail": task.detail,
        "question": task.question,
        "leftovers": task.leftovers,
        "survivors": task.survivors,
        "parent": task.parent,
        "notify": task.notify,
        "detached": task.detached,
        "worker": task.worker,
        "created_at": time(task.created_at),
        "started_at": task.started_at.and_then(time),
        "ended_at": task.ended_at.and_then(time),
        "elapsed_ms": task.elapsed().as_millis() as u64,
        "paused_ms": task.paused.as_millis() as u64,
        "log_path": task.log_path.as_ref().map(|path| path.to_string_lossy()),
        "log_error": task.log_error,
        "output_bytes": task.output_len,
        "read_position": task.read_position,
        "reported": task.reported,
    })
}

pub(crate) fn event(event: &Event) -> Value {
    json!({
        "at": time(event.at),
        "type": event.event_type,
        "text": event.text,
        "metadata": event.metadata,
    })
}

fn time(time: SystemTime) -> Option<String> {
    Timestamp::try_from(time).ok().map(|time| format!("{time:.3}"))
}
