//! The kinds of call that the random traffic is made of.

use fastrand::Rng;
use serde_json::{Value, json};

const COMMANDS: [&str; 12] = [
    "echo hello",
    "echo broken >&2; exit 3",
    "sleep 0.2; echo ready; sleep 600",
    "yes 'a line of a flood' | head -c 5M",
    "for n in $(seq 300); do printf '\\r\\033[32m%d\\033[0m' $n; done",
    "while read -p 'more? ' line; do echo \"got $line\"; done",
    "sleep 600 & echo left",
    "(setsid sleep 600 &); trap '' TERM; sleep 600",
    "kill -STOP $$",
    "kill -KILL $PPID; sleep 0.1",
    "seq 2000; echo 'error: in the middle'; seq 2000; exit 2",
    "tasks step --key first -- echo ready; tasks step -- sleep 600",
];

#[derive(Clone, Copy)]
pub(super) struct Action {
    pub(super) name: &'static str,
    /// How likely it is, beside the others.
    weight: usize,
    pub(super) tool: &'static str,
    /// Makes the arguments, given the id of one of the caller's tasks.
    pub(super) arguments: fn(&mut Rng, &str) -> Value,
}

/// The first one needs no task.
pub(super) const ACTIONS: [Action; 18] = [
    action("command", 7, "start_task", |rng, _| command(rng, json!({}))),
    action("timer", 2, "start_task", |rng, _| match rng.bool() {
        true => json!({ "delay_ms": rng.u16(1..2000) }),
        false => json!({ "every_ms": 1000, "message": "tick" }),
    }),
    action("watch", 1, "start_task", |rng, _| command(rng, json!({ "watch": "00$|got" }))),
    action("poll", 1, "start_task", |rng, _| {
        let command = rng.choice(["date +%N", "exit 1", "sleep 600 &"]);
        json!({ "command": command, "until": "^[0-3]", "every_ms": 1000, "yield_ms": 0 })
    }),
    action("queue", 1, "start_task", |rng, _| {
        let queue = format!("shared-{}", rng.u8(..4));
        command(rng, json!({ "queue": queue }))
    }),
    action("after", 1, "start_task", |rng, id| {
        let after = if rng.bool() { format!("{id}:ready") } else { id.to_owned() };
        command(rng, json!({ "after": [after] }))
    }),
    action("restart", 1, "start_task", |_, id| json!({ "restart": id, "yield_ms": 0 })),
    action("text", 3, "send_input", |_, id| json!({ "task_id": id, "text": "y", "yield_ms": 20 })),
    action("signal", 2, "send_input", |rng, id| {
        let signal = rng.choice(["STOP", "CONT", "INT"]);
        json!({ "task_id": id, "signal": signal, "yield_ms": 0 })
    }),
    action("cancel", 9, "cancel_task", |_, id| json!({ "task_id": id })),
    action("read", 2, "read_output", |_, id| json!({ "task_id": id })),
    action("grep", 2, "read_output", |rng, id| {
        let context = rng.u8(..3);
        json!({ "task_id": id, "grep": "7$", "context": context })
    }),
    action("screen", 3, "read_output", |_, id| json!({ "task_id": id, "screen": true })),
    action("get", 2, "get_task", |_, id| json!({ "task_id": id })),
    action("list", 2, "list_tasks", |_, _| json!({})),
    action("wait for a pattern", 2, "wait_for", |_, id| short_wait(id, "pattern", json!("ready"))),
    action("wait for a port", 1, "wait_for", |_, id| short_wait(id, "listen", json!(true))),
    action(ABANDONED, 4, "wait_for", |_, id| json!({ "task_ids": [id], "timeout_ms": 50_000 })),
];

/// The action whose request is cancelled as soon as it is sent.
pub(super) const ABANDONED: &str = "abandoned wait";

pub(super) fn choose(rng: &mut Rng) -> Action {
    let by_weight = ACTIONS.iter().flat_map(|action| vec![action; action.weight]);
    let lots: Vec<_> = by_weight.collect();
    *lots[rng.usize(..lots.len())]
}

const fn action(
    name: &'static str,
    weight: usize,
    tool: &'static str,
    arguments: fn(&mut Rng, &str) -> Value,
) -> Action {
    Action { name, weight, tool, arguments }
}

/// These fields with any command, and some more at random.
fn command(rng: &mut Rng, mut task: Value) -> Value {
    task["command"] = json!(rng.choice(COMMANDS));
    task["yield_ms"] = json!(rng.u8(..30));
    let extras = [
        ("pty", json!(true)),
        ("stdin", json!(true)),
        ("wait_for", json!("ready")),
        ("timeout_ms", json!(500)),
    ];
    for (field, value) in extras {
        if rng.u8(..4) == 0 {
            task[field] = value;
        }
    }
    task
}

fn short_wait(id: &str, field: &str, awaited: Value) -> Value {
    json!({ "task_ids": [id], field: awaited, "timeout_ms": 50 })
}
