//! Nothing runs without the policy's word.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tasks_core::{ErrorKind, Owner, Status, Tasks};
use tool_tasks::{ApprovalRequest, Decision, DenyAll, Tools};

use crate::lab::Lab;

#[tokio::test]
async fn a_denied_start_or_input_does_nothing() {
    let lab = Lab::new();
    let cat = lab.start("cat", json!({ "stdin": true })).await;
    let denying = Tools::new(lab.tasks.clone(), DenyAll);
    for (tool, arguments) in [
        ("start_task", json!({ "command": "true" })),
        ("send_input", json!({ "task_id": cat.id(), "text": "denied" })),
        ("send_input", json!({ "task_id": cat.id(), "signal": "KILL" })),
    ] {
        let result = denying.call(tool, arguments).await;
        assert_eq!(result.error().unwrap().kind(), ErrorKind::Denied);
    }
    let end = lab.on("send_input", cat.id(), json!({ "eof": true, "yield_ms": 60_000 })).await;
    assert_eq!((end.status(), end.output.as_str()), (Status::Completed, ""));
    assert_eq!(lab.call("list_tasks", json!({})).await.tasks.len(), 1);
}

#[tokio::test]
async fn reading_and_cancelling_need_no_approval() {
    let lab = Lab::new();
    let (task, denying) = (lab.puppet().await, Tools::new(lab.tasks.clone(), DenyAll));
    for tool in ["read_output", "get_task", "list_tasks", "cancel_task", "wait_for"] {
        assert!(!denying.call(tool, json!({ "task_id": task.id })).await.is_error());
    }
}

#[tokio::test]
async fn a_child_asks_its_parents_policy_and_hides_nothing_from_the_person() {
    let (lab, asked) = (Lab::new(), Arc::new(Mutex::new(Vec::new())));
    let log = Arc::clone(&asked);
    let parent = Tools::new(lab.tasks, move |owner: &Owner, request: &ApprovalRequest| {
        log.lock().unwrap().push(format!("{owner}: {request}"));
        if matches!(request, ApprovalRequest::Start(_)) {
            Decision::Allow
        } else {
            Decision::Deny("no typing".into())
        }
    });
    let child = parent.child(Tasks::new(lab.registry, "child"));
    let arguments = json!({ "command": "sleep 60 #\r\u{202e}", "yield_ms": 0 });
    assert!(!child.call("start_task", arguments).await.is_error());
    let arguments =
        json!({ "id": "bash-000001", "text": "y\x1b[K", "keys": "^D", "signal": "int" });
    assert!(child.call("send_input", arguments).await.text().contains("not approved: no typing"));

    let asked = asked.lock().unwrap();
    assert_eq!(asked[0], r#"child: start a bash task: {"command":"sleep 60 #\r\u{202e}"}"#);
    assert!(asked[1].ends_with(r#": "y\u{1b}[K", Enter, Ctrl('d'), signal INT"#), "{}", asked[1]);
}
