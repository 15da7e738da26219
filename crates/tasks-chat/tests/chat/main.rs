//! `tasks-chat` on a real terminal, against a scripted model on loopback.
#![cfg(unix)]

mod model;
mod subagents;
mod turns;
mod user;
mod wakes;

use std::time::Duration;

use serde_json::{Value, json};

/// A test that has waited this long for something fails as hung.
const HANG_TIMEOUT: Duration = Duration::from_secs(60);

/// The arguments of a command that ends once `file` exists.
fn gated(file: &str) -> Value {
    json!({ "command": format!("until [ -e {file} ]; do sleep 0.05; done; echo opened"), "yield_ms": 0 })
}

/// The arguments of a command that lists itself and an escaped descendant in `pids`, and stays.
fn server() -> Value {
    let command = "echo $$ >>pids; (perl -MPOSIX -e 'setsid; exec @ARGV' sleep 600 & echo $! >>pids); echo ready; exec sleep 600";
    json!({ "command": command, "wait_for": "^ready", "yield_ms": 60_000 })
}
