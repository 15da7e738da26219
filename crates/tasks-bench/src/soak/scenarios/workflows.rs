//! Scripts with steps, and agents in git worktrees.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use serde_json::json;

use crate::{
    lab::Lab,
    soak::stage::{Inconclusive, Stage},
};

/// Writes the server's settings, which name the one agent.
pub(in crate::soak) fn write_config(lab: &Lab) -> Result<PathBuf> {
    let (agent, config) = (lab.dir().join("agent.sh"), lab.dir().join("config.toml"));
    fs::write(&agent, include_str!("agent.sh"))?;
    fs::write(&config, format!("[agents.editor]\ncommand = 'bash'\nargs = {}\n", json!([agent])))?;
    Ok(config)
}

/// A restart gives the output of the step that had succeeded, and runs only the one that failed.
pub(super) fn resume(stage: Stage<'_>, rng: &mut Rng) -> Result<()> {
    let built = format!("built {}", rng.u16(..));
    let script = format!(
        "tasks step --key build --label build -- 'echo build >>runs; echo {built}' &&
         tasks step --key test -- 'echo test >>runs; test -e fixed'"
    );
    let failed = stage.start(json!({ "command": script }))?.says("exit code 1")?;
    let failed = failed.says("steps: 1 completed, 1 failed")?;
    let step = stage.call("get_task", json!({ "task_id": "build" }))?;

    fs::write(stage.folder.join("fixed"), "")?;
    let resumed = stage.start(json!({ "restart": failed.id }))?.says("exit code 0")?;
    // A step that has been collected runs again, and then this call is inconclusive.
    stage.call("read_output", json!({ "task_id": step.id, "cursor": 0 }))?;
    let (resumed, runs) = (resumed.says("replayed: ")?, stage.read("runs")?);
    ensure!(runs == "build\ntest\ntest\n", "the steps ran as {runs:?}");
    ensure!(resumed.output() == [&built], "{}", resumed.text);
    Ok(())
}

/// Of two agents side by side, the one that edits keeps its worktree, and the other leaves none.
pub(super) fn worktrees(stage: Stage<'_>, _: &mut Rng) -> Result<()> {
    let repository = stage.repository()?;
    let start = |prompt| {
        stage.start(json!({ "prompt": prompt, "cwd": repository, "worktree": true, "yield_ms": 0 }))
    };
    let (editor, idler) = (start("edit")?, start("rest")?);
    let editor = stage.wait(&editor)?.says(" completed")?;
    let idler = stage.wait(&idler)?.says(" completed")?;
    if [&editor, &idler].iter().any(|it| it.text.contains("changes not counted")) {
        bail!(Inconclusive("git was too slow".into()));
    }
    let editor = editor.says("1 file changed")?;
    let named = editor.line("worktree: ").and_then(|line| line.split(';').next());
    let worktree = Path::new(named.with_context(|| editor.text.clone())?);
    ensure!(fs::read_to_string(worktree.join("tracked.txt"))? == "edited\n", "the edit is gone");
    ensure!(stage.read("repo/tracked.txt")? == "old\n", "the main work tree was edited");
    let is_left = worktree.with_file_name(&idler.id).exists();
    ensure!(!is_left, "an unchanged worktree was kept: {}", idler.text);
    Ok(())
}
