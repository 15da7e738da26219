//! Seeded random calls from 50 owners, several in flight at once.

use std::{
    collections::{HashMap, HashSet},
    sync::mpsc::{Receiver, Sender, channel},
};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    actions::{self, ABANDONED, ACTIONS, Action},
    connection::{Connection, receive, text_and_notices, tool_call},
    tally::Tally,
};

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
    "no longer runs",
    "is between two runs",
    "has no terminal",
    "left no screen",
    "is never ready",
    "has been restarted as",
    "would never run",
];

pub(super) struct Traffic<'a> {
    connection: &'a Connection,
    responses: (Sender<Value>, Receiver<Value>),
    rng: Rng,
    /// For each owner, the tasks that still count against its limit, as far as it was told.
    open: Vec<Vec<String>>,
    /// The owner and action of each call in flight.
    in_flight: HashMap<u64, (usize, Action)>,
    /// The ends that were told: of a task or, with `true`, of its leftovers at its deadline.
    announced: HashSet<(usize, String, bool)>,
    /// A call has succeeded if it was not refused.
    pub(super) tally: Tally,
    pub(super) calls: u64,
    pub(super) started: u64,
}

impl<'a> Traffic<'a> {
    pub(super) fn new(connection: &'a Connection, seed: u64) -> Self {
        Self {
            connection,
            responses: channel(),
            rng: Rng::with_seed(seed),
            open: vec![Vec::new(); OWNERS],
            in_flight: HashMap::new(),
            announced: HashSet::new(),
            tally: Tally::default(),
            calls: 0,
            started: 0,
        }
    }

    /// Sends one call.
    pub(super) fn step(&mut self) -> Result<()> {
        let owner = self.rng.usize(..OWNERS);
        let (action, id) = match self.rng.choice(&self.open[owner]) {
            Some(id) => (actions::choose(&mut self.rng), id.as_str()),
            None => (ACTIONS[0], ""),
        };
        let call = tool_call(&name_of(owner), action.tool, (action.arguments)(&mut self.rng, id));
        self.calls += 1;
        if action.name == ABANDONED {
            self.tally.record(ABANDONED, true);
            return self.connection.abandon("tools/call", call);
        }
        let request = self.connection.send("tools/call", call, self.responses.0.clone())?;
        self.in_flight.insert(request, (owner, action));
        self.read_until_in_flight(IN_FLIGHT)
    }

    /// Cancels what still runs.
    pub(super) fn cancel_all(&mut self) -> Result<()> {
        self.read_until_in_flight(0)?;
        for owner in 0..OWNERS {
            let list = self.call(owner, "list_tasks", json!({}))?;
            let listed = text_and_notices(&list)?.0.lines().filter_map(task_line);
            let listed = listed.map(|(id, _)| id.to_owned());
            for id in listed.chain(self.open[owner].clone()).collect::<HashSet<_>>() {
                self.call(owner, "cancel_task", json!({ "task_id": id }))?;
            }
            ensure!(self.open[owner].is_empty(), "these never ended: {:?}", self.open[owner]);
        }
        Ok(())
    }

    fn call(&mut self, owner: usize, tool: &str, arguments: Value) -> Result<Value> {
        let call = tool_call(&name_of(owner), tool, arguments);
        let response = self.connection.ask("tools/call", call)?;
        self.check_result(owner, tool, &response)?;
        Ok(response)
    }

    fn read_until_in_flight(&mut self, at_most: usize) -> Result<()> {
        while self.in_flight.len() > at_most {
            let response = receive(&self.responses.1)?;
            let call = response["id"].as_u64().and_then(|id| self.in_flight.remove(&id));
            let (owner, action) = call.context("a response came for no call")?;
            self.check_result(owner, action.tool, &response)?;
            self.tally.record(action.name, response["result"]["isError"] != true);
        }
        Ok(())
    }

    fn check_result(&mut self, owner: usize, tool: &str, response: &Value) -> Result<()> {
        let (text, notices) = text_and_notices(response)?;
        let first = text.lines().next().unwrap_or_default();
        if let Some(refusal) = first.strip_prefix("error: ") {
            let is_expected = EXPECTED.iter().any(|expected| refusal.contains(expected));
            ensure!(is_expected, "{tool} failed: {text}");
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

fn name_of(owner: usize) -> String {
    format!("owner-{owner}")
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
