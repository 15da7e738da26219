//! The JSON form of what a host shows, which is also what `tasks --json` prints.
//!
//! Programs rely on these names, so fields are only ever added. Stores have forms of their own.

use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{
    Activity, Cause, Event, Holder, Match, Notice, Observation, Page, Process, Snapshot, Step,
    Watch,
};

macro_rules! serialize_with {
    ($($(#[$doc:meta])* $type:ty => $to_json:ident,)*) => {$(
        $(#[$doc])*
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $to_json(self).serialize(serializer)
            }
        }
    )*};
}

serialize_with! {
    /// As `tasks ls --json` prints it. That leaves out its [`key`](Snapshot::key).
    Snapshot => task,
    /// As `tasks show --json` prints it: the task, with its events and processes and no output.
    Observation => observation,
    Event => event,
    Match => found,
    Notice => notice,
    Page => page,
}

fn task(task: &Snapshot) -> Value {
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
        "call_id": task.call_id,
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

fn observation(seen: &Observation) -> Value {
    let (mut task, inspection) = (task(&seen.snapshot), seen.inspection.as_ref());
    if let Some(inspection) = inspection {
        task["activity"] = activity(&inspection.activity);
    }
    task["processes"] =
        inspection.map(|it| Value::from_iter(it.processes.iter().map(process))).into();
    task["process_count"] = inspection.map(|it| it.process_count).into();
    task["listening"] = json!(inspection.map(|it| &it.listening));
    task["events"] = seen.events.iter().map(event).collect();
    task
}

fn page(page: &Page) -> Value {
    json!({ "tasks": page.tasks, "more": page.more, "revision": page.revision })
}

fn notice(notice: &Notice) -> Value {
    let mut object = match &notice.cause {
        Cause::Ended => json!({ "cause": "ended" }),
        Cause::Matched(found) => json!({ "cause": "matched", "matched": found }),
        Cause::Asked(question) => json!({ "cause": "asked", "question": question }),
        Cause::Tick { message, count } => {
            json!({ "cause": "tick", "message": message, "count": count })
        }
        Cause::Watched(matches) => json!({
            "cause": "watched",
            "pattern": matches.pattern,
            "count": matches.count,
            "lines": Vec::from_iter(matches.lines.iter().map(|(line, _)| line)),
        }),
        Cause::ListensInstead(addresses) => {
            json!({ "cause": "listens_instead", "addresses": addresses })
        }
    };
    object["number"] = notice.number.into();
    object["at"] = time(notice.at).into();
    object["status"] = json!(notice.status);
    object["task"] = task(&notice.task);
    object
}

fn found(found: &Match) -> Value {
    let (pattern, port) = match &found.watch {
        Watch::Pattern(pattern) | Watch::Every(pattern) => (Some(pattern), None),
        Watch::Port(port) => (None, Some(port)),
    };
    json!({ "pattern": pattern, "port": port, "line": found.line })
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

fn event(event: &Event) -> Value {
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
