//! The real Gemini CLI.

use serde_json::json;

use super::{
    model::Dialect,
    scenes::{OwnTool, SUBAGENT_PROMPT},
    stage::{Stage, isolated},
};
use crate::{conversation::write, support::e2e_tool};

const LIST: OwnTool = |request| request.call("list_directory", json!({ "dir_path": "." }));
const SUBAGENT: [OwnTool; 3] = [
    |it| it.call("invoke_agent", json!({ "agent_name": "generalist", "prompt": SUBAGENT_PROMPT })),
    LIST,
    |request| request.call("complete_task", json!({ "result": { "response": "It is done." } })),
];

fn set_up() -> Stage {
    let mut stage = Stage::new(Dialect::Gemini);
    stage.set("GOOGLE_GEMINI_BASE_URL", &stage.model.url.clone());
    stage.set("GEMINI_API_KEY", "dummy");
    stage.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let settings = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "telemetry": { "enabled": false },
        "privacy": { "usageStatisticsEnabled": false },
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
    });
    write(&stage.lab, ".gemini/settings.json", settings.to_string());
    stage.lab.cli(&["setup", "gemini"]).ok();
    stage
}

fn launch(stage: &Stage, arguments: &str) {
    let gemini = e2e_tool("hosts/node_modules/.bin/gemini");
    stage.launch(&gemini, &format!("--yolo -m gemini-2.5-flash {arguments}"));
}

#[test]
#[ignore = "needs Gemini CLI, tmux and bubblewrap"]
fn gemini_cli_gets_each_outcome_once() {
    isolated(|| {
        let stage = set_up();
        launch(&stage, "-i go");
        let request = stage.outcome_comes_during_the_turn(stage.first_request(false), LIST);
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_rides_on_a_result(request);
        let request = stage.outcome_comes_with_the_next_message(request);
        stage.nothing_comes_twice(request, &["build", "lint", "fetch", "docs"]);
        stage.live_jobs_survive_a_compaction("/compress", "history");
    });
}

#[test]
#[ignore = "needs Gemini CLI, tmux and bubblewrap"]
fn gemini_cli_loses_nothing_to_a_subagent_a_cut_or_a_resume() {
    isolated(|| {
        let stage = set_up();
        launch(&stage, "-p go");
        let request = stage.a_subagent_is_an_owner_of_its_own(stage.first_request(false), SUBAGENT);
        let (request, _) = stage.the_largest_page_arrives_whole(request);

        // It would cut off a notice that followed the result of its own tool.
        write(&stage.lab, "work/large.txt", format!("{}\n", "x".repeat(99)).repeat(1_500));
        let request = stage.start(request, "late");
        stage.finish("late");
        request.call("read_file", json!({ "file_path": "large.txt" }));
        LIST(stage.request());
        stage.leaves_a_job(stage.request_with_outcome("late"), &["parents", "beside", "late"]);
        launch(&stage, "--resume latest -p again");
        stage.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs Gemini CLI, tmux and bubblewrap"]
fn the_rules_that_setup_advises_let_gemini_cli_only_read() {
    isolated(|| {
        let stage = set_up();
        write(&stage.lab, ".gemini/policies/tasks.toml", stage.advised_rules("gemini"));
        stage.launch(&e2e_tool("hosts/node_modules/.bin/gemini"), "-m gemini-2.5-flash -p go");
        stage.may_only_read();
    });
}
