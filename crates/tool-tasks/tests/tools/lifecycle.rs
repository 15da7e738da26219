//! Starting, awaiting, listing and cancelling.

use std::{net::TcpListener, pin::pin};

use serde_json::json;
use tasks_core::{Status, Tasks};
use tool_tasks::CallOptions;

use crate::lab::{GATE, Lab, seq, statuses, still_waiting};

#[tokio::test]
async fn a_quick_command_costs_one_call_and_a_failure_is_no_error() {
    let reply = Lab::new().run("echo out; echo err >&2; exit 3", json!({})).await;
    assert_eq!((reply.status(), reply.output.as_str()), (Status::Failed, "out\nerr\n"));
    assert!(reply.says("exit code 3"));
}

#[tokio::test]
async fn a_long_command_does_not_block() {
    let lab = Lab::new();
    let task = lab.run(&format!("{GATE}; echo built"), json!({ "yield_ms": 20 })).await;
    assert!(task.status() == Status::Working && !task.says("timed out"));
    assert_eq!(lab.run("echo meanwhile", json!({})).await.output, "meanwhile\n");
    lab.touch("go");
    assert_eq!(lab.on("wait_for", task.id(), json!({})).await.output, "built\n");
}

#[tokio::test]
async fn a_pattern_sees_colour_split_writes_and_unfinished_lines() {
    let lab = Lab::new();
    let mut task = lab.puppet().await;
    task.write("\x1b[32mlisten").await;
    task.write("ing\x1b[0m on 80").await;
    let reply = lab.on("wait_for", &task.id, json!({ "pattern": r"listening on \d+" })).await;
    assert!(reply.status() == Status::Working && reply.says("matched"));
}

#[tokio::test]
async fn a_pattern_may_be_literal_text_and_an_invalid_regex_says_so() {
    let lab = Lab::new();
    for (pattern, is_regex) in [("Continue? [y/N]", true), ("main(", false)] {
        let command = format!("printf '{pattern} '; sleep 60");
        let reply = lab.run(&command, json!({ "wait_for": pattern })).await;
        assert!(reply.says("matched") && reply.body.contains("literally") != is_regex);
    }
}

#[tokio::test]
async fn shown_text_still_matches_but_a_reported_match_does_not() {
    let lab = Lab::new();
    let mut task = lab.puppet().await;
    task.write("ready 1\n").await;
    lab.on("read_output", &task.id, json!({})).await;
    let first = lab.on("wait_for", &task.id, json!({ "pattern": "ready" })).await;
    assert_eq!((first.says("matched"), first.field("matching line")), (true, Some("ready 1")));
    let again = lab.on("wait_for", &task.id, json!({ "pattern": "ready", "timeout_ms": 20 })).await;
    assert!(again.says("timed out") && !again.says("matched") && again.status() == Status::Working);
}

#[tokio::test]
async fn a_wait_ends_when_the_task_dies_unmatched() {
    let lab = Lab::new();
    let task = lab.start(&format!("{GATE}; echo 'in use'; exit 1"), json!({})).await;
    lab.touch("go");
    let reply = lab.on("wait_for", task.id(), json!({ "pattern": "listening" })).await;
    assert_eq!((reply.status(), reply.output.as_str()), (Status::Failed, "in use\n"));
}

#[tokio::test]
async fn a_wait_is_for_any_task_or_for_all() {
    let lab = Lab::new();
    let (slow, quick) = (lab.puppet().await, lab.puppet().await);
    let ids = [slow.id.clone(), quick.id.clone()];
    let neither = lab.call("wait_for", json!({ "task_ids": ids, "timeout_ms": 20 })).await;
    assert!(neither.tasks.iter().all(|line| line.details.contains("timed out")));

    let (any, _) = tokio::join!(lab.call("wait_for", json!({ "task_ids": ids })), quick.exit(0));
    assert_eq!(statuses(&any.tasks), [Status::Working, Status::Completed]);
    assert!(!any.text.contains("timed out"));

    let mut all = pin!(lab.call("wait_for", json!({ "task_ids": ids, "all": true })));
    still_waiting(&mut all).await;
    slow.exit(1).await;
    assert_eq!(statuses(&all.await.tasks), [Status::Failed, Status::Completed]);
    assert_eq!(lab.notices().await, []);
}

#[tokio::test]
async fn many_tasks_share_one_budget_and_failures_come_first() {
    let (lab, mut ids) = (Lab::new(), Vec::new());
    for number in 0..20 {
        let mut task = lab.puppet().await;
        task.write(format!("{}end of {number}\n", seq(1..=5000))).await;
        ids.push(task.exit((number == 19).into()).await);
    }
    let reply = lab.call("wait_for", json!({ "task_ids": ids, "all": true })).await;
    assert_eq!((reply.tasks.len(), reply.output.lines().count()), (20, 200));
    assert!(reply.output.ends_with("end of 19\n") && reply.tasks[18].details.contains("unread"));
    assert!(lab.on("read_output", &ids[18], json!({})).await.output.starts_with("1\n"));
}

#[tokio::test]
async fn a_port_that_was_open_before_is_said_to_be_taken() {
    let (lab, listener) = (Lab::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    let task = lab.run("exit 1", json!({ "wait_for_port": port })).await;
    assert!(task.says(&format!("port {port} is taken")) && !task.says("matched"), "{}", task.text);
}

#[tokio::test]
async fn a_twin_is_started_and_named() {
    let lab = Lab::new();
    let first = lab.start("sleep 60", json!({})).await;
    assert!(lab.start("sleep 60", json!({})).await.says(first.id().as_str()));
    assert!(!lab.start("sleep 60", json!({ "cwd": "/" })).await.says("twin"));
    assert!(!lab.start("sleep 61", json!({})).await.says("twin"));
}

#[tokio::test]
async fn a_cancel_returns_the_unread_output_and_keeps_the_reason() {
    let lab = Lab::new();
    let command = "trap 'echo cleaned; exit' TERM; sleep 60 & echo up; wait";
    let task = lab.run(command, json!({ "wait_for": "up" })).await;
    let reply = lab.on("cancel_task", task.id(), json!({ "reason": "not needed" })).await;
    assert!(reply.status() == Status::Cancelled && reply.says("not needed"));
    assert!(reply.output.ends_with("cleaned\n"), "{}", reply.text);
}

#[tokio::test]
async fn a_cancel_stops_what_a_finished_task_left_running() {
    let lab = Lab::new();
    let task = lab.run("sleep 60 & echo done", json!({})).await;
    assert!(task.status() == Status::Completed && task.says("1 still running"), "{}", task.text);
    let reply = lab.on("cancel_task", task.id(), json!({})).await;
    assert!(reply.status() == Status::Completed && !reply.says("still running"));
}

#[tokio::test]
async fn a_deadline_fails_the_task() {
    let reply = Lab::new().run("sleep 60", json!({ "timeout_ms": 50 })).await;
    assert!(reply.status() == Status::Failed && reply.says("deadline"));
}

#[tokio::test]
async fn the_limit_refuses_and_then_admits() {
    let lab = Lab::with(|_, limits| limits.max_tasks = 1);
    let first = lab.puppet().await;
    assert!(lab.refusal("start_task", json!({ "command": "true" })).await.contains("cancel_task"));
    lab.on("cancel_task", &first.id, json!({})).await;
    assert_eq!(lab.run("true", json!({})).await.status(), Status::Completed);
}

#[tokio::test]
async fn a_list_puts_live_tasks_first_and_pages() {
    let lab = Lab::new();
    let (live, over) = (lab.puppet().await, lab.printed("").await);
    let first = lab.call("list_tasks", json!({ "limit": 1 })).await;
    assert!(first.id() == &live.id && first.body.contains("offset 1"));
    assert_eq!(lab.call("list_tasks", json!({ "offset": 1 })).await.id(), &over);
    let completed = lab.call("list_tasks", json!({ "status": "COMPLETED" })).await;
    assert_eq!(statuses(&completed.tasks), [Status::Completed]);
}

#[tokio::test]
async fn another_owners_id_is_as_unknown_as_any() {
    let lab = Lab::new();
    let (task, other) =
        (lab.puppet().await, lab.tools.child(Tasks::new(lab.registry.clone(), "x")));
    for tool in ["get_task", "read_output", "send_input", "wait_for", "cancel_task"] {
        let theirs = other.call(tool, json!({ "task_id": task.id })).await;
        let unknown = other.call(tool, json!({ "task_id": "job-222222" })).await;
        assert!(theirs.is_error());
        assert_eq!(theirs.text(), unknown.text().replace("job-222222", task.id.as_str()));
    }
}

#[tokio::test]
async fn a_retry_with_the_same_key_starts_nothing_and_no_secret_is_shown() {
    let lab = Lab::new();
    let arguments = json!({ "command": "sleep 60", "env": "KEY=s3cret", "yield_ms": 0 });
    let options = CallOptions::default().call_id("call-7").key("s3cret-key");
    for _ in 0..2 {
        let result = lab.tools.call_with("start_task", arguments.clone(), options.clone()).await;
        assert_eq!(result.reports()[0].task.call_id.as_deref(), Some("call-7"));
    }
    let list = lab.call("list_tasks", json!({})).await;
    assert_eq!(list.tasks.len(), 1);
    assert!(!lab.on("get_task", list.id(), json!({})).await.text.contains("s3cret"));
}
