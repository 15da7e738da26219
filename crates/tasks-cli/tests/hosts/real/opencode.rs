//! The real opencode.

use serde_json::json;

use super::{
    model::Dialect,
    scenes::{OwnTool, SUBAGENT_PROMPT},
    stage::{Stage, isolated, npm_arch},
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
fn stage() -> Stage {
    let mut stage = Stage::new(Dialect::Chat("tasks_"));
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
    write(&stage.lab, CONFIG, config.to_string());
    stage
}

fn launch(stage: &Stage, arguments: &str) {
    let path = format!("hosts/node_modules/opencode-linux-{}/bin/opencode", npm_arch());
    stage.launch(&e2e_tool(&path), arguments);
}

#[test]
#[ignore = "needs opencode, tmux and bubblewrap"]
fn opencode_run_gets_each_outcome_once_and_its_tasks_back_on_resume() {
    isolated(|| {
        let stage = stage();
        stage.lab.cli(&["setup", "opencode", "--project"]).ok();
        launch(&stage, "run go");
        let request = stage.outcome_comes_during_the_turn(stage.first_request(false), SHELL);
        let request = stage.outcome_rides_on_a_result(request);
        let (request, _) = stage.the_largest_page_arrives_whole(request);
        let request = stage.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        stage.leaves_a_job(request, &["build", "fetch", "beside", "parents"]);
        launch(&stage, "run --continue again");
        stage.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs opencode, tmux and bubblewrap"]
fn the_idle_opencode_tui_starts_a_turn_in_the_right_session_with_the_same_agent() {
    isolated(|| {
        let stage = stage();
        stage.lab.cli(&["setup", "opencode"]).ok();
        launch(&stage, "--agent careful --prompt go");
        let request = stage.outcome_wakes_the_idle_host(stage.first_request(true));
        assert!(request.body.contains("You are the careful agent."));
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_comes_with_the_next_message(request);
        let request = stage.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        stage.nothing_comes_twice(request, &["deploy", "lint", "docs", "parents"]);
        let request = stage.live_jobs_survive_a_compaction("/compact", "Compaction");
        let request = stage.start_with(request, "later", json!({ "notify": "defer" }));
        stage.end_turn(request, "Two jobs.");

        stage.type_line("/new");
        stage.until("an empty screen", |screen| !screen.contains("Two jobs."));
        stage.another_conversation_gets_nothing_of("later");
        stage.finish("server");
        assert!(stage.request_with_outcome("server").body.contains("Two jobs."));
    });
}

#[test]
#[ignore = "needs opencode, tmux and bubblewrap"]
fn opencode_works_as_release_1_set_it_up() {
    isolated(|| {
        let stage = stage();
        write(&stage.lab, "work/opencode.json", read(&stage.lab, CONFIG));
        stage.lab.set_up_as_release_1("opencode");
        launch(&stage, "--prompt go");
        let request = stage.outcome_wakes_the_idle_host(stage.first_request(true));
        let request = stage.outcome_comes_during_the_turn(request, SHELL);
        let (request, _) = stage.the_largest_page_arrives_whole(request);
        stage.nothing_comes_twice(request, &["deploy", "build", "beside"]);
    });
}
