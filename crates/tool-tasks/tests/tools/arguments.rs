//! Arguments as models really send them.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use tasks_core::{Kind, Notify, Owner, Status, TaskSpec, Watch};
use tool_tasks::{ApprovalRequest, Decision, Tools};

use crate::lab::{Lab, merged};

/// What `start_task` would start.
async fn spec(arguments: Value) -> TaskSpec {
    let seen = Arc::new(Mutex::new(None));
    let slot = Arc::clone(&seen);
    let lab = Lab::new();
    // For `after` to name.
    lab.printed("").await;
    let tools = Tools::new(lab.tasks, move |_: &Owner, request: &ApprovalRequest| {
        *slot.lock().unwrap() = Some(request.clone());
        Decision::Deny("only looking".into())
    });
    let result = tools.call("start_task", arguments).await;
    let Some(ApprovalRequest::Start(spec)) = seen.lock().unwrap().take() else {
        panic!("{}", result.text())
    };
    spec
}

#[tokio::test]
async fn every_form_with_one_meaning_is_read() {
    let plain = json!({
        "command": "make", "cwd": "/", "env": ["A=1"], "pty": true, "timeout_ms": 5000,
        "notify": "defer", "after": ["job-000001"], "label": "build", "wait_for_port": 80,
    });
    let expected = spec(plain.clone()).await;
    assert_eq!(
        expected.args,
        json!({ "command": "make", "cwd": "/", "env": ["A=1"], "pty": true })
    );
    assert_eq!((expected.deadline, expected.notify), (Some(Duration::from_secs(5)), Notify::Defer));
    assert_eq!(expected.watches, [Watch::Port(80)]);
    for form in [
        json!({ "timeout_ms": 5000.0, "wait_for_port": " 80 " }),
        json!({ "timeout_ms": "5e3", "pty": "TRUE" }),
        json!({ "timeout_ms": 4999.2, "pty": 1 }),
        json!({ "env": "A=1", "after": " JOB-000001 " }),
        json!({ "env": { "A": 1, "B": null }, "after": "[\"job-000001\"]" }),
        json!({ "env": "{\"A\": \"1\"}", "after": ["job-000001.secret", "job-000001", ""] }),
        json!({ "env": "[\"A=1\"]", "kind": " Bash ", "notify": "DEFER" }),
        json!({ "command": "", "cmd": "make", "cwd": null, "workdir": "/" }),
        json!({ "pty": false, "tty": true, "label": [], "description": "build" }),
        json!({ "timeout_ms": 0, "timeoutMs": 5000, "cmd": "make" }),
    ] {
        assert!(spec(merged(plain.clone(), form.clone())).await == expected, "{form}");
    }
    assert!(spec(json!(plain.to_string())).await == expected);
}

#[tokio::test]
async fn fillers_mean_not_given() {
    let filled = json!({
        "command": "make", "kind": null, "label": "", "cwd": "", "env": {}, "pty": false,
        "wait_for": "", "wait_for_port": 0, "timeout_ms": "0", "notify": "", "after": [""],
        "delay_ms": 0, "at": "", "cron": null, "message": [], "detach": "null", "timeout": 0,
    });
    assert!(spec(filled).await == TaskSpec::new(Kind::BASH, json!({ "command": "make" })));
}

#[tokio::test]
async fn the_kind_follows_from_the_fields() {
    assert_eq!(spec(json!({ "delay_ms": 5, "command": "" })).await.kind, Kind::TIMER);
    assert_eq!(spec(json!({ "message": "no time given" })).await.kind, Kind::TIMER);
}

#[tokio::test]
async fn an_ignored_field_is_named_and_not_fatal() {
    let reply = Lab::new().run("true", json!({ "colour": "blue", "message": "hi" })).await;
    assert_eq!(reply.status(), Status::Completed);
    assert!(reply.body.contains("colour") && reply.body.contains("message"), "{}", reply.text);
}

#[tokio::test]
async fn a_fault_is_named_and_starts_nothing() {
    let lab = Lab::new();
    for (arguments, words) in [
        (json!({ "timeout": 120 }), "use timeout_ms"),
        (json!({ "timeout_seconds": 120 }), "use timeout_ms"),
        (json!({ "delay": 5 }), "use delay_ms"),
        (json!({ "timeout_ms": -5 }), "timeout_ms must not be negative"),
        (json!({ "yield_ms": "soon" }), "yield_ms must be a whole number"),
        (json!({ "pty": "maybe" }), "pty must be true or false"),
        (json!({ "wait_for_port": 70_000 }), "wait_for_port must be a port"),
        (json!({ "wait_for": "x".repeat(5000) }), "wait_for is over the limit"),
        (json!({ "notify": "loudly" }), "interrupt, wake, defer, never"),
        (json!({ "kind": "python" }), "bash (command)"),
        (json!({ "kind": "timer" }), "command is not a field of the kind timer"),
        (json!({ "delay_ms": 5 }), "command and delay_ms belong to different kinds"),
        (json!({ "cmd": "false" }), "command was given twice"),
        (json!({ "command": ["ls", "-l"] }), "command must be a string"),
        (json!({ "command": null, "comand": "ls" }), "comand"),
        (json!({ "command": null }), "bash (command)"),
        (json!({ "command": null, "kind": "bash" }), "command"),
        (json!({ "command": "a\0b" }), "NUL"),
        (json!({ "command": "x".repeat(500_000) }), "command"),
        (json!({ "cwd": "/no/such/folder" }), "cwd"),
        (json!({ "command": null, "at": "2001-01-01T00:00:00Z" }), "past"),
        (json!({ "command": null, "cron": "61 * * * *" }), "cron"),
    ] {
        let text = lab.refusal("start_task", merged(json!({ "command": "true" }), arguments)).await;
        assert!(text.contains(words) && text.len() < 1000, "{words}: {text}");
    }
    assert_eq!(lab.call("list_tasks", Value::Null).await.tasks, []);
}

#[tokio::test]
async fn an_unreadable_secret_is_not_repeated() {
    let arguments = json!({ "command": "true", "env": { "KEY": { "nested": "s3cret" } } });
    let text = Lab::new().refusal("start_task", arguments).await;
    assert!(text.contains("env must be") && !text.contains("s3cret"), "{text}");
}

#[tokio::test]
async fn a_malformed_call_is_explained() {
    let lab = Lab::new();
    assert!(lab.refusal("run_task", json!({})).await.contains("start_task, read_output"));
    for arguments in [json!(7), json!("{not json"), json!(["bash-000001"])] {
        assert!(lab.refusal("get_task", arguments).await.contains("JSON object"));
    }
    assert!(lab.refusal("wait_for", json!({ "pattern": "up" })).await.contains("task_ids"));
    assert!(lab.refusal("send_input", json!({ "timeout": 5 })).await.contains("yield_ms"));
    assert!(lab.refusal("list_tasks", json!({ "status": "odd" })).await.contains("working"));
}

#[tokio::test]
async fn an_id_is_taken_under_any_of_its_names() {
    let lab = Lab::new();
    let id = lab.printed("").await;
    for tool in ["get_task", "read_output", "wait_for", "cancel_task"] {
        for arguments in [json!({ "id": id }), json!({ "taskId": id }), json!({ "task_ids": [id] })]
        {
            assert_eq!(lab.call(tool, arguments).await.id(), &id);
        }
    }
}

#[tokio::test]
async fn a_bad_id_lists_the_live_tasks() {
    let lab = Lab::new();
    let (live, over) = (lab.puppet().await, lab.printed("").await);
    lab.notices().await;
    for tool in ["get_task", "read_output", "send_input", "wait_for", "cancel_task"] {
        for id in ["bash-222222", "the build"] {
            let text = lab.refusal(tool, json!({ "task_id": id })).await;
            assert!(text.contains(live.id.as_str()) && !text.contains(over.as_str()), "{text}");
        }
    }
    assert!(lab.refusal("get_task", json!({})).await.contains("task_id is missing"));
}

#[tokio::test]
async fn a_clamped_value_is_stated() {
    let lab = Lab::with(|settings, _| settings.max_wait = Duration::from_secs(55));
    let id = lab.printed("abc\n").await;
    for (tool, arguments, note) in [
        ("wait_for", json!({ "timeout_ms": 1e30 }), "timeout_ms was clamped to 55000"),
        ("read_output", json!({ "max_bytes": 1 << 20 }), "max_bytes was clamped to 65536"),
        ("read_output", json!({ "cursor": u64::MAX }), "cursor was clamped to 4"),
        ("list_tasks", json!({ "limit": 5000 }), "limit was clamped to 200"),
    ] {
        let reply = lab.on(tool, &id, arguments).await;
        assert!(reply.body.contains(note), "{}", reply.text);
    }
    assert!(lab.run("true", json!({})).await.body.contains("yield_ms was clamped to 55000"));
}
