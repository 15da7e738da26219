//! What `--json` prints. Scripts rely on these names, so fields are only ever added.

use std::time::SystemTime;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use tasks_core::{Activity, Event, Holder, Inspection, Process, Snapshot, Step};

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
        "command": task.command(),
        "cwd": task.cwd,
        "args": *task.args,
        "activity": task.last_activity.as_ref().map(activity),
        "port_holders": Value::from_iter(task.port_holders.iter().map(port_holder)),
        "changed_files": task.changed_files,
        "changed_count": task.changed_count,
        "ready": task.ready,
        "watch_rests": task.watch_rests,
        "queue": task.queue,
        "queue_place": task.queue_place,
        "replaces": task.replaces,
        "replaced_by": task.replaced_by,
        "step": task.step.as_deref().map(step),
        "steps": task.steps,
        "worktree": task.worktree.as_deref(),
    })
}

/// Adds what a task's processes do now to its object.
pub(crate) fn add_inspection(task: &mut Value, inspection: Option<&Inspection>) {
    if let Some(seen) = inspection {
        task["activity"] = activity(&seen.activity);
    }
    task["processes"] =
        inspection.map(|it| Value::from_iter(it.processes.iter().map(process))).into();
    task["process_count"] = inspection.map(|it| it.process_count).into();
    task["listening"] = json!(inspection.map(|it| &it.listening));
}

fn step(step: &Step) -> Value {
    json!({ "key": step.key, "replay_of": step.replay_of })
}

fn activity(activity: &Activity) -> Value {
    json!({
        "state": activity.state.as_str(),
        "process": process(&activity.process),
        "target": activity.target,
        "holder": activity.holder.as_ref().map(holder),
        "silent_ms": activity.silent_for.as_millis() as u64,
    })
}

fn process(process: &Process) -> Value {
    json!({
        "pid": process.pid,
        "name": process.name,
        "cpu_percent": process.cpu_percent,
        "memory_bytes": process.memory_bytes,
    })
}

fn holder(holder: &Holder) -> Value {
    json!({ "pid": holder.process.pid, "name": holder.process.name, "task": holder.task })
}

fn port_holder((port, by): &(u16, Holder)) -> Value {
    json!({ "port": port, "holder": holder(by) })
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
