//! Each kind of result, word for word.

use regex::Regex;
use serde_json::{Value, json};
use tasks_core::{Event, EventType, Outcome, Start};

use crate::lab::{Lab, seq};

/// Calls and their results, as a model would see them.
struct Transcript(Lab, String);

impl Transcript {
    fn new() -> Self {
        Self(Lab::new(), String::new())
    }

    async fn call(&mut self, tool: &str, mut arguments: Value) {
        arguments.sort_all_objects();
        let reply = self.0.reply(tool, arguments.clone()).await;
        self.1 += &format!("> {tool} {arguments}\n{}\n\n", reply.text);
    }

    fn text(&self) -> String {
        let text = Regex::new(r"\b\d+(\.\d)?s\b").unwrap().replace_all(&self.1, "[time]");
        // What a process is seen to do depends on the system.
        let text =
            Regex::new("(?m)^activity: .*; no").unwrap().replace_all(&text, "activity: […]; no");
        Regex::new("(?m)^log: .*").unwrap().replace_all(&text, "log: [path]").into_owned()
    }
}

#[tokio::test]
async fn commands() {
    let mut t = Transcript::new();
    let server = "echo listening on 5173; exec sleep 60";
    for arguments in [
        json!({ "command": "echo hello", "yield_ms": 60_000, "colour": "blue" }),
        json!({ "command": server, "wait_for": "listening on", "yield_ms": 60_000 }),
        json!({ "command": server, "after": "bash-000002", "wait_for_port": 5173 }),
        json!({ "command": "read -p 'Sure? ' a; exit 3", "pty": true, "yield_ms": 60_000 }),
    ] {
        t.call("start_task", arguments).await;
    }
    t.call("send_input", json!({ "task_id": "bash-000004", "text": "y", "yield_ms": 60_000 }))
        .await;
    t.call("send_input", json!({ "task_id": "bash-000004", "text": "y" })).await;
    t.call("list_tasks", json!({})).await;
    t.call("cancel_task", json!({ "task_id": "bash-000003", "reason": "a mistake" })).await;
    t.call("wait_for", json!({ "task_ids": ["bash-000002"], "timeout_ms": 1 })).await;
    t.call("wait_for", json!({ "task_ids": ["bash-000001", "bash-000002"] })).await;
    t.call("wait_for", json!({ "timeout_ms": 1 })).await;
    t.call("get_task", json!({ "task_id": "bash-222222" })).await;
    t.call("start_task", json!({})).await;
    insta::assert_snapshot!(t.text());
}

#[tokio::test]
async fn reads() {
    let mut t = Transcript::new();
    let mut task = t.0.puppet().await;
    task.cx.event(Event::new(EventType::Thought, "first the\nnumbers")).await;
    task.write(seq(1..=1000)).await;
    let id = task.exit(0).await;
    t.call("get_task", json!({ "task_id": id })).await;
    t.call("read_output", json!({ "task_id": id, "max_lines": 4 })).await;
    t.call("read_output", json!({ "task_id": id })).await;
    t.call("read_output", json!({ "task_id": id, "cursor": 4, "max_lines": 2 })).await;
    t.call("read_output", json!({ "task_id": id, "tail_lines": 2 })).await;
    t.call("read_output", json!({ "task_id": id, "grep": "99", "max_lines": 2 })).await;
    t.call("read_output", json!({ "task_id": id, "grep": "(" })).await;
    insta::assert_snapshot!(t.text());
}

#[tokio::test]
async fn notices() {
    let mut t = Transcript::new();
    let mut server = t.0.puppet_with(|spec| spec.watch("ready")).await;
    server.write("ready in 80 ms\n").await;
    t.0.has_news(&server.id).await;
    let (ticker, asker, mut tests) = (t.0.puppet().await, t.0.puppet().await, t.0.puppet().await);
    ticker.cx.tick("check the deploy").await;
    t.0.has_news(&ticker.id).await;
    asker.cx.ask("Overwrite? [y/N] ").await;
    t.0.has_news(&asker.id).await;
    tests.write(seq(1..=30) + "test result: FAILED\n").await;
    tests.exit(101).await;
    let (stubborn, mut outcome) = (t.0.puppet().await, Outcome::signalled("KILL"));
    outcome.survivors.push("4242 sudo".into());
    stubborn.end.send(outcome).unwrap();
    t.0.ended(&stubborn.id).await;
    t.call("wait_for", json!({})).await;
    t.1 += &t.0.inbox.digest().await.unwrap().unwrap();
    insta::assert_snapshot!(t.text());
}

#[tokio::test]
async fn a_wake_is_promised_only_by_a_host_that_can_keep_the_promise() {
    for wakes in [false, true] {
        let lab = Lab::with(|settings, _| settings.wakes = wakes);
        let result = lab.start("sleep 60", json!({})).await.text;
        let description = lab.tools.definitions().remove(0).description;
        for text in [result, description, lab.tools.system_prompt()] {
            assert_eq!(text.contains("will be woken"), wakes, "{text}");
            assert_eq!(text.contains("call wait_for"), !wakes, "{text}");
        }
    }
}
