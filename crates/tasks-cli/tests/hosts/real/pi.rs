//! The real pi coding agent, with the extension in the npm package.

use std::fs;

use serde_json::json;

use super::{
    harness::{Harness, isolated},
    model::Dialect,
    scenarios::OwnTool,
};
use crate::support::e2e_tool;

const SHELL: OwnTool = |request| request.call("bash", json!({ "command": "ls" }));

fn set_up() -> Harness {
    let mut harness = Harness::new(Dialect::Chat(""));
    let node = e2e_tool("frameworks/conda/bin");
    harness.set("PATH", &format!("{}:{}", node.display(), harness.lab.env["PATH"]));
    harness.set("PI_OFFLINE", "1");
    let provider = json!({
        "baseUrl": format!("{}/v1", harness.model.url),
        "api": "openai-completions",
        "apiKey": "dummy",
        "models": [{ "id": "scripted" }],
    });
    let folder = harness.lab.root.join(".pi/agent");
    fs::create_dir_all(&folder).unwrap();
    let models = json!({ "providers": { "local": provider } });
    fs::write(folder.join("models.json"), models.to_string()).unwrap();
    let mut install = harness.lab.program(e2e_tool("frameworks/node_modules/.bin/pi"));
    install.arg("install").arg(e2e_tool("frameworks/node_modules/tasks-mcp"));
    let installed = install.output().unwrap();
    assert!(installed.status.success(), "{installed:?}");
    harness
}

fn launch(harness: &Harness, arguments: &str) {
    let pi = e2e_tool("frameworks/node_modules/.bin/pi");
    harness.launch(&pi, &format!("--model local/scripted {arguments}"));
}

#[test]
#[ignore = "needs the built packages, pi, tmux and bubblewrap"]
fn idle_pi_starts_a_turn_but_not_in_another_session() {
    isolated(|| {
        let harness = set_up();
        launch(&harness, "go");
        let request = harness.outcome_comes_during_the_turn(harness.first_request(true), SHELL);
        let request = harness.outcome_keeps_the_turn_open(request);
        let request = harness.outcome_wakes_the_idle_host(request);
        assert!(request.body.contains("# Background tasks"));
        let request = harness.outcome_comes_with_the_next_message(request);
        let request = harness.outcomes_wake_after_esc(request, &["Escape"]);
        let request = harness.start_with(request, "server", json!({ "detach": true }));
        let told = ["build", "lint", "deploy", "docs", "first", "second"];
        harness.nothing_comes_twice(request, &told);
        assert!(told.iter().all(|name| harness.task(name)["reported"] == true));
        harness.type_line("/new");
        harness.another_conversation_gets_nothing_of("server");
        harness.stays_idle();
        assert_eq!(harness.task("server")["reported"], false);
    });
}

#[test]
#[ignore = "needs the built packages, pi, tmux and bubblewrap"]
fn headless_pi_promises_no_wake_and_refuses_what_nobody_can_approve() {
    isolated(|| {
        let harness = set_up();
        launch(&harness, "-p go --tasks-ask");
        harness.first_request(false).call_ours("start_task", json!({ "command": "touch ran" }));
        let request = harness.request();
        assert!(request.body.contains("not approved"), "{}", request.body);
        request.say("I may not.");
        harness.exits_with_zero();
        assert!(harness.lab.ls().is_empty());
    });
}
