//! Reading a terminal's screen, and searching a log.

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::json;

use crate::soak::stage::{PATIENCE_MS, Stage};

/// The screen has what a full-screen program drew last, in the place where it drew it.
pub(super) fn screen(stage: Stage<'_>, rng: &mut Rng) -> Result<()> {
    let command = r"printf 'before\n\e[?1049h\e[Htitle\e[3;5Hnothing yet\e[2;1Hname? '
        read name; printf '\e[3;5H\e[K%s\e[4;1Hdone' $name; sleep 600";
    let task = stage.start(json!({ "command": command, "pty": true }))?.says(" input_required")?;
    let name = rng.u16(..).to_string();
    let answer =
        json!({ "task_id": task.id, "text": name, "wait_for": "done", "yield_ms": PATIENCE_MS });
    stage.call("send_input", answer)?.says("matched")?;
    let screen = stage.call("read_output", json!({ "task_id": task.id, "screen": true }))?;
    let expected = ["title", &format!("name? {name}"), &format!("    {name}"), "done"];
    ensure!(screen.output() == expected, "{}", screen.text);
    Ok(())
}

/// `grep` counts and shows the lines that match, with those around them.
pub(super) fn grep(stage: Stage<'_>, rng: &mut Rng) -> Result<()> {
    let matches = rng.u32(2..20);
    let command = format!("seq {matches}001; echo done; sleep 600");
    let task = stage.start(json!({ "command": command, "wait_for": "done" }))?.says("matched")?;
    let search = json!({ "task_id": task.id, "grep": "000$", "context": 1 });
    let found = stage.call("read_output", search)?.says(&format!("{matches} matching lines"))?;
    let expected = (1..=matches).flat_map(|it| it * 1000 - 1..=it * 1000 + 1);
    let expected: Vec<_> = expected.map(|number| number.to_string()).collect();
    ensure!(found.output() == expected, "{}", found.text);
    Ok(())
}
