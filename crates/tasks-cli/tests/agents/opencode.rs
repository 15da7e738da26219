//! The real `opencode acp` as a subagent, with a scripted model and no network but `lo`.

use std::{env::consts::ARCH, fs, time::Duration};

use serde_json::json;

use crate::{
    harness::{Harness, isolated},
    history,
    model::{Dialect, Request},
    support::{BINARY, Server, alive, e2e_tool, eventually, gate},
};

/// A lab whose agent is opencode. It asks before it runs a command, and has the task tools itself.
pub(crate) fn with_opencode() -> Harness {
    let mut harness = Harness::new(Dialect::Chat("tasks_"));
    for feature in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"] {
        harness.set(&format!("OPENCODE_DISABLE_{feature}"), "1");
    }
    harness.set("npm_config_offline", "true");
    let options = json!({ "baseURL": format!("{}/v1", harness.model.url), "apiKey": "dummy" });
    let config = json!({
        "model": "test/scripted",
        "provider": {
            "test": { "npm": "@ai-sdk/openai-compatible", "options": options, "models": { "scripted": {} } },
        },
        "permission": { "bash": "ask" },
        "mcp": { "tasks": { "type": "local", "command": [BINARY, "mcp"] } },
    });
    fs::write(harness.lab.dir.join("opencode.json"), config.to_string()).unwrap();

    let arch = if ARCH == "aarch64" { "arm64" } else { "x64" };
    let opencode = e2e_tool(&format!("hosts/node_modules/opencode-linux-{arch}/bin/opencode"));
    let settings = "args = ['acp']\nallow_permissions = true\nstartup_timeout_ms = 240000";
    harness.lab.config(format!("[agents.opencode]\ncommand = {opencode:?}\n{settings}"));
    harness
}

fn delegate(prompt: &str) -> (Server, String, Harness) {
    let harness = with_opencode();
    let mut server = harness.lab.server(&[]);
    let id = server.call("start_task", json!({ "prompt": prompt, "yield_ms": 0 })).id;
    (server, id, harness)
}

#[track_caller]
pub(crate) fn asked(harness: &Harness, about: &str) -> Request {
    let mut failure = None;
    let request = (0..48).find_map(|_| {
        let request = harness.model.next_within(Duration::from_secs(5));
        failure = harness.lab.ls().into_iter().find(|task| task["status"] == "failed");
        (request.is_some() || failure.is_some()).then_some(request)
    });
    let request = request.flatten().unwrap_or_else(|| {
        panic!(
            "no request: {}{:?}",
            harness.lab.cli(&["ls"]).ok(),
            failure.map(|it| it["detail"].clone())
        )
    });
    assert!(request.body.contains(about), "{about:?} is not in {}", request.body);
    request
}

#[test]
#[ignore = "needs opencode and bubblewrap"]
fn opencode_runs_to_its_answer() {
    isolated(|| {
        let (mut server, id, harness) = delegate("multiply six by seven");
        let command = json!({ "command": "echo product-$((6 * 7))", "description": "Multiply" });
        asked(&harness, "multiply six by seven").call("bash", command);
        asked(&harness, "product-42").say("It is 42.");

        let reply = server.wait(&id);
        assert_eq!(
            (&*reply.status, &*reply.output),
            ("completed", "It is 42.\n"),
            "{}",
            reply.text
        );
        let history = history(&mut server, &id);
        for event in ["tool_call: echo product", "permission granted", "product-42"] {
            assert!(history.contains(event), "{event} is not in {history}");
        }
        assert_eq!(harness.lab.processes(), [server.pid()]);
    });
}

#[test]
#[ignore = "needs opencode and bubblewrap"]
fn opencode_is_cancelled_mid_turn_and_leaves_nothing() {
    isolated(|| {
        let (mut server, id, harness) = delegate("work for long");
        let command = "(setsid sleep 600 & echo $! >>pids); echo $$ >>pids; sleep 600";
        let command = json!({ "command": command, "description": "Work" });
        asked(&harness, "work for long").call("bash", command);
        let pids = harness.lab.pids(2);

        assert_eq!(server.call("cancel_task", json!({ "task_id": id })).status, "cancelled");
        assert!(alive(&pids).is_empty());
        assert_eq!(harness.lab.processes(), [server.pid()]);
    });
}

#[test]
#[ignore = "needs opencode and bubblewrap"]
fn opencode_is_woken_by_a_task_of_its_own() {
    isolated(|| {
        let (mut server, id, harness) = delegate("build it");
        let command = format!("{}; echo built-$((6 * 7))", gate("go"));
        asked(&harness, "build it")
            .call_ours("start_task", json!({ "command": command, "yield_ms": 0 }));
        asked(&harness, "working").say("Building.");
        eventually("its wait", || history(&mut server, &id).contains("1 task of its own"));
        harness.lab.touch("go");
        asked(&harness, "built-42").say("Built.");
        assert_eq!(server.wait(&id).output, "Building.\nBuilt.\n");
    });
}
