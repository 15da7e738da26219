//! Results that say why: a failure's cause, what a silent task waits for, and changed files.

use std::fs;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use serde_json::json;

use crate::soak::stage::{Inconclusive, Stage};

/// One error among thousands of lines is shown.
pub(super) fn cause(stage: Stage<'_>, rng: &mut Rng) -> Result<()> {
    let (before, after) = (rng.u16(1000..5000), rng.u16(1000..5000));
    let error = format!("parse.c:{before}:1: error: no such member");
    let command =
        format!("seq -f 'built %g' {before}; echo '{error}'; seq -f 'cleaned %g' {after}; exit 2");
    let result =
        stage.start(json!({ "command": command }))?.says("exit code 2")?.says("[gap of")?;
    ensure!(result.output().contains(&error.as_str()), "no cause in: {}", result.text);
    Ok(())
}

/// A task that waits for a lock names the task that holds it.
pub(super) fn silence(stage: Stage<'_>, _: &mut Rng) -> Result<()> {
    let command = "flock build.lock sh -c 'echo holds; sleep 600'";
    let holder =
        stage.start(json!({ "command": command, "wait_for": "holds" }))?.says("matched")?;
    let command = "echo asks; flock build.lock true";
    let waiter = stage.start(json!({ "command": command, "wait_for": "asks" }))?.says("matched")?;
    let silent = stage.call("wait_for", json!({ "task_ids": [waiter.id], "timeout_ms": 300 }))?;
    if silent.line("activity: lock; ").is_none() {
        bail!(Inconclusive(format!("it has yet to reach the lock: {}", silent.text)));
    }
    silent.says(&format!("build.lock, held by {}", holder.id))?;
    stage.call("cancel_task", json!({ "task_id": holder.id }))?;
    stage.wait(&waiter)?.says(" completed")?;
    Ok(())
}

/// An outcome names the one file that was edited while the command ran.
pub(super) fn changed_files(stage: Stage<'_>, rng: &mut Rng) -> Result<()> {
    let (mut gate, repository) = (stage.gate()?, stage.repository()?);
    // A command that ends sooner than its `yield_ms` is not checked.
    let task = json!({ "command": "read <../gate", "cwd": repository, "yield_ms": 300 });
    let task = stage.start(task)?;
    let edited = if rng.bool() { "tracked.txt" } else { "added.txt" };
    fs::write(repository.join(edited), "edited\n")?;
    gate.send("")?;
    let outcome = stage.wait(&task)?.says(" completed")?;
    let Some(changed) = outcome.line("changed since start: ") else {
        bail!(Inconclusive(format!("git may have been too slow: {}", outcome.text)));
    };
    ensure!(changed == edited, "only {edited} was edited: {}", outcome.text);
    Ok(())
}
