//! Labels in place of ids, and cancelling several tasks.

use serde_json::json;
use tasks_core::{Owner, Status, async_trait};
use tool_tasks::{Approval, ApprovalRequest, Decision, Tools};

use crate::lab::{Lab, MOMENT, merged, statuses};

#[tokio::test]
async fn a_label_names_the_live_task_or_else_the_latest() {
    let lab = Lab::new();
    for label in ["dev server", "web-server", "bash-script", "a.b,c", "unit-runner web-server"] {
        let named =
            async || lab.call("wait_for", json!({ "task_ids": [label], "timeout_ms": 1 })).await;
        let live = lab.start("sleep 60", json!({ "label": label })).await;
        let latest = lab.run("true", json!({ "label": label })).await;
        assert_eq!(named().await.id(), live.id());
        assert_eq!(
            lab.call("cancel_task", json!({ "task_id": label.to_uppercase() })).await.id(),
            live.id()
        );
        assert_eq!(named().await.id(), latest.id());
    }
}

#[tokio::test]
async fn an_id_comes_before_a_label_and_several_live_tasks_are_listed() {
    let lab = Lab::new();
    let first = lab.start("sleep 60", json!({ "label": "api" })).await;
    let second = lab.start("sleep 60", json!({ "label": "api" })).await;
    lab.start("sleep 60", json!({ "label": first.id() })).await;
    assert_eq!(lab.on("get_task", first.id(), json!({})).await.id(), first.id());
    let refusal = lab.refusal("cancel_task", json!({ "task_id": "api" })).await;
    assert!([&first, &second].iter().all(|it| refusal.contains(it.id().as_str())), "{refusal}");
}

#[tokio::test]
async fn several_tasks_are_cancelled_unless_one_is_unknown() {
    let lab = Lab::new();
    let api = lab.start("sleep 60", json!({ "label": "api" })).await;
    let web = lab.start("sleep 60", json!({})).await;
    lab.refusal("cancel_task", json!({ "task_ids": ["api", "bash-zzzzzz"] })).await;
    assert_eq!(lab.on("get_task", api.id(), json!({})).await.status(), Status::Working);
    let reply = lab.call("cancel_task", json!({ "task_ids": format!("api, {}", web.id()) })).await;
    assert_eq!(statuses(&reply.tasks), [Status::Cancelled; 2]);
    assert_eq!(lab.notices().await, []);
}

#[tokio::test]
async fn an_old_success_with_a_daemon_does_not_hide_a_new_failure() {
    let lab = Lab::new();
    lab.run("sleep 60 &", json!({ "label": "test" })).await;
    lab.run("false", json!({ "label": "test" })).await;
    assert_eq!(lab.call("get_task", json!({ "task_id": "test" })).await.status(), Status::Failed);
}

/// Allows everything, but a start with a label only after a moment.
struct SlowForLabels;

#[async_trait]
impl Approval for SlowForLabels {
    async fn approve(&self, _: &Owner, request: &ApprovalRequest) -> Decision {
        if matches!(request, ApprovalRequest::Start(spec) if spec.label.is_some()) {
            tokio::time::sleep(MOMENT).await;
        }
        Decision::Allow
    }
}

#[tokio::test]
async fn a_label_means_the_task_that_an_earlier_call_is_still_starting() {
    for build in [json!({ "label": "build" }), json!({ "restart": "build" })] {
        let lab = Lab::new();
        lab.run("true", json!({ "label": "build" })).await;
        let tools = Tools::new(lab.tasks.clone(), SlowForLabels);
        let (build, deploy) = tokio::join!(
            biased;
            tools.call("start_task", merged(build, json!({ "command": "sleep 60", "yield_ms": 0 }))),
            tools.call("start_task", json!({ "command": "true", "after": "build" }))
        );
        let expected = format!("waits for {}", build.reports()[0].task.id);
        assert_eq!(deploy.reports()[0].task.detail, Some(expected));
    }
}
