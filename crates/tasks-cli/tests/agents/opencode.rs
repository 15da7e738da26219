//! The real `opencode acp` as a subagent, with a scripted model and no network but `lo`.

use std::{env::consts::ARCH, fs, time::Duration};

use serde_json::json;

use crate::{
    history,
    model::{Dialect, Request},
    stage::{Stage, isolated},
    support::{BINARY, Server, alive, e2e_tool, eventually, gate},
};

/// Starts opencode on `prompt`. It asks before it runs a command, and has the task tools itself.
fn delegate(prompt: &str) -> (Server, String, Stage) {
    let mut stage = Stage::new(Dialect::Chat("tasks_"));
    for feature in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"] {
        stage.set(&format!("OPENCODE_DISABLE_{feature}"), "1");
    }
    stage.set("npm_config_offline", "true");
    let options = json!({ "baseURL": format!("{}/v1", stage.model.url), "apiKey": "dummy" });
    let config = json!({
        "model": "test/scripted",
        "provider": {
            "test": { "npm": "@ai-sdk/openai-compatible", "options": options, "models": { "scripted": {} } },
        },
        "permission": { "bash": "ask" },
        "mcp": { "tasks": { "type": "local", "command": [BINARY, "mcp"] } },
    });
    fs::write(stage.lab.dir.join("opencode.json"), config.to_string()).unwrap();

    let arch = if ARCH == "aarch64" { "arm64" } else { "x64" };
    let opencode = e2e_tool(&format!("hosts/node_modules/opencode-linux-{arch}/bin/opencode"));
    let settings = "args = ['acp']\nallow_permissions = true\nstartup_timeout_ms = 240000";
    stage.lab.config(format!("[agents.opencode]\ncommand = {opencode:?}\n{settings}"));
    let mut server = stage.lab.server(&[]);
    let id = server.call("start_task", json!({ "prompt": prompt, "yield_ms": 0 })).id;
    (server, id, stage)
}

#[track_caller]
fn asked(stage: &Stage, about: &str) -> Request {
    let request = stage.model.next_within(Duration::from_secs(240));
    let request = request.unwrap_or_else(|| panic!("no request: {:?}", stage.lab.ls()));
    assert!(request.body.contains(about), "{about:?} is not in {}", request.body);
    request
}

#[test]
#[ignore = "needs opencode and bubblewrap"]
fn opencode_runs_to_its_answer() {
    isolated(|| {
        let (mut server, id, stage) = delegate("multiply six by seven");
        let command = json!({ "command": "echo product-$((6 * 7))", "description": "Multiply" });
        asked(&stage, "multiply six by seven").call("bash", command);
        asked(&stage, "product-42").say("It is 42.");

        let reply = server.wait(&id);
        assert_eq!(
            (&*reply.status, &*reply.output),
            ("completed", "It is 42.\n"),
            "{}",
            reply.text
        );
        let history = history(&mut server, &id);
        for event in ["tool_call", "permission granted", "product-42"] {
            assert!(history.contains(event), "{event} is not in {history}");
        }
        assert_eq!(stage.lab.processes(), [server.pid()]);
    });
}

#[test]
#[ignore = "needs opencode and bubblewrap"]
fn opencode_is_cancelled_mid_turn_and_leaves_nothing() {
    isolated(|| {
        let (mut server, id, stage) = delegate("work for long");
        let command = "(setsid sleep 600 & echo $! >>pids); echo $$ >>pids; sleep 600";
        let command = json!({ "command": command, "description": "Work" });
        asked(&stage, "work for long").call("bash", command);
        let pids = stage.lab.pids(2);

        assert_eq!(server.call("cancel_task", json!({ "task_id": id })).status, "cancelled");
        assert!(alive(&pids).is_empty());
        assert_eq!(stage.lab.processes(), [server.pid()]);
    });
}

#[test]
#[ignore = "needs opencode and bubblewrap"]
fn opencode_is_woken_by_a_task_of_its_own() {
    isolated(|| {
        let (mut server, id, stage) = delegate("build it");
        let command = format!("{}; echo built-$((6 * 7))", gate("go"));
        asked(&stage, "build it")
            .call_ours("start_task", json!({ "command": command, "yield_ms": 0 }));
        asked(&stage, "working").say("Building.");
        eventually("its wait", || history(&mut server, &id).contains("1 task of its own"));
        stage.lab.touch("go");
        asked(&stage, "built-42").say("Built.");
        assert_eq!(server.wait(&id).output, "Building.\nBuilt.\n");
    });
}
