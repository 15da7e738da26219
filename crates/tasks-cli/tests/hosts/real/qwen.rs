//! The real Qwen Code.

use serde_json::json;

use super::{
    model::Dialect,
    scenes::{OwnTool, SUBAGENT_PROMPT},
    stage::{Stage, isolated},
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

fn set_up() -> Stage {
    let mut stage = Stage::new(Dialect::Chat("mcp__tasks__"));
    stage.set("OPENAI_BASE_URL", &format!("{}/v1", stage.model.url));
    stage.set("OPENAI_API_KEY", "dummy");
    stage.set("OPENAI_MODEL", "scripted");
    let settings = json!({
        "security": { "auth": { "selectedType": "openai" } },
        "telemetry": { "enabled": false },
        "privacy": { "usageStatisticsEnabled": false },
        "general": { "enableAutoUpdate": false },
        // Each of these asks the model something after a turn.
        "ui": { "enableFollowupSuggestions": false },
        "memory": { "enableManagedAutoMemory": false, "enableAutoSkill": false },
    });
    write(&stage.lab, ".qwen/settings.json", settings.to_string());
    stage.lab.cli(&["setup", "qwen"]).ok();
    stage
}

fn launch(stage: &Stage, arguments: &str) {
    stage.launch(&e2e_tool("hosts/node_modules/.bin/qwen"), arguments);
}

#[test]
#[ignore = "needs Qwen Code, tmux and bubblewrap"]
fn headless_qwen_code_gets_each_outcome_once_and_its_tasks_back_on_resume() {
    isolated(|| {
        let stage = set_up();
        launch(&stage, "--yolo go");
        let request = stage.outcome_comes_during_the_turn(stage.first_request(false), SHELL);
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_rides_on_a_result(request);
        let (request, _) = stage.the_largest_page_arrives_whole(request);
        let request = stage.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        stage.leaves_a_job(request, &["build", "lint", "fetch", "beside", "parents"]);
        launch(&stage, "--yolo --continue -p again");
        stage.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs Qwen Code, tmux and bubblewrap"]
fn idle_qwen_code_starts_a_turn_even_after_esc_or_clear() {
    isolated(|| {
        let stage = set_up();
        launch(&stage, "--yolo");
        stage.until("the prompt", |screen| screen.contains("Type your message"));
        stage.until("the server", |_| stage.lab.cli(&["doctor", "qwen"]).ok().contains("1 server"));
        stage.stays_idle();
        stage.type_line("go ahead");
        let request = stage.outcome_wakes_the_idle_host(stage.first_request(true));
        let request = stage.outcome_comes_with_the_next_message(request);
        let request = stage.outcomes_wake_after_esc(request, &["Escape"]);
        let request = stage.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        stage.nothing_comes_twice(request, &["deploy", "docs", "first", "second", "parents"]);
        let request = stage.live_jobs_survive_a_compaction("/compress", "ompress");
        stage.end_turn(request, "One server.");
        stage.type_line("/clear");
        stage.until("an empty screen", |screen| !screen.contains("One server."));
        stage.stays_idle();
        stage.finish("server");
        stage.nothing_comes_twice(stage.request_with_outcome("server"), &["server"]);
    });
}

#[test]
#[ignore = "needs Qwen Code, tmux and bubblewrap"]
fn the_rules_that_setup_advises_let_qwen_code_only_read() {
    isolated(|| {
        let stage = set_up();
        let settings =
            format!(r#"{{"permissions": {{"allow": {}}}}}"#, stage.advised_rules("qwen"));
        write(&stage.lab, "work/.qwen/settings.json", settings);
        launch(&stage, "--approval-mode default go");
        stage.may_only_read();
    });
}
