//! What `send_input` sends, and when it returns.

use serde_json::json;
use tasks_core::Status;

use crate::lab::{Lab, merged};

#[tokio::test]
async fn enter_follows_text_unless_it_is_there_or_unwanted() {
    let lab = Lab::new();
    let task = lab.start("tr '\\n\\t' '|>'", json!({ "stdin": true })).await;
    for arguments in [
        json!({ "text": "a" }),
        json!({ "chars": "b\n", "enter": true }),
        json!({ "input": "c", "enter": "false" }),
        json!({ "text": "" }),
        json!({ "enter": true }),
        json!({ "text": 42, "keys": ["Tab", "ENTER"] }),
    ] {
        let arguments = merged(arguments, json!({ "yield_ms": 0 }));
        drop(lab.tools.call("send_input", merged(arguments, json!({ "id": task.id() }))).await);
    }
    let arguments = json!({ "eof": true, "wait_for": "never", "yield_ms": 60_000 });
    assert_eq!(lab.on("send_input", task.id(), arguments).await.output, "a|b|c|42|>|\n");
}

#[tokio::test]
async fn an_answer_returns_at_the_next_question() {
    let lab = Lab::new();
    let command = "read -p 'Name? ' a; read -p \"Age of $a? \" b";
    let task = lab.run(command, json!({ "pty": true })).await;
    assert!(task.status() == Status::InputRequired && task.says("Name?"), "{}", task.text);
    let reply = lab.on("send_input", task.id(), json!({ "text": "x", "yield_ms": 60_000 })).await;
    assert!(reply.status() == Status::InputRequired && reply.says("Age of x?"), "{}", reply.text);
    assert_eq!(lab.notices().await, []);
}

#[tokio::test]
async fn a_resize_shows_on_the_screen() {
    let lab = Lab::new();
    let task = lab.run("read; clear; stty size; read", json!({ "pty": true })).await;
    let arguments = json!({ "rows": 9, "enter": true, "wait_for": "9 120", "yield_ms": 60_000 });
    assert!(lab.on("send_input", task.id(), arguments).await.says("matched"));
    let screen = lab.on("read_output", task.id(), json!({ "screen": true })).await;
    assert!(screen.output.ends_with("9 120\n"), "{}", screen.text);
}

#[tokio::test]
async fn signals_pause_resume_and_end_a_task() {
    let lab = Lab::new();
    let task = lab.run("echo up; exec sleep 60", json!({ "wait_for": "up" })).await;
    for (signal, status) in [("stop", Status::Paused), ("SIGCONT", Status::Working)] {
        let arguments = json!({ "signal": signal, "yield_ms": 0 });
        assert_eq!(lab.on("send_input", task.id(), arguments).await.status(), status);
    }
    let reply =
        lab.on("send_input", task.id(), json!({ "signal": "HUP", "yield_ms": 60_000 })).await;
    assert!(reply.says("signal HUP"), "{}", reply.text);
}

#[tokio::test]
async fn a_bad_key_or_signal_lists_the_good_ones_and_sends_nothing() {
    let lab = Lab::new();
    let task = lab.start("cat", json!({ "stdin": true })).await;
    let base = json!({ "task_id": task.id(), "text": "early" });
    for (fault, words) in [(json!({ "keys": "hyper" }), "tab"), (json!({ "signal": "X" }), "TERM")]
    {
        assert!(lab.refusal("send_input", merged(base.clone(), fault)).await.contains(words));
    }
    let end = lab.on("send_input", task.id(), json!({ "eof": true, "yield_ms": 60_000 })).await;
    assert_eq!(end.output, "");
}

#[tokio::test]
async fn input_to_a_finished_task_is_an_error_that_tells_its_outcome_once() {
    let lab = Lab::new();
    let id = lab.puppet().await.exit(4).await;
    let reply = lab.reply("send_input", json!({ "task_id": id, "text": "y" })).await;
    assert!(reply.is_error && reply.says("exit code 4") && reply.notices.is_empty());
    assert_eq!(lab.notices().await, []);
}
