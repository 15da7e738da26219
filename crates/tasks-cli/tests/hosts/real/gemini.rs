//! The real Gemini CLI.

use serde_json::json;

use super::{
    harness::{Harness, isolated},
    model::Dialect,
    scenarios::{OwnTool, SUBAGENT_PROMPT},
};
use crate::{conversation::write, support::e2e_tool};

const LIST: OwnTool = |request| request.call("list_directory", json!({ "dir_path": "." }));
const SUBAGENT: [OwnTool; 3] = [
    |it| it.call("invoke_agent", json!({ "agent_name": "generalist", "prompt": SUBAGENT_PROMPT })),
    LIST,
    |request| request.call("complete_task", json!({ "result": { "response": "It is done." } })),
];

fn set_up() -> Harness {
    let mut harness = Harness::new(Dialect::Gemini);
    harness.set("GOOGLE_GEMINI_BASE_URL", &harness.model.url.clone());
    harness.set("GEMINI_API_KEY", "dummy");
    harness.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let settings = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "telemetry": { "enabled": false },
        "privacy": { "usageStatisticsEnabled": false },
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
    });
    write(&harness.lab, ".gemini/settings.json", settings.to_string());
    harness.lab.cli(&["setup", "gemini"]).ok();
    harness
}

fn launch(harness: &Harness, arguments: &str) {
    let gemini = e2e_tool("hosts/node_modules/.bin/gemini");
    harness.launch(&gemini, &format!("--yolo -m gemini-2.5-flash {arguments}"));
}

#[test]
#[ignore = "needs Gemini CLI, tmux and bubblewrap"]
fn gemini_cli_gets_each_outcome_once() {
    isolated(|| {
        let harness = set_up();
        launch(&harness, "-i go");
        let request = harness.outcome_comes_during_the_turn(harness.first_request(false), LIST);
        let request = harness.outcome_keeps_the_turn_open(request);
        let request = harness.outcome_comes_with_another_result(request);
        let request = harness.outcome_comes_with_the_next_message(request);
        harness.nothing_comes_twice(request, &["build", "lint", "fetch", "docs"]);
        harness.live_jobs_survive_a_compaction("/compress", "history");
    });
}

#[test]
#[ignore = "needs Gemini CLI, tmux and bubblewrap"]
fn gemini_cli_loses_nothing_to_a_subagent_a_cut_or_a_resume() {
    isolated(|| {
        let harness = set_up();
        launch(&harness, "-p go");
        let request =
            harness.a_subagent_is_an_owner_of_its_own(harness.first_request(false), SUBAGENT);
        let (request, _) = harness.the_largest_page_arrives_whole(request);

        // It would cut off a notice that followed the result of its own tool.
        write(&harness.lab, "work/large.txt", format!("{}\n", "x".repeat(99)).repeat(1_500));
        let request = harness.start(request, "late");
        harness.finish("late");
        request.call("read_file", json!({ "file_path": "large.txt" }));
        LIST(harness.request());
        harness.leaves_a_job(harness.request_with_outcome("late"), &["parents", "beside", "late"]);
        launch(&harness, "--resume latest -p again");
        harness.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs Gemini CLI, tmux and bubblewrap"]
fn the_rules_that_setup_advises_let_gemini_cli_only_read() {
    isolated(|| {
        let harness = set_up();
        write(&harness.lab, ".gemini/policies/tasks.toml", harness.advised_rules("gemini"));
        harness.launch(&e2e_tool("hosts/node_modules/.bin/gemini"), "-m gemini-2.5-flash -p go");
        harness.may_only_read();
    });
}
