//! The real Qwen Code.

use serde_json::json;

use super::{
    harness::{Harness, isolated},
    model::Dialect,
    scenarios::{OwnTool, SUBAGENT_PROMPT},
};
use crate::{conversation::write, support::e2e_tool};

const SHELL: OwnTool = |request| request.call("run_shell_command", json!({ "command": "ls" }));
const SUBAGENT: [OwnTool; 3] = [
    |request| {
        let job = json!({
            "subagent_type": "general-purpose",
            "description": "Side",
            "prompt": SUBAGENT_PROMPT,
            "run_in_background": false,
        });
        request.call("agent", job);
    },
    SHELL,
    |request| request.say("The side job is done."),
];

fn set_up() -> Harness {
    let mut harness = Harness::new(Dialect::Chat("mcp__tasks__"));
    harness.set("OPENAI_BASE_URL", &format!("{}/v1", harness.model.url));
    harness.set("OPENAI_API_KEY", "dummy");
    harness.set("OPENAI_MODEL", "scripted");
    let settings = json!({
        "security": { "auth": { "selectedType": "openai" } },
        "telemetry": { "enabled": false },
        "privacy": { "usageStatisticsEnabled": false },
        "general": { "enableAutoUpdate": false },
        // Each of these asks the model something after a turn.
        "ui": { "enableFollowupSuggestions": false },
        "memory": { "enableManagedAutoMemory": false, "enableAutoSkill": false },
    });
    write(&harness.lab, ".qwen/settings.json", settings.to_string());
    harness.lab.cli(&["setup", "qwen"]).ok();
    harness
}

fn launch(harness: &Harness, arguments: &str) {
    harness.launch(&e2e_tool("hosts/node_modules/.bin/qwen"), arguments);
}

#[test]
#[ignore = "needs Qwen Code, tmux and bubblewrap"]
fn headless_qwen_code_gets_each_outcome_once_and_its_tasks_back_on_resume() {
    isolated(|| {
        let harness = set_up();
        launch(&harness, "--yolo go");
        harness.headless_run_gets_each_outcome_once(SHELL, SUBAGENT);
        launch(&harness, "--yolo --continue -p again");
        harness.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs Qwen Code, tmux and bubblewrap"]
fn idle_qwen_code_starts_a_turn_even_after_esc_or_clear() {
    isolated(|| {
        let harness = set_up();
        launch(&harness, "--yolo");
        harness.until("the prompt", |screen| screen.contains("Type your message"));
        harness.until("the server", |_| {
            harness.lab.cli(&["doctor", "qwen"]).ok().contains("1 server")
        });
        harness.stays_idle();
        harness.type_line("go ahead");
        let request = harness.outcome_wakes_the_idle_host(harness.first_request(true));
        let request = harness.outcome_comes_with_the_next_message(request);
        let request = harness.outcomes_wake_after_esc(request, &["Escape"]);
        let request = harness.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        harness.nothing_comes_twice(request, &["deploy", "docs", "first", "second", "parents"]);
        let request = harness.live_jobs_survive_a_compaction("/compress", "ompress");
        harness.end_turn(request, "One server.");
        harness.type_line("/clear");
        harness.until("an empty screen", |screen| !screen.contains("One server."));
        harness.stays_idle();
        harness.finish("server");
        harness.nothing_comes_twice(harness.request_with_outcome("server"), &["server"]);
    });
}

#[test]
#[ignore = "needs Qwen Code, tmux and bubblewrap"]
fn the_rules_that_setup_advises_let_qwen_code_only_read() {
    isolated(|| {
        let harness = set_up();
        let settings =
            format!(r#"{{"permissions": {{"allow": {}}}}}"#, harness.advised_rules("qwen"));
        write(&harness.lab, "work/.qwen/settings.json", settings);
        launch(&harness, "--approval-mode default go");
        harness.may_only_read();
    });
}
