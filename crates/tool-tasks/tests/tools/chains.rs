//! Tasks that wait for other tasks.

use serde_json::json;
use tasks_core::Status;

use crate::lab::Lab;

#[tokio::test]
async fn a_step_returns_at_once_and_runs_after_its_predecessors() {
    let lab = Lab::new();
    let (first, second) = (lab.puppet().await, lab.puppet().await);
    let last = lab.run("echo ran", json!({ "after": [first.id, second.id] })).await;
    assert_eq!(last.status(), Status::Pending);
    first.exit(0).await;
    assert_eq!(lab.on("get_task", last.id(), json!({})).await.status(), Status::Pending);
    second.exit(0).await;
    assert_eq!(lab.on("wait_for", last.id(), json!({})).await.output, "ran\n");
}

#[tokio::test]
async fn a_step_with_nothing_left_to_wait_for_costs_one_call() {
    let lab = Lab::new();
    let done = lab.printed("").await;
    assert_eq!(lab.run("echo ran", json!({ "after": done })).await.output, "ran\n");
}

#[tokio::test]
async fn a_failed_predecessor_cancels_the_chain() {
    let lab = Lab::new();
    let first = lab.puppet().await;
    let second = lab.start("touch ran", json!({ "after": first.id })).await;
    let third = lab.start("touch ran", json!({ "after": second.id() })).await;
    first.exit(1).await;
    let reply = lab.on("wait_for", third.id(), json!({})).await;
    assert!(reply.status() == Status::Cancelled && reply.says(second.id().as_str()));
    assert!(!lab.has("ran"));
}

#[tokio::test]
async fn an_unknown_predecessor_is_refused() {
    let arguments = json!({ "command": "true", "after": ["bash-222222"] });
    assert!(Lab::new().refusal("start_task", arguments).await.contains("bash-222222"));
}
