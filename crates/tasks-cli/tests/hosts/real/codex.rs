//! The real Codex.

use serde_json::json;

use super::{
    model::Dialect,
    stage::{Stage, isolated},
};
use crate::{
    conversation::{read, write},
    support::e2e_tool,
};

/// Codex, set up with `flags`, which put the server in `file`.
fn set_up(flags: &[&str], file: &str) -> Stage {
    let mut stage = Stage::new(Dialect::Responses);
    stage.set("DUMMY_KEY", "dummy");
    let (url, folder) = (&stage.model.url, stage.lab.dir.display());
    let config = format!(
        r#"
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "DUMMY_KEY"

[projects."{folder}"]
trust_level = "trusted"
"#
    );
    write(&stage.lab, ".codex/config.toml", config);
    stage.lab.cli(&[&["setup", "codex"], flags].concat()).ok();
    // Setup leaves approval to the user, and here there is none.
    let consent = "default_tools_approval_mode = \"approve\"\nrequired = true\n";
    write(&stage.lab, file, read(&stage.lab, file) + consent);
    stage
}

fn launch(stage: &Stage, arguments: &str) {
    let codex = e2e_tool("hosts/node_modules/.bin/codex");
    stage.launch(&codex, arguments);
}

/// Answers the dialog that Codex opens for new hooks.
fn trust_our_hooks(stage: &Stage) {
    stage.until("the review of our hooks", |screen| screen.contains("2. Trust all"));
    // Codex drops the keys that come just after it has drawn a dialog, so press until they count.
    // With Home first, any number of presses ends on the same choice.
    stage.until("the choice to trust them", |screen| {
        stage.tmux(&["send-keys", "Home", "Down"]);
        screen.contains("› 2. Trust all")
    });
    stage.tmux(&["send-keys", "Enter"]);
}

#[test]
#[ignore = "needs Codex, tmux and bubblewrap"]
fn codex_exec_gets_each_outcome_once_and_its_tasks_back_on_resume() {
    isolated(|| {
        let stage = set_up(&["--project"], "work/.codex/config.toml");
        let exec = "exec --skip-git-repo-check --dangerously-bypass-hook-trust";
        launch(&stage, &format!("{exec} go"));
        let request = stage.outcome_comes_during_the_turn("exec_command", json!({ "cmd": "ls" }));
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_rides_on_a_result(request);
        let request = stage.start_with(request, "server", json!({ "detach": true }));
        stage.nothing_comes_twice(request, &["build", "lint", "fetch"]);
        stage.exits_well();

        launch(&stage, &format!("{exec} resume --last again"));
        stage.is_reminded(&stage.request(), "server");
    });
}

#[test]
#[ignore = "needs Codex, tmux and bubblewrap"]
fn the_idle_codex_tui_starts_a_turn() {
    isolated(|| {
        let stage = set_up(&[], ".codex/config.toml");
        launch(&stage, "go");
        trust_our_hooks(&stage);
        let request = stage.outcome_wakes_the_idle_host();
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_comes_with_the_next_message(request);
        stage.nothing_comes_twice(request, &["build", "lint", "docs"]);
        stage.live_jobs_survive_a_compaction("/compact", "ompacted");
        assert!(!stage.lab.cli(&["doctor"]).ok().contains("not trusted"));
    });
}
