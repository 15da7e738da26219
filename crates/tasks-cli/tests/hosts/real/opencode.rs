//! The real opencode.

use std::env::consts::ARCH;

use serde_json::json;

use super::{
    model::Dialect,
    stage::{Stage, isolated},
};
use crate::{conversation::write, support::e2e_tool};

fn launch(setup: &[&str], arguments: &str) -> Stage {
    let mut stage = Stage::new(Dialect::Chat);
    for feature in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"] {
        stage.set(&format!("OPENCODE_DISABLE_{feature}"), "1");
    }
    // Before it loads any plugin, opencode tries to install its SDK. Offline, that should fail fast.
    stage.set("npm_config_offline", "true");
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": { "baseURL": format!("{}/v1", stage.model.url), "apiKey": "dummy" },
        "models": { "scripted": {} },
    });
    let config = json!({
        "model": "test/scripted",
        "provider": { "test": provider },
        "agent": { "careful": { "mode": "primary", "prompt": "You are the careful agent." } },
    });
    write(&stage.lab, ".config/opencode/opencode.json", config.to_string());
    stage.lab.cli(setup).ok();
    let arch = if ARCH == "aarch64" { "arm64" } else { "x64" };
    let opencode = e2e_tool(&format!("hosts/node_modules/opencode-linux-{arch}/bin/opencode"));
    stage.launch(&opencode, arguments);
    stage
}

#[test]
#[ignore = "needs opencode, tmux and bubblewrap"]
fn opencode_run_gets_each_outcome_once() {
    isolated(|| {
        let stage = launch(&["setup", "opencode", "--project"], "run go");
        let request = stage.outcome_comes_during_the_turn(
            "bash",
            json!({ "command": "ls", "description": "List" }),
        );
        let request = stage.outcome_rides_on_a_result(request);
        stage.nothing_comes_twice(request, &["build", "fetch"]);
        stage.exits_well();
    });
}

#[test]
#[ignore = "needs opencode, tmux and bubblewrap"]
fn the_idle_opencode_tui_starts_a_turn_with_the_same_agent() {
    isolated(|| {
        let stage = launch(&["setup", "opencode"], "--agent careful --prompt go");
        let request = stage.outcome_wakes_the_idle_host();
        assert!(request.body.contains("You are the careful agent."));
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_comes_with_the_next_message(request);
        stage.nothing_comes_twice(request, &["build", "lint", "docs"]);
        stage.live_jobs_survive_a_compaction("/compact", "Compaction");
    });
}
