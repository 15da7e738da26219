//! ACP agents as subagents of the `tasks` binary.
#![cfg(all(unix, feature = "agents"))]

mod faults;
#[path = "../hosts/real/harness.rs"]
#[allow(dead_code, reason = "shared with the tests of hosts")]
mod harness;
#[path = "../hosts/real/model.rs"]
#[allow(dead_code, reason = "shared with the tests of hosts")]
mod model;
mod opencode;
#[path = "../support/mod.rs"]
mod support;
mod turns;
mod workflow;

use serde_json::json;
use support::{Lab, Reply, Server};

/// An agent that runs each prompt as shell text. The script lists the functions that it offers.
const SCRIPT: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../tasks-subagent/tests/scripted-agent.sh");

/// A server with one scripted agent, which first runs `prelude`, and has these further settings.
fn scripted(prelude: &str, settings: &str) -> (Server, Lab) {
    let lab = Lab::new();
    let args = json!([SCRIPT, prelude]);
    lab.config(format!("[agents.scripted]\ncommand = 'bash'\nargs = {args}\n{settings}"));
    (lab.server(&[]), lab)
}

/// Runs the only agent to its end.
fn run(server: &mut Server, prompt: &str) -> Reply {
    server.call("start_task", json!({ "prompt": prompt, "yield_ms": 50_000 }))
}

/// Starts the only agent, and waits until it has said `words`.
fn start_until(server: &mut Server, prompt: &str, words: &str) -> Reply {
    let arguments = json!({ "prompt": prompt, "wait_for": words, "yield_ms": 50_000 });
    let reply = server.call("start_task", arguments);
    assert!(reply.details.contains("matched"), "{}", reply.text);
    reply
}

fn history(server: &mut Server, id: &str) -> String {
    server.call("get_task", json!({ "task_id": id })).text
}
