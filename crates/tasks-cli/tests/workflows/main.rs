//! Scripts whose steps are tasks, and tasks in worktrees.
#![cfg(all(unix, feature = "agents"))]

mod agents;
mod limits;
mod looking;
mod resume;
mod sandbox;
mod steps;
mod stops;
#[path = "../support/mod.rs"]
mod support;
mod worktrees;

use serde_json::{Value, json};
use support::{Lab, Reply, Server, eventually};

/// An agent that runs each message as shell text. See the script for its functions.
const AGENT: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../tasks-subagent/tests/scripted-agent.sh");

/// A lab with these settings and the scripted agent.
fn lab_with(settings: &str) -> Lab {
    let lab = Lab::new();
    lab.config(format!("{settings}\n[agents.scripted]\ncommand = 'bash'\nargs = [{AGENT:?}]"));
    lab
}

fn restart(server: &mut Server, id: &str) -> Reply {
    server.call("start_task", json!({ "restart": id, "yield_ms": 50_000 }))
}

fn get(server: &mut Server, id: &str) -> Reply {
    server.call("get_task", json!({ "task_id": id }))
}

#[track_caller]
fn await_steps(server: &mut Server, id: &str, counts: &str) {
    eventually(counts, || get(server, id).body.contains(&format!("\nsteps: {counts}\n")));
}

/// A script's steps, in the order of their starts.
fn steps_of(lab: &Lab, id: &str) -> Vec<Value> {
    let mut steps: Vec<_> = lab.ls().into_iter().filter(|task| task["parent"] == id).collect();
    steps.sort_by_key(|step| step["created_at"].to_string());
    steps
}
