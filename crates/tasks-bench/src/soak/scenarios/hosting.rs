//! The protocol for hosts.

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::soak::stage::{PATIENCE_MS, Stage};

/// A command runs only with the digest of that very command.
pub(super) fn approval(stage: Stage<'_>, _: &mut Rng) -> Result<()> {
    let call = |word: &str, approved: &Value| {
        let command = format!("echo {word} >>ran");
        let task = json!({ "command": command, "cwd": stage.folder, "yield_ms": PATIENCE_MS });
        stage.host("call", json!({ "name": "start_task", "arguments": task, "approved": approved }))
    };
    let asked = call("approved", &Value::Null)?;
    let other = call("other", &asked["digest"])?;
    ensure!(other["approval"]["command"] == "echo other >>ran", "it did not ask again: {other}");
    let result = call("approved", &asked["digest"])?;
    ensure!(result["tasks"][0]["status"] == "completed", "{result}");
    let ran = stage.read("ran")?;
    ensure!(ran == "approved\n", "these ran: {ran:?}");
    Ok(())
}

/// A notice comes again after a release, never after a commit, and to no other owner.
pub(super) fn notices(stage: Stage<'_>, _: &mut Rng) -> Result<()> {
    let id = adopt(stage)?;
    stage.host("report", json!({ "task_id": id, "outcome": { "success": false } }))?;
    let theirs = stage.neighbour().host("claim", json!({}))?;
    ensure!(theirs["receipt"].is_null(), "another owner got {theirs}");
    for (take, then) in [("wake", "release"), ("claim", "commit")] {
        // The user's word refills the budget of wakes.
        stage.host("user_spoke", json!({}))?;
        let batch = stage.host(take, json!({ "wait_ms": PATIENCE_MS }))?;
        let notice = &batch["notices"][0];
        ensure!(notice["task"]["id"] == id && notice["status"] == "failed", "{batch}");
        stage.host(then, json!({ "receipt": batch["receipt"] }))?;
    }
    let after = stage.host("claim", json!({}))?;
    ensure!(after["receipt"].is_null(), "a committed notice came again: {after}");
    Ok(())
}

/// The model reads and stops work that the host runs, and the host hears of both the stop and the end.
pub(super) fn adoption(stage: Stage<'_>, rng: &mut Rng) -> Result<()> {
    let (id, line) = (adopt(stage)?, format!("fetched {}", rng.u16(..)));
    let report = json!({ "task_id": id, "output": format!("{line}\n") });
    let refused = stage.neighbour().host_response("report", report.clone())?;
    ensure!(refused["error"]["data"]["kind"] == "not_found", "another owner got {refused}");
    stage.host("report", report)?;
    let read = stage.wait_for(&id, "fetched")?;
    ensure!(read.output() == [&line], "{}", read.text);

    let must_stop =
        |wait_ms| stage.host("await_stop", json!({ "task_id": id, "wait_ms": wait_ms }));
    ensure!(must_stop(0)?["stop"] == false, "{id} was told to stop for no reason");
    let revision = stage.host("changes", json!({}))?["revision"].take();
    stage.call("cancel_task", json!({ "task_id": id }))?;
    let page = stage.host("changes", json!({ "since": revision, "wait_ms": 0 }))?;
    // This is inconclusive if the task has been collected, and so is on no page.
    stage.call("get_task", json!({ "task_id": id }))?;
    let mut changed = page["tasks"].as_array().into_iter().flatten();
    ensure!(changed.any(|task| task["id"] == id && task["status"] == "cancelled"), "{page}");
    ensure!(must_stop(PATIENCE_MS)?["stop"] == true, "the host was not told to stop {id}");
    Ok(())
}

/// The id of a new task whose work the host runs.
fn adopt(stage: Stage<'_>) -> Result<String> {
    let adopted = stage.host("adopt", json!({ "label": "download" }))?;
    Ok(serde_json::from_value(adopted["task"]["id"].clone())?)
}
