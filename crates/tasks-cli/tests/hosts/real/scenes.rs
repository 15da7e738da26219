//! What the model does in every host, and what its requests must then show.

use std::time::Duration;

use serde_json::{Value, json};

use super::{model::Request, stage::Stage};
use crate::{
    conversation::with,
    support::{eventually, gate},
};

impl Stage {
    /// The model starts the job `name`, and gets the result of that call.
    fn start(&self, request: Request, name: &str) -> Request {
        self.start_with(request, name, json!({}))
    }

    pub(super) fn start_with(&self, request: Request, name: &str, options: Value) -> Request {
        // The command does not spell what it prints, so that only an outcome holds those words.
        let command = format!("{}; echo {name}-gave-$((6 * 7))", gate(name));
        let arguments = with(with(options, "command", command), "label", name);
        request.call_ours("start_task", with(arguments, "yield_ms", 0));
        let request = self.request();
        let task = self.task(name);
        assert!(request.body.contains(task["id"].as_str().unwrap()), "{}", request.body);
        assert_eq!(outcomes(&request, name), 0);
        request
    }

    fn finish(&self, name: &str) {
        self.lab.touch(name);
        eventually("the job's end", || self.task(name)["status"] == "completed");
    }

    fn task(&self, name: &str) -> Value {
        let task = self.lab.ls().into_iter().find(|task| task["label"] == name);
        task.unwrap_or_else(|| panic!("{name} was not started:\n{}", self.screen()))
    }

    /// A job ends while the model uses one of the host's own tools, and the outcome comes with it.
    pub(super) fn outcome_comes_during_the_turn(&self, tool: &str, arguments: Value) -> Request {
        let request = self.request();
        assert!(request.body.contains("Nothing wakes you"), "this mode cannot be woken");
        let request = self.start(request, "build");
        self.finish("build");
        request.call(tool, arguments);
        self.request_with_outcome("build")
    }

    /// A job ends, and the result of a call about something else carries the outcome.
    pub(super) fn outcome_rides_on_a_result(&self, request: Request) -> Request {
        let request = self.start(request, "fetch");
        self.finish("fetch");
        request.call_ours("list_tasks", json!({}));
        self.request_with_outcome("fetch")
    }

    /// A job that must not wake the host ends while it is idle, and the user's message brings that.
    pub(super) fn outcome_comes_with_the_next_message(&self, request: Request) -> Request {
        self.end_turn(self.start_with(request, "docs", json!({ "notify": "defer" })), "Later.");
        self.finish("docs");
        self.stays_idle();
        self.type_line("any news");
        self.request_with_outcome("docs")
    }

    /// A job ends as the model is finishing, and the turn goes on.
    pub(super) fn outcome_keeps_the_turn_open(&self, request: Request) -> Request {
        let request = self.start(request, "lint");
        self.finish("lint");
        request.say("Finished.");
        self.request_with_outcome("lint")
    }

    /// A job ends after the turn, and a new turn starts with no key pressed.
    pub(super) fn outcome_wakes_the_idle_host(&self) -> Request {
        let request = self.request();
        assert!(request.body.contains("will be woken"), "this mode can be woken");
        self.end_turn(self.start(request, "build"), "Resting now.");
        self.finish("build");
        self.request_with_outcome("build")
    }

    /// No later result or hook repeats the outcome of any of `names`.
    pub(super) fn nothing_comes_twice(&self, request: Request, names: &[&str]) {
        request.call_ours("list_tasks", json!({}));
        let request = self.request();
        for name in names {
            assert_eq!(outcomes(&request, name), 1, "{}", request.body);
        }
        self.end_turn(request, "All done.");
    }

    /// After the user's `command` to compact, the model is reminded of a live job.
    pub(super) fn live_jobs_survive_a_compaction(&self, command: &str, done: &str) {
        self.type_line("start a server");
        self.end_turn(self.start(self.request(), "server"), "It is up.");
        self.type_line(command);
        self.until("the compaction", |screen| screen.contains(done));
        self.stays_idle();
        self.type_line("what runs");
        self.is_reminded(&self.request(), "server");
    }

    pub(super) fn is_reminded(&self, request: &Request, name: &str) {
        let (_, reminder) = request.body.split_once("are live:").expect("no list of live tasks");
        assert!(reminder.contains(self.task(name)["id"].as_str().unwrap()));
    }

    fn request_with_outcome(&self, name: &str) -> Request {
        let request = self.request();
        assert_eq!(outcomes(&request, name), 1, "{}", request.body);
        request
    }

    fn end_turn(&self, request: Request, words: &str) {
        request.say(words);
        self.until("the turn's end", |screen| screen.contains(words));
        self.stays_idle();
    }

    fn stays_idle(&self) {
        let request = self.model.next_within(Duration::from_secs(2));
        assert!(request.is_none(), "a turn started for no reason:\n{}", self.screen());
    }
}

/// How often the conversation holds what the job `name` printed.
fn outcomes(request: &Request, name: &str) -> usize {
    request.body.matches(&format!("{name}-gave-42")).count()
}
