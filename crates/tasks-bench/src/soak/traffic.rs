//! Seeded random calls from 50 owners, several in flight at once.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::client::Client;

const OWNERS: usize = 50;
const IN_FLIGHT: usize = 8;
const TERMINAL: [&str; 4] = ["completed", "failed", "cancelled", "lost"];

/// The errors that random calls are expected to get. Any other is a fault.
const EXPECTED: &[&str] = &[
    "the limit of",
    "there is no task",
    "has ended",
    "takes no input",
    "does not take that signal",
    "stdin",
    "pending",
    "input was",
];

const COMMANDS: [&str; 10] = [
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
];

pub(super) struct Traffic {
    pub(super) client: Client,
    rng: Rng,
    /// For each owner, the tasks that still count against its limit, as far as it was told.
    open: Vec<Vec<String>>,
    /// The owner and tool of each call in flight.
    in_flight: HashMap<u64, (usize, &'static str)>,
    /// The ends that were told: of a task or, with `true`, of its leftovers at its deadline.
    announced: HashSet<(usize, String, bool)>,
    pub(super) calls: u64,
    pub(super) started: u64,
}

impl Traffic {
    pub(super) fn new(client: Client, seed: u64) -> Self {
        let (rng, open) = (Rng::with_seed(seed), vec![Vec::new(); OWNERS]);
        Self {
            client,
            rng,
            open,
            in_flight: HashMap::new(),
            announced: HashSet::new(),
            calls: 0,
            started: 0,
        }
    }

    pub(super) fn step(&mut self) -> Result<()> {
        let owner = self.rng.usize(..OWNERS);
        let id = self.rng.choice(&self.open[owner]).cloned();
        let (tool, arguments) = match (id, self.rng.u8(..20)) {
            (None, _) | (_, 0..6) => ("start_task", self.new_task()),
            (Some(id), 6..8) => {
                ("send_input", json!({ "task_id": id, "text": "y", "yield_ms": 20 }))
            }
            (Some(id), 8) => {
                let signal = self.rng.choice(["STOP", "CONT", "INT"]);
                ("send_input", json!({ "task_id": id, "signal": signal, "yield_ms": 0 }))
            }
            (Some(id), 9..13) => ("cancel_task", json!({ "task_id": id })),
            (Some(id), 13) => ("read_output", json!({ "task_id": id, "grep": "7$" })),
            (Some(id), 14) => ("read_output", json!({ "task_id": id })),
            (Some(id), 15) => ("get_task", json!({ "task_id": id })),
            (Some(id), 16) => {
                ("wait_for", json!({ "task_ids": [id], "pattern": "ready", "timeout_ms": 50 }))
            }
            (_, 17) => ("list_tasks", json!({})),
            (Some(id), _) => {
                let wait = self.send(
                    owner,
                    "wait_for",
                    json!({ "task_ids": [id], "timeout_ms": 50_000 }),
                )?;
                return self.client.notify("notifications/cancelled", json!({ "requestId": wait }));
            }
        };
        self.call(owner, tool, arguments, IN_FLIGHT)
    }

    /// Cancels what still runs, and gives the number of calls and of tasks.
    pub(super) fn cancel_all(&mut self) -> Result<(u64, u64)> {
        self.call(0, "list_tasks", json!({}), 0)?;
        for owner in 0..OWNERS {
            let list = self.send(owner, "list_tasks", json!({}))?;
            let text = self.client.finish(list)?;
            let listed = text.lines().filter_map(task_line).map(|(id, _)| id.to_owned());
            for id in listed.chain(self.open[owner].clone()).collect::<HashSet<_>>() {
                self.call(owner, "cancel_task", json!({ "task_id": id }), 0)?;
            }
            ensure!(self.open[owner].is_empty(), "these never ended: {:?}", self.open[owner]);
        }
        Ok((self.calls, self.started))
    }

    fn new_task(&mut self) -> Value {
        let mut task = match self.rng.usize(..COMMANDS.len() + 2).checked_sub(2) {
            Some(index) => json!({ "command": COMMANDS[index], "yield_ms": self.rng.u8(..30) }),
            None if self.rng.bool() => return json!({ "delay_ms": self.rng.u16(1..2000) }),
            None => return json!({ "every_ms": 1000, "message": "tick" }),
        };
        let extras = [
            ("pty", json!(true)),
            ("stdin", json!(true)),
            ("wait_for", json!("ready")),
            ("timeout_ms", json!(500)),
        ];
        for (field, value) in extras {
            if self.rng.u8(..4) == 0 {
                task[field] = value;
            }
        }
        task
    }

    fn send(&mut self, owner: usize, tool: &str, arguments: Value) -> Result<u64> {
        self.calls += 1;
        let meta = json!({ "threadId": format!("owner-{owner}") });
        self.client
            .request("tools/call", json!({ "name": tool, "arguments": arguments, "_meta": meta }))
    }

    /// Sends a call, and reads responses until at most `pending` calls are in flight.
    fn call(
        &mut self,
        owner: usize,
        tool: &'static str,
        arguments: Value,
        pending: usize,
    ) -> Result<()> {
        let id = self.send(owner, tool, arguments)?;
        self.in_flight.insert(id, (owner, tool));
        while self.in_flight.len() > pending {
            let (id, text) = self.client.receive()?;
            // The response to an abandoned call may have been sent before its cancellation arrived.
            if let Some((owner, tool)) = self.in_flight.remove(&id) {
                self.check_result(owner, tool, &text)?;
            }
        }
        Ok(())
    }

    fn check_result(&mut self, owner: usize, tool: &str, text: &str) -> Result<()> {
        let (body, notices) = text.split_once("<task-notices>\n").unwrap_or((text, ""));
        let first = body.lines().next().unwrap_or_default();
        if let Some(refusal) = first.strip_prefix("error: ") {
            if !EXPECTED.iter().any(|expected| refusal.contains(expected)) {
                bail!("{tool} failed: {text}");
            }
            // An owner keeps few tasks here, so one may be collected before its end is told.
            self.open[owner].retain(|id| !refusal.contains(&format!("there is no task {id}")));
        } else if let Some((id, status)) = task_line(first).filter(|_| tool != "list_tasks") {
            ensure!(status != "lost", "{text}");
            if tool == "start_task" {
                self.started += 1;
                self.open[owner].push(id.to_owned());
            }
            self.open[owner].retain(|open| open != id || is_live(first));
        }
        for line in notices.lines().filter(|line| !line.contains("; matched")) {
            let Some((id, _)) = task_line(line).filter(|it| TERMINAL.contains(&it.1)) else {
                continue;
            };
            let of_leftovers = line.contains("what it left running was stopped");
            ensure!(
                self.announced.insert((owner, id.to_owned(), of_leftovers)),
                "the end of {id} was told twice"
            );
            self.open[owner].retain(|open| open != id || is_live(line));
        }
        Ok(())
    }
}

/// Whether a task's line shows that it runs, or that something it started does.
fn is_live(line: &str) -> bool {
    task_line(line).is_some_and(|it| !TERMINAL.contains(&it.1)) || line.contains(" still running")
}

/// The id and status that begin a task's line.
fn task_line(line: &str) -> Option<(&str, &str)> {
    let mut words = line.split([' ', ';']);
    Some((words.next().filter(|id| id.parse::<tasks_core::TaskId>().is_ok())?, words.next()?))
}
