//! The Python and npm packages, as `cargo xtask dist` builds them, in the real frameworks.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use serde_json::json;

use super::{
    harness::{Harness, isolated, repository},
    model::{Dialect, Request},
    scenarios::outcomes,
};
use crate::support::{e2e_tool, eventually, gate};

/// Stands in for the program, and kills the host that has started it when that sends a commit.
const KILLS_AT_COMMIT: &str = r#"#!/bin/sh
while IFS= read -r line; do
    case $line in *host/commit*) kill -9 $PPID; exit;; esac
    printf '%s\n' "$line"
done | tasks mcp
"#;

const RESPONSES: Dialect = Dialect::Responses(None);
const CHAT: Dialect = Dialect::Chat("");

/// A scratch folder in which scripts can import what is installed in the folder `tools`.
fn set_up(dialect: Dialect, tools: &str) -> Harness {
    let mut harness = Harness::new(dialect);
    let folders = ["frameworks/venv/bin", "frameworks/conda/bin"].map(e2e_tool);
    let [python, node] = folders.each_ref().map(|it| it.display());
    harness.set("PATH", &format!("{python}:{node}:{}", harness.lab.env["PATH"]));
    harness.set("OPENAI_BASE_URL", &format!("{}/v1", harness.model.url));
    harness.set("OPENAI_API_KEY", "dummy");
    harness.set("OPENAI_AGENTS_DISABLE_TRACING", "1");
    symlink(e2e_tool(tools).join("node_modules"), harness.lab.dir.join("node_modules")).unwrap();
    harness
}

/// Copies a script of the packages into the scratch folder, and gives what runs it and its name.
fn script(harness: &Harness, path: &str) -> (PathBuf, String) {
    let name = path.rsplit('/').next().unwrap().replace(".ts", ".mts");
    fs::copy(repository().join("packages").join(path), harness.lab.dir.join(&name)).unwrap();
    (if name.ends_with(".py") { "python" } else { "node" }.into(), name)
}

impl Harness {
    fn launch_host(&self, path: &str, arguments: &str) {
        let (program, name) = script(self, path);
        self.launch(&program, &format!("{name} {arguments}"));
        self.until("the host's start", |screen| screen.contains("is ready"));
    }

    fn user_says(&self, line: &str) -> Request {
        self.type_line(line);
        self.request()
    }

    fn a_notice_comes_between_steps_and_stays(&self) -> Request {
        self.type_line("one go");
        let request = self.first_request(true);
        assert!(request.body.contains("Be brief.") && request.body.contains("# Background tasks"));
        let request = self.outcome_comes_during_the_turn(request, |it| it.call("look", json!({})));
        assert_eq!(self.task("build")["owner"], "one");
        assert!(self.task("build")["call_id"].as_str().unwrap().starts_with("call_"));
        request.call("look", json!({}));
        self.request_with_outcome("build")
    }

    fn a_subagent_takes_no_notice(&self, request: Request) -> Request {
        self.start(request, "parents").call("helper", json!({ "input": "Look around." }));
        let subagents = self.request();
        self.finish("parents");
        subagents.call("look", json!({}));
        let subagents = self.request();
        assert!(!subagents.body.contains("-gave-42"), "{}", subagents.body);
        subagents.say("I saw nothing.");
        self.request_with_outcome("parents")
    }

    fn refusals_are_results(&self, mut request: Request) -> Request {
        for count in 1..=3 {
            request.call_ours("start_task", json!({ "command": "touch forbidden" }));
            request = self.request();
            assert_eq!(request.body.matches("not approved").count(), count, "{}", request.body);
        }
        assert!(!self.lab.dir.join("forbidden").exists());
        request
    }

    fn only_the_owner_is_woken(&self, request: Request) -> Request {
        self.end_turn(self.start(request, "deploy"), "Resting now.");
        let id = self.task("deploy")["id"].clone();
        self.user_says("two hello").call_ours("cancel_task", json!({ "task_id": id }));
        let other = self.request();
        assert!(other.body.contains("there is no task"), "{}", other.body);
        self.finish("deploy");
        let woken = self.request_with_outcome("deploy");
        assert!(woken.body.contains("Resting now."));
        other.call_ours("list_tasks", json!({}));
        let other = self.request();
        assert!(other.body.contains("No tasks.") && outcomes(&other, "deploy") == 0);
        other.say("Nothing here.");
        woken
    }

    fn the_user_ends_a_wait(&self, request: Request) -> Request {
        let request = self.start(request, "slow");
        request.call_ours("wait_for", json!({ "task_ids": ["slow"], "timeout_ms": 600_000 }));
        self.stays_idle();
        let request = self.user_says("one hurry");
        assert!(request.body.contains("interrupted by a message"), "{}", request.body);
        // A wait that begins while the message is queued ends too.
        request.call_ours("wait_for", json!({ "task_ids": ["slow"], "timeout_ms": 600_000 }));
        let request = self.request();
        assert!(request.body.contains("end your turn to get it"), "{}", request.body);
        request.say("Still waiting.");
        let request = self.request();
        assert!(request.body.contains("Still waiting.") && request.body.contains("hurry"));
        request
    }

    /// The framework drops the step, with a call that has started a task.
    fn a_turn_is_cut_off(&self) {
        let start = json!({ "command": gate("never"), "label": "cut", "yield_ms": 600_000 });
        self.user_says("two begin").call_ours("start_task", start);
        eventually("the start", || self.lab.ls().iter().any(|task| task["label"] == "cut"));
        self.type_line("two abort");
        let request = self.user_says("two continue");
        let id = self.task("cut")["id"].clone();
        let is_told = [id.as_str().unwrap(), "runs on"].iter().any(|it| request.body.contains(it));
        assert!(is_told, "{}", request.body);
        request.call_ours("cancel_task", json!({ "task_id": id }));
        self.end_turn(self.request(), "Stopped it.");
    }

    /// While the framework waits for a person, nothing runs and nothing wakes the agent.
    fn the_framework_asks(&self) {
        let paused = |name: &str| {
            let asks = |line: &str| line.starts_with("paused");
            let count = self.history().lines().filter(|it| asks(it)).count();
            let command = format!("touch {name}; {}; echo {name}-gave-$((6 * 7))", gate("go"));
            self.request().call_ours(
                "start_task",
                json!({ "command": command, "label": name, "yield_ms": 0 }),
            );
            eventually("the pause", || {
                self.history().lines().filter(|it| asks(it)).count() > count
            });
            assert!(!self.lab.dir.join(name).exists());
        };
        self.type_line("asks try");
        paused("allowed");
        self.type_line("asks yes");
        paused("declined");
        self.lab.touch("go");
        eventually("the job's end", || self.task("allowed")["status"] == "completed");
        self.stays_idle();
        self.type_line("asks no");
        self.nothing_comes_twice(self.request_with_outcome("allowed"), &["allowed"]);
        self.type_line("asks yes");
        self.until("the refusal of a second answer", |screen| screen.contains("turn failed"));
        assert!(!self.lab.dir.join("declined").exists());
    }

    fn a_crash_before_the_commit_loses_nothing(&self, path: &str, how: &str) {
        let program = self.lab.dir.join("kills-at-commit");
        fs::write(&program, KILLS_AT_COMMIT).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        self.launch_host(path, &format!("{how} {}", program.display()));
        let request = self.start(self.user_says("two again"), "last");
        self.end_turn(self.start_with(request, "left", json!({ "notify": "never" })), "Bye.");
        self.finish("last");
        self.exits_with(137);
        eventually("the end of what the host left", || self.task("left")["live"] == false);
        assert_eq!(self.task("last")["reported"], false);

        self.launch_host(path, how);
        self.nothing_comes_twice(self.request_with_outcome("last"), &["last"]);
        assert_eq!(self.task("last")["reported"], true);
    }
}

fn scenario(dialect: Dialect, tools: &str, path: &str, how: &str) {
    let harness = set_up(dialect, tools);
    harness.launch_host(path, how);
    let mut request = harness.a_notice_comes_between_steps_and_stays();
    // The AI SDK has no subagents of its own.
    if path == PYTHON_HOST {
        request = harness.a_subagent_takes_no_notice(request);
    }
    let request = harness.refusals_are_results(request);
    let request = harness.only_the_owner_is_woken(request);
    let request = harness.the_user_ends_a_wait(request);
    harness.finish("slow");
    harness.nothing_comes_twice(request, &["build", "deploy", "slow"]);
    harness.a_turn_is_cut_off();
    assert!(!harness.history().contains("turn failed"), "{}", harness.history());
    harness.the_framework_asks();
    harness.tmux(&["send-keys", "C-d"]);
    harness.exits_with_zero();
    harness.a_crash_before_the_commit_loses_nothing(path, how);
}

fn example(dialect: Dialect, path: &str) {
    let harness = set_up(dialect, "frameworks");
    let (program, name) = script(&harness, path);
    harness.launch(&program, &name);
    let command = format!("{}; echo build-gave-$((6 * 7))", gate("build"));
    harness.first_request(true).call_ours("start_task", json!({ "command": command }));
    harness.until("the question", |screen| screen.contains("Allow?"));
    harness.type_line("y");
    harness.end_turn(harness.request(), "It has begun.");
    harness.lab.touch("build");
    harness.end_turn(harness.request_with_outcome("build"), "It is built.");
}

/// Runs a script to its end, and gives what it has printed.
fn run(before: &[&str], path: &str) -> String {
    let harness = set_up(CHAT, "frameworks");
    let (program, name) = script(&harness, path);
    let mut command = harness.lab.program("timeout");
    command.arg("300").arg(program).args(before).arg(name);
    let output = command.output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    let printed = String::from_utf8_lossy(&printed).into_owned();
    assert!(output.status.success(), "{printed}");
    printed
}

macro_rules! tests {
    ($($name:ident: $body:expr;)*) => {$(
        #[test]
        #[ignore = "needs the built packages, the frameworks, tmux and bubblewrap"]
        fn $name() {
            isolated(|| $body);
        }
    )*};
}

const PYTHON_HOST: &str = "python/tests/host.py";
const NODE_HOST: &str = "npm/tests/host.mjs";

tests! {
    pydantic_ai_passes_the_scenario: scenario(RESPONSES, "frameworks", PYTHON_HOST, "pydantic_ai");
    openai_agents_passes_the_scenario:
        scenario(RESPONSES, "frameworks", PYTHON_HOST, "openai_agents");
    langchain_passes_the_scenario: scenario(CHAT, "frameworks", PYTHON_HOST, "langchain");
    ai_sdk_7_passes_the_scenario: scenario(CHAT, "frameworks", NODE_HOST, "generateText");
    ai_sdk_7_passes_the_scenario_streaming: scenario(CHAT, "frameworks", NODE_HOST, "streamText");
    ai_sdk_6_passes_the_scenario: scenario(CHAT, "frameworks-ai6", NODE_HOST, "generateText");

    the_pydantic_ai_example_runs:
        example(RESPONSES, "python/examples/with_pydantic_ai.py");
    the_openai_agents_example_runs:
        example(RESPONSES, "python/examples/with_openai_agents.py");
    the_langchain_example_runs:
        example(CHAT, "python/examples/with_langchain.py");
    the_ai_sdk_example_runs: example(RESPONSES, "npm/examples/with-ai.ts");
    the_plain_examples_run: for path in ["python/examples/plain.py", "npm/examples/plain.ts"] {
        assert!(run(&[], path).contains("completed; exit code 0"));
    };

    the_python_package_passes_its_tests:
        assert!(run(&["-m", "unittest"], "python/tests/test_runtime.py").ends_with("OK\n"));
    the_npm_package_passes_its_tests:
        assert!(run(&["--test"], "npm/tests/runtime.test.mjs").contains("fail 0"));
}
