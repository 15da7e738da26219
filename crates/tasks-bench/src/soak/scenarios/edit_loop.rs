//! Watches, restarts, polling, queues, readiness and ports.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::json;

use crate::soak::stage::Stage;

/// Every match is told, and none twice.
pub(super) fn watch(stage: Stage<'_>, rng: &mut Rng) -> Result<()> {
    let mut gate = stage.gate()?;
    let task = stage.start(json!({ "command": "cat gate", "watch": "^built", "yield_ms": 0 }))?;
    for number in 0..rng.u8(2..6) {
        gate.send(&format!("building\nbuilt {number}"))?;
        let told = stage.wait(&task)?.says("matched")?.says(&format!("built {number}"))?;
        ensure!(!told.text.contains(" times"), "a match came again: {}", told.text);
    }
    Ok(())
}

/// The new task starts only once the old one is gone, and keeps its fields.
pub(super) fn restart(stage: Stage<'_>, _: &mut Rng) -> Result<()> {
    // It ignores TERM, so it holds the lock until it is killed.
    let command = "trap '' TERM; flock -n lock sh -c 'echo holds $WORD; sleep 600'";
    let server = json!({ "command": command, "env": ["WORD=it"], "wait_for": "holds it" });
    let old = stage.start(server)?.says("matched")?;
    let new = stage.start(json!({ "restart": old.id }))?;
    let new = new.says(&format!("restart of {}", old.id))?.says("matched")?;
    let old = stage.call("get_task", json!({ "task_id": old.id }))?;
    old.says(" cancelled")?.says(&format!("restarted as {}", new.id))?;
    Ok(())
}

/// The command runs until it matches, and no more often.
pub(super) fn poll(stage: Stage<'_>, rng: &mut Rng) -> Result<()> {
    let runs = rng.usize(1..4);
    let (command, until) = ("echo >>runs; wc -l <runs", format!("^{runs}$"));
    stage
        .start(json!({ "command": command, "until": until, "every_ms": 100 }))?
        .says(" completed")?;
    let counted = stage.read("runs")?.lines().count();
    ensure!(counted == runs, "it ran {counted} times instead of {runs}");
    Ok(())
}

/// Two owners' tasks run one at a time, in the order of their starts.
pub(super) fn queue(stage: Stage<'_>, _: &mut Rng) -> Result<()> {
    let mut gate = stage.gate()?;
    let join = |stage: Stage<'_>, name: &str| {
        let command = format!("echo {name} >>turns; read <gate; echo {name} >>turns");
        stage.start(json!({ "command": command, "queue": "turns", "yield_ms": 0 }))
    };
    join(stage, "a")?;
    join(stage.neighbour(), "b")?.says("waits in the queue turns")?;
    let last = join(stage, "c")?.says("waits in the queue turns")?;
    gate.send("a\nb\nc")?;
    stage.wait(&last)?.says(" completed")?;
    let turns = stage.read("turns")?;
    ensure!(turns == "a\na\nb\nb\nc\nc\n", "they ran as {turns:?}");
    Ok(())
}

/// A task that waits for a service by its label starts once that is up, and while it still runs.
pub(super) fn chain(stage: Stage<'_>, _: &mut Rng) -> Result<()> {
    let mut gate = stage.gate()?;
    let command = "read <gate; touch up; echo serving; sleep 600";
    stage.start(
        json!({ "label": "api", "command": command, "wait_for": "serving", "yield_ms": 0 }),
    )?;
    let client = stage.start(json!({ "command": "test -e up", "after": ["api:ready"] }))?;
    let client = client.says(" pending")?;
    gate.send("")?;
    stage.wait(&client)?.says(" completed")?;
    Ok(())
}

/// The result names the port that the task has opened.
pub(super) fn port(stage: Stage<'_>, _: &mut Rng) -> Result<()> {
    let command = r#"perl -MIO::Socket::INET -le '$| = 1;
        $socket = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1);
        print "port ", $socket->sockport; sleep 600'"#;
    let task = stage.start(json!({ "command": command, "wait_for_listen": true }))?;
    let task = task.says("matched")?;
    let port = task.line("listening: 127.0.0.1:").with_context(|| task.text.clone())?;
    stage.wait_for(&task.id, &format!("^port {port}$"))?;
    Ok(())
}
