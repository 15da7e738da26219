//! The lines of the form `name: value` that say what a task runs, does and waits for.

use std::net::SocketAddr;

use tasks_core::{Activity, ActivityState, Holder, Inspection, Process, Snapshot, StepCounts};

use crate::text::{defuse_tags, duration, one_line, that_fit, visible};

/// These keep an `activity:` line within 200 bytes.
const MAX_NAME: usize = 24;
const MAX_TARGET: usize = 48;

const MAX_COMMAND: usize = 1000;
/// How many bytes of paths are listed before the rest are counted.
const CHANGED_BYTES: usize = 200;
const MAX_PORTS: usize = 4;

/// The name of a line, and its value.
type Fact = (&'static str, String);

/// All that is known of a task's work, as names and values: `command`, `until`, `cwd`,
/// `activity`, `processes`, `listening`, `port`, `steps`, `replayed`, `worktrees kept`,
/// `worktree`, `note` and `changed since start`. Each value is one line.
#[doc(hidden)]
pub fn facts(task: &Snapshot, inspection: Option<&Inspection>) -> Vec<(&'static str, String)> {
    [work(task, inspection), findings(task)].concat()
}

/// What it runs, and what its processes do now.
pub(crate) fn work(task: &Snapshot, inspection: Option<&Inspection>) -> Vec<Fact> {
    let mut facts = Vec::new();
    facts.extend(task.command().map(|command| ("command", quoted(command.trim(), MAX_COMMAND))));
    let goal = task.args.get("until").filter(|_| task.command().is_some());
    facts.extend(goal.and_then(|goal| Some(("until", quoted(goal.as_str()?, 400)))));
    facts.extend(task.cwd.as_ref().map(|folder| ("cwd", quoted(folder, 400))));
    if let Some(seen) = inspection {
        facts.extend(task.last_activity.is_none().then(|| activity(task, &seen.activity)));
        let processes = seen.processes.iter().map(usage).collect();
        facts.push(("processes", list(processes, seen.process_count)));
        facts.extend((!seen.listening.is_empty()).then(|| listening(&seen.listening)));
    }
    facts
}

/// What was found while it ran, which every result and its last notice tell.
pub(crate) fn findings(task: &Snapshot) -> Vec<Fact> {
    let port = |(port, by): &(u16, Holder)| {
        let by = match by.task.as_ref().filter(|id| **id != task.id) {
            Some(id) => format!("{id}, in {}", process(&by.process)),
            None => process(&by.process),
        };
        ("port", format!("{port} was held by {by}"))
    };
    let mut facts = Vec::from_iter(task.last_activity.as_ref().map(|it| activity(task, it)));
    facts.extend(task.port_holders.iter().take(MAX_PORTS).map(port));
    facts.extend(task.steps.into_iter().flat_map(steps));
    facts.extend(worktree(task).map(|line| ("worktree", line)));
    let notes = task.worktree.iter().flat_map(|worktree| worktree.notes());
    facts.extend(notes.map(|note| ("note", note)));
    if task.changed_count > 0 {
        let paths = task.changed_files.iter().map(|path| quoted(path, CHANGED_BYTES));
        let paths = that_fit(paths, "", CHANGED_BYTES);
        facts.push(("changed since start", list(paths, task.changed_count)));
    }
    facts
}

/// Its worktree, if it still has one.
pub(crate) fn worktree(task: &Snapshot) -> Option<String> {
    let worktree = task.worktree.as_ref().filter(|worktree| !worktree.removed)?;
    let is_uncounted = task.status.is_terminal() && worktree.files_changed.is_none();
    let line = format!("{worktree}{}", if is_uncounted { "; changes not counted" } else { "" });
    Some(quoted(&line, MAX_COMMAND))
}

fn steps(counts: StepCounts) -> impl Iterator<Item = Fact> {
    let replayed = (counts.replayed > 0).then(|| {
        let what = "of its steps did not run again, and gave their earlier output";
        ("replayed", format!("{} {what}", counts.replayed))
    });
    let kept = (counts.worktrees > 0).then(|| {
        (
            "worktrees kept",
            format!("{}, with work of its steps; get_task names them", counts.worktrees),
        )
    });
    [("steps", counts.to_string())].into_iter().chain(replayed).chain(kept)
}

pub(crate) fn listening(addresses: &[SocketAddr]) -> Fact {
    ("listening", Vec::from_iter(addresses.iter().map(ToString::to_string)).join(", "))
}

pub(crate) fn line((name, value): Fact) -> String {
    format!("{name}: {value}")
}

pub(crate) fn activity(task: &Snapshot, seen: &Activity) -> Fact {
    let target = seen.target.as_deref().map(end_of_name);
    let doing = match (seen.state, target) {
        (ActivityState::Busy, _) => match seen.process.cpu_percent {
            Some(percent) => format!("at {percent}% CPU"),
            None => "runs".to_owned(),
        },
        (ActivityState::Pipe, target) => {
            let pipe = target.unwrap_or_else(|| "a pipe".to_owned());
            format!("waits {} {pipe}", if seen.writes { "to write to" } else { "for" })
        }
        (ActivityState::Idle, Some(target)) => format!("waits, and is connected to {target}"),
        (_, Some(target)) => format!("waits for {target}"),
        (ActivityState::Input, _) => "waits for input".to_owned(),
        (ActivityState::Disk, _) => "waits for a disk".to_owned(),
        (ActivityState::Sleeping, _) => "sleeps".to_owned(),
        (ActivityState::Stopped, _) => "is stopped".to_owned(),
        _ if seen.hidden => "waits, and this system does not tell for what".to_owned(),
        _ => "waits".to_owned(),
    };
    let held = seen.holder.as_ref().map(|holder| match &holder.task {
        Some(id) if *id == task.id => format!(", held by its own {}", process(&holder.process)),
        Some(id) => format!(", held by {id}"),
        None => format!(", held by {}", process(&holder.process)),
    });
    let (word, who, held) = (seen.state.as_str(), process(&seen.process), held.unwrap_or_default());
    (
        "activity",
        format!("{word}; {who} {doing}{held}; no output for {}", duration(seen.silent_for)),
    )
}

fn process(process: &Process) -> String {
    format!("{} (pid {})", name(process), process.pid)
}

fn usage(process: &Process) -> String {
    let cpu = process.cpu_percent.map(|percent| format!(", {percent}% CPU"));
    let memory = process.memory_bytes.map(|bytes| format!(", {} MiB", bytes.div_ceil(1 << 20)));
    let (cpu, memory) = (cpu.unwrap_or_default(), memory.unwrap_or_default());
    format!("{} (pid {}{cpu}{memory})", name(process), process.pid)
}

/// A process chooses its name, and must not add details of its own to the line.
fn name(process: &Process) -> String {
    one_line(&process.name, MAX_NAME - '…'.len_utf8())
        .replace([';', '(', ')'], " ")
        .trim()
        .to_owned()
}

/// The end of a path says more than its start.
fn end_of_name(name: &str) -> String {
    let name = defuse_tags(&visible(&name.replace(';', ",")));
    match name.len().checked_sub(MAX_TARGET + 1) {
        Some(excess) => format!("…{}", &name[name.ceil_char_boundary(excess + 4)..]),
        None => name,
    }
}

/// Text on one line, with its line breaks written as `\n`.
fn quoted(text: &str, max_bytes: usize) -> String {
    let mut line = defuse_tags(&visible(&text[..text.ceil_char_boundary(max_bytes + 1)]));
    if line.len() > max_bytes {
        line.truncate(line.floor_char_boundary(max_bytes - '…'.len_utf8()));
        line.push('…');
    }
    line
}

/// `a, b and 3 more`, of `count` in all.
fn list(items: Vec<String>, count: usize) -> String {
    match count.saturating_sub(items.len()) {
        0 => items.join(", "),
        more => format!("{} and {more} more", items.join(", ")),
    }
}
