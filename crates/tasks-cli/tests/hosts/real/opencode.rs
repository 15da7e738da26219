//! The real opencode.

use serde_json::json;

use super::{
    harness::{Harness, isolated, npm_arch},
    model::Dialect,
    scenarios::{OwnTool, SUBAGENT_PROMPT},
};
use crate::{
    conversation::{read, write},
    support::e2e_tool,
};

const CONFIG: &str = ".config/opencode/opencode.json";

const SHELL: OwnTool =
    |request| request.call("bash", json!({ "command": "ls", "description": "List" }));
const SUBAGENT: [OwnTool; 3] = [
    |request| {
        let job =
            json!({ "subagent_type": "general", "description": "Side", "prompt": SUBAGENT_PROMPT });
        request.call("task", job);
    },
    SHELL,
    |request| request.say("The side job is done."),
];

/// opencode with our model, and no server yet.
fn harness() -> Harness {
    let mut harness = Harness::new(Dialect::Chat("tasks_"));
    for feature in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"] {
        harness.set(&format!("OPENCODE_DISABLE_{feature}"), "1");
    }
    // Before it loads any plugin, opencode tries to install its SDK. Offline, that should fail fast.
    harness.set("npm_config_offline", "true");
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": { "baseURL": format!("{}/v1", harness.model.url), "apiKey": "dummy" },
        "models": { "scripted": {} },
    });
    let config = json!({
        "model": "test/scripted",
        "provider": { "test": provider },
        "agent": { "careful": { "mode": "primary", "prompt": "You are the careful agent." } },
    });
    write(&harness.lab, CONFIG, config.to_string());
    harness
}

fn launch(harness: &Harness, arguments: &str) {
    let path = format!("hosts/node_modules/opencode-linux-{}/bin/opencode", npm_arch());
    harness.launch(&e2e_tool(&path), arguments);
}

#[test]
#[ignore = "needs opencode, tmux and bubblewrap"]
fn opencode_run_gets_each_outcome_once_and_its_tasks_back_on_resume() {
    isolated(|| {
        let harness = harness();
        harness.lab.cli(&["setup", "opencode", "--project"]).ok();
        launch(&harness, "run go");
        let request = harness.outcome_comes_during_the_turn(harness.first_request(false), SHELL);
        let request = harness.outcome_comes_with_another_result(request);
        let (request, _) = harness.the_largest_page_arrives_whole(request);
        let request = harness.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        harness.leaves_a_job(request, &["build", "fetch", "beside", "parents"]);
        launch(&harness, "run --continue again");
        harness.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs opencode, tmux and bubblewrap"]
fn the_idle_opencode_tui_starts_a_turn_in_the_right_session_with_the_same_agent() {
    isolated(|| {
        let harness = harness();
        harness.lab.cli(&["setup", "opencode"]).ok();
        launch(&harness, "--agent careful --prompt go");
        let request = harness.outcome_wakes_the_idle_host(harness.first_request(true));
        assert!(request.body.contains("You are the careful agent."));
        let request = harness.outcome_keeps_the_turn_open(request);
        let request = harness.outcome_comes_with_the_next_message(request);
        let request = harness.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        harness.nothing_comes_twice(request, &["deploy", "lint", "docs", "parents"]);
        let request = harness.live_jobs_survive_a_compaction("/compact", "Compaction");
        let request = harness.start_with(request, "later", json!({ "notify": "defer" }));
        harness.end_turn(request, "Two jobs.");

        harness.type_line("/new");
        harness.until("an empty screen", |screen| !screen.contains("Two jobs."));
        harness.another_conversation_gets_nothing_of("later");
        harness.finish("server");
        assert!(harness.request_with_outcome("server").body.contains("Two jobs."));
    });
}

#[test]
#[ignore = "needs opencode, tmux and bubblewrap"]
fn opencode_works_as_release_1_set_it_up() {
    isolated(|| {
        let harness = harness();
        write(&harness.lab, "work/opencode.json", read(&harness.lab, CONFIG));
        harness.lab.set_up_as_release_1("opencode");
        launch(&harness, "--prompt go");
        let request = harness.outcome_wakes_the_idle_host(harness.first_request(true));
        let request = harness.outcome_comes_during_the_turn(request, SHELL);
        let (request, _) = harness.the_largest_page_arrives_whole(request);
        harness.nothing_comes_twice(request, &["deploy", "build", "beside"]);
    });
}
