//! The real Copilot CLI.

use serde_json::json;

use super::{
    model::Dialect,
    scenes::{OwnTool, SUBAGENT_PROMPT},
    stage::{Stage, isolated, npm_arch},
};
use crate::support::e2e_tool;

const SHELL: OwnTool =
    |request| request.call("bash", json!({ "command": "ls", "description": "List" }));
const SUBAGENT: [OwnTool; 3] = [
    |request| {
        let job = json!({
            "agent_type": "general-purpose",
            "name": "side",
            "description": "Side",
            "prompt": SUBAGENT_PROMPT,
        });
        request.call("task", job);
    },
    SHELL,
    |request| request.say("The side job is done."),
];

fn set_up(flags: &[&str]) -> Stage {
    let mut stage = Stage::new(Dialect::Chat("tasks-"));
    stage.set("COPILOT_PROVIDER_BASE_URL", &format!("{}/v1", stage.model.url));
    stage.set("COPILOT_PROVIDER_API_KEY", "dummy");
    stage.set("COPILOT_MODEL", "scripted");
    stage.set("COPILOT_OFFLINE", "true");
    // This also trusts the folder.
    stage.set("COPILOT_ALLOW_ALL", "true");
    stage.lab.cli(&[&["setup", "copilot"], flags].concat()).ok();
    stage
}

fn launch(stage: &Stage, arguments: &str) {
    let path = format!("hosts/node_modules/@github/copilot-linux-{}/copilot", npm_arch());
    stage.launch(&e2e_tool(&path), arguments);
}

#[test]
#[ignore = "needs Copilot CLI, tmux and bubblewrap"]
fn headless_copilot_cli_gets_each_outcome_once_and_its_tasks_back_on_resume() {
    isolated(|| {
        let stage = set_up(&["--project"]);
        launch(&stage, "--allow-all -p go");
        let request = stage.outcome_comes_during_the_turn(stage.first_request(false), SHELL);
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_rides_on_a_result(request);
        let (request, _) = stage.the_largest_page_arrives_whole(request);
        let request = stage.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        stage.leaves_a_job(request, &["build", "lint", "fetch", "beside", "parents"]);
        launch(&stage, "--allow-all --continue -p again");
        stage.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs Copilot CLI, tmux and bubblewrap"]
fn idle_copilot_cli_starts_a_turn_but_not_in_another_session() {
    isolated(|| {
        let stage = set_up(&[]);
        launch(&stage, "--allow-all --experimental -i go");
        let request = stage.outcome_wakes_the_idle_host(stage.first_request(true));
        let request = stage.outcome_comes_with_the_next_message(request);
        let request = stage.outcomes_wake_after_esc(request, &["C-c"]);
        let request = stage.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        stage.nothing_comes_twice(request, &["deploy", "docs", "first", "second", "parents"]);
        let request = stage.live_jobs_survive_a_compaction("/compact", "Compaction completed");
        stage.end_turn(request, "One server.");
        stage.type_line("/clear");
        stage.until("an empty screen", |screen| !screen.contains("One server."));
        stage.another_conversation_gets_nothing_of("server");
        stage.stays_idle();
        assert_eq!(stage.task("server")["reported"], false);
    });
}

#[test]
#[ignore = "needs Copilot CLI, tmux and bubblewrap"]
fn with_no_rule_copilot_cli_may_only_read() {
    isolated(|| {
        let mut stage = set_up(&[]);
        stage.lab.env.remove("COPILOT_ALLOW_ALL");
        launch(&stage, "-p go");
        stage.may_only_read();
    });
}
