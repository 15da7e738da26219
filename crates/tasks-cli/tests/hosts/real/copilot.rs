//! The real Copilot CLI.

use serde_json::json;

use super::{
    harness::{Harness, isolated, npm_arch},
    model::Dialect,
    scenarios::{OwnTool, SUBAGENT_PROMPT},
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

fn set_up(flags: &[&str]) -> Harness {
    let mut harness = Harness::new(Dialect::Chat("tasks-"));
    harness.set("COPILOT_PROVIDER_BASE_URL", &format!("{}/v1", harness.model.url));
    harness.set("COPILOT_PROVIDER_API_KEY", "dummy");
    harness.set("COPILOT_MODEL", "scripted");
    harness.set("COPILOT_OFFLINE", "true");
    // This also trusts the folder.
    harness.set("COPILOT_ALLOW_ALL", "true");
    harness.lab.cli(&[&["setup", "copilot"], flags].concat()).ok();
    harness
}

fn launch(harness: &Harness, arguments: &str) {
    let path = format!("hosts/node_modules/@github/copilot-linux-{}/copilot", npm_arch());
    harness.launch(&e2e_tool(&path), arguments);
}

#[test]
#[ignore = "needs Copilot CLI, tmux and bubblewrap"]
fn headless_copilot_cli_gets_each_outcome_once_and_its_tasks_back_on_resume() {
    isolated(|| {
        let harness = set_up(&["--project"]);
        launch(&harness, "--allow-all -p go");
        harness.headless_run_gets_each_outcome_once(SHELL, SUBAGENT);
        launch(&harness, "--allow-all --continue -p again");
        harness.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs Copilot CLI, tmux and bubblewrap"]
fn idle_copilot_cli_starts_a_turn_but_not_in_another_session() {
    isolated(|| {
        let harness = set_up(&[]);
        launch(&harness, "--allow-all --experimental -i go");
        let request = harness.outcome_wakes_the_idle_host(harness.first_request(true));
        let request = harness.outcome_comes_with_the_next_message(request);
        let request = harness.outcomes_wake_after_esc(request, &["C-c"]);
        let request = harness.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        harness.nothing_comes_twice(request, &["deploy", "docs", "first", "second", "parents"]);
        let request = harness.live_jobs_survive_a_compaction("/compact", "Compaction completed");
        harness.end_turn(request, "One server.");
        harness.type_line("/clear");
        harness.until("an empty screen", |screen| !screen.contains("One server."));
        harness.another_conversation_gets_nothing_of("server");
        harness.stays_idle();
        assert_eq!(harness.task("server")["reported"], false);
    });
}

#[test]
#[ignore = "needs Copilot CLI, tmux and bubblewrap"]
fn with_no_rule_copilot_cli_may_only_read() {
    isolated(|| {
        let mut harness = set_up(&[]);
        harness.lab.env.remove("COPILOT_ALLOW_ALL");
        launch(&harness, "-p go");
        harness.may_only_read();
    });
}
