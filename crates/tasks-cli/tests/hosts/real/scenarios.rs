//! What the model does in every host, and what its requests must then show.

use std::time::Duration;

use serde_json::{Value, json};

use super::{harness::Harness, model::Request};
use crate::{
    conversation::with,
    support::{eventually, gate},
};

/// Has the model call one of the host's own tools.
pub(super) type OwnTool = fn(Request);

/// The prompt that a subagent is given.
pub(super) const SUBAGENT_PROMPT: &str = "Do the side job.";

impl Harness {
    /// The model starts the job `name`, and gets the result of that call.
    pub(super) fn start(&self, request: Request, name: &str) -> Request {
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

    pub(super) fn finish(&self, name: &str) {
        self.lab.touch(name);
        eventually("the job's end", || self.task(name)["status"] == "completed");
    }

    pub(super) fn task(&self, name: &str) -> Value {
        let task = self.lab.ls().into_iter().find(|task| task["label"] == name);
        task.unwrap_or_else(|| panic!("{name} was not started:\n{}", self.screen()))
    }

    /// The first request of a run, which shows our tools and promises a wake only if one can come.
    pub(super) fn first_request(&self, can_be_woken: bool) -> Request {
        let request = self.request();
        assert!(request.shows_our_tools(), "{}", request.body);
        assert_eq!(request.body.contains("will be woken"), can_be_woken);
        assert_eq!(request.body.contains("Nothing wakes you"), !can_be_woken);
        request
    }

    /// A whole run of a host that nothing wakes. It leaves a job for a resume to find.
    pub(super) fn headless_run_gets_each_outcome_once(
        &self,
        shell: OwnTool,
        subagent: [OwnTool; 3],
    ) {
        let request = self.outcome_comes_during_the_turn(self.first_request(false), shell);
        let request = self.outcome_keeps_the_turn_open(request);
        let request = self.outcome_comes_with_another_result(request);
        let (request, _) = self.the_largest_page_arrives_whole(request);
        let request = self.a_subagent_is_an_owner_of_its_own(request, subagent);
        self.leaves_a_job(request, &["build", "lint", "fetch", "beside", "parents"]);
    }

    /// A job ends while the model uses one of the host's own tools, and the outcome comes with it.
    pub(super) fn outcome_comes_during_the_turn(&self, request: Request, tool: OwnTool) -> Request {
        let request = self.start(request, "build");
        self.finish("build");
        tool(request);
        self.request_with_outcome("build")
    }

    /// A job ends, and the result of a call about something else carries the outcome.
    pub(super) fn outcome_comes_with_another_result(&self, request: Request) -> Request {
        let request = self.start(request, "fetch");
        self.finish("fetch");
        request.call_ours("list_tasks", json!({}));
        self.request_with_outcome("fetch")
    }

    /// Jobs that must not wake the host end while it is idle. The user's message brings the deferred
    /// one's outcome, and nothing brings the silent one's.
    pub(super) fn outcome_comes_with_the_next_message(&self, request: Request) -> Request {
        let request = self.start_with(request, "silent", json!({ "notify": "never" }));
        self.end_turn(self.start_with(request, "docs", json!({ "notify": "defer" })), "Later.");
        self.finish("silent");
        self.finish("docs");
        self.stays_idle();
        self.type_line("any news");
        let request = self.request_with_outcome("docs");
        assert_eq!(outcomes(&request, "silent"), 0);
        request
    }

    /// A job ends as the model is finishing, and the turn goes on.
    pub(super) fn outcome_keeps_the_turn_open(&self, request: Request) -> Request {
        let request = self.start(request, "lint");
        self.finish("lint");
        request.say("Finished.");
        self.request_with_outcome("lint")
    }

    /// A job ends after the turn, and a new turn starts with no key pressed.
    pub(super) fn outcome_wakes_the_idle_host(&self, request: Request) -> Request {
        self.end_turn(self.start(request, "deploy"), "Resting now.");
        self.finish("deploy");
        self.request_with_outcome("deploy")
    }

    /// The user interrupts the turn with these keys, and each of two jobs still starts a turn.
    pub(super) fn outcomes_wake_after_esc(&self, request: Request, keys: &[&str]) -> Request {
        let mut request = self.start(self.start(request, "first"), "second");
        for name in ["first", "second"] {
            for key in keys {
                // A host takes keys only once it has drawn that it is busy.
                self.stays_idle();
                self.tmux(&["send-keys", key]);
            }
            self.stays_idle();
            drop(request);
            self.finish(name);
            // Qwen Code itself sends a wake again if its very first request is interrupted.
            self.request_with_outcome(name).call_ours("list_tasks", json!({}));
            request = self.request_with_outcome(name);
        }
        request
    }

    /// The model asks for the largest page, with an outcome pending. It gets every line up to the
    /// cursor, which is returned, and the outcome once.
    pub(super) fn the_largest_page_arrives_whole(&self, request: Request) -> (Request, usize) {
        let command = format!("{}; seq -f r%05g 20000", gate("rows"));
        let rows = json!({ "command": command, "label": "rows", "notify": "never", "yield_ms": 0 });
        request.call_ours("start_task", rows);
        let request = self.start(self.request(), "beside");
        self.finish("rows");
        self.finish("beside");
        let page = json!({ "task_id": self.task("rows")["id"], "cursor": 0, "max_bytes": 65_536 });
        request.call_ours("read_output", page);
        self.request().call_ours("list_tasks", json!({}));
        let request = self.request_with_outcome("beside");
        let (_, rest) = request.body.split_once("next cursor: ").expect("the cursor was cut off");
        let cursor: usize = rest[..rest.find('\\').unwrap()].parse().unwrap();
        let rows: String = (1..=cursor / "r00001\n".len()).map(|n| format!("r{n:05}\\n")).collect();
        assert!(cursor > 8_000 && request.body.contains(&rows), "{}", request.body);
        (request, cursor)
    }

    /// The model starts a subagent with `spawn`, which does its work and ends with `end`. Neither of
    /// the two sees the other's jobs or gets the other's outcomes.
    pub(super) fn a_subagent_is_an_owner_of_its_own(
        &self,
        request: Request,
        [spawn, tool, end]: [OwnTool; 3],
    ) -> Request {
        spawn(self.start(request, "parents"));
        // Only the parent's transcript has the call that started its job. The parent of a subagent
        // in the background asks at once, and is kept waiting.
        let (request, parent) = match self.request() {
            first if first.body.contains("parents-gave-$") => (self.request(), Some(first)),
            first => (first, self.model.next_within(Duration::from_secs(2))),
        };
        assert!(request.body.contains(SUBAGENT_PROMPT) && request.shows_our_tools());
        self.finish("parents");
        let request = self.start(self.start(request, "childs"), "left");
        assert!(request.body.contains("Nothing wakes you"), "a subagent cannot be woken");
        self.finish("childs");
        tool(request);
        self.request_with_outcome("childs").call_ours("list_tasks", json!({}));
        let request = self.request_with_outcome("childs");
        assert!(!request.body.contains(self.task("parents")["id"].as_str().unwrap()));
        end(request);

        let request = parent.inspect(|_| self.stays_idle()).unwrap_or_else(|| self.request());
        self.finish("left");
        request.call_ours("list_tasks", json!({}));
        let request = self.request_with_outcome("parents");
        assert!(!request.body.contains(self.task("left")["id"].as_str().unwrap()));
        request
    }

    /// The user has opened a new conversation. A job of the old one ends, and is not seen in it.
    pub(super) fn another_conversation_gets_nothing_of(&self, name: &str) {
        self.stays_idle();
        self.type_line("something else");
        let request = self.request();
        self.finish(name);
        request.call_ours("list_tasks", json!({}));
        let request = self.request();
        assert!(!request.body.contains(self.task(name)["id"].as_str().unwrap()));
        assert!(request.body.contains("No tasks."), "{}", request.body);
        request.say("Nothing here.");
    }

    /// A headless run leaves a detached job, and exits.
    pub(super) fn leaves_a_job(&self, request: Request, told: &[&str]) {
        let request = self.start_with(request, "server", json!({ "detach": true }));
        self.nothing_comes_twice(request, told);
        self.exits_with_zero();
    }

    /// The conversation is resumed, is reminded of the job that it left, and gets its outcome.
    pub(super) fn finds_the_job_that_it_left(&self) {
        let request = self.request();
        self.is_reminded(&request, "server");
        self.finish("server");
        request.call_ours("list_tasks", json!({}));
        self.nothing_comes_twice(self.request_with_outcome("server"), &["server"]);
    }

    /// The indented text that `tasks setup` advises the user to add.
    pub(super) fn advised_rules(&self, host: &str) -> String {
        let advice = self.lab.cli(&["setup", host]).ok().to_owned();
        advice.split_inclusive('\n').filter(|line| line.starts_with("  ")).collect()
    }

    /// With nobody to ask, the host lets the model list tasks and does not let it start one.
    pub(super) fn may_only_read(&self) {
        self.request().call_ours("list_tasks", json!({}));
        let request = self.request();
        assert!(request.body.contains("No tasks."), "{}", request.body);
        request.call_ours("start_task", json!({ "command": "true" }));
        self.request().say("Not allowed.");
        assert!(self.lab.ls().is_empty());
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
    pub(super) fn live_jobs_survive_a_compaction(&self, command: &str, done: &str) -> Request {
        self.type_line("start a server");
        let request = self.start_with(self.request(), "server", json!({ "detach": true }));
        self.end_turn(request, "It is up.");
        self.type_line(command);
        self.until("the compaction", |screen| screen.contains(done));
        self.stays_idle();
        self.type_line("what runs");
        let request = self.request();
        self.is_reminded(&request, "server");
        request
    }

    pub(super) fn is_reminded(&self, request: &Request, name: &str) {
        let (_, reminder) = request.body.rsplit_once("are live:").expect("no list of live tasks");
        assert!(reminder.contains(self.task(name)["id"].as_str().unwrap()));
    }

    pub(super) fn request_with_outcome(&self, name: &str) -> Request {
        let request = self.request();
        assert_eq!(outcomes(&request, name), 1, "{}", request.body);
        request
    }

    pub(super) fn end_turn(&self, request: Request, words: &str) {
        request.say(words);
        self.until("the turn's end", |screen| screen.contains(words));
        self.stays_idle();
    }

    pub(super) fn stays_idle(&self) {
        if let Some(request) = self.model.next_within(Duration::from_secs(2)) {
            panic!("a turn started for no reason:\n{}\n{}", self.screen(), request.body);
        }
    }
}

/// How often the conversation holds what the job `name` printed.
pub(super) fn outcomes(request: &Request, name: &str) -> usize {
    request.body.matches(&format!("{name}-gave-42")).count()
}
