//! `start_task` with `restart`.

use std::sync::mpsc;

use serde_json::json;
use tasks_core::{Owner, Status};
use tool_tasks::{ApprovalRequest, Decision, Tools};

use crate::lab::Lab;

#[tokio::test]
async fn what_is_given_anew_replaces_the_old_tasks_own() {
    let lab = Lab::new();
    let command = "[ -t 0 ] && echo tty; echo one $A; echo two; exec sleep 60";
    let first = json!({ "label": "api", "env": ["A=kept"], "pty": true, "wait_for": "one" });
    let old = lab.run(command, first).await;
    let again = json!({ "restart": "api", "pty": false, "wait_for": "two", "cwd": "", "timeout_ms": 0, "yield_ms": 60_000 });
    let new = lab.call("start_task", again).await;
    assert!(new.says(r#"matched "two""#) && !new.says(r#""one""#), "{}", new.text);
    assert!(new.says(&format!("restart of {}", old.id())) && !new.says("twin"), "{}", new.text);
    assert_eq!(new.output, "one kept\ntwo\n");
    assert_eq!((new.notices, lab.notices().await), (vec![], vec![]));
}

#[tokio::test]
async fn the_policy_judges_the_whole_command_and_a_refusal_stops_nothing() {
    let lab = Lab::new();
    let old = lab.start("exec sleep 60", json!({ "env": ["A=b"] })).await;
    let (sender, requests) = mpsc::channel();
    let deny = move |_: &Owner, request: &ApprovalRequest| {
        sender.send(request.to_string()).unwrap();
        Decision::Deny("not now".into())
    };
    let strict = Tools::new(lab.tasks.clone(), deny);
    assert!(strict.call("start_task", json!({ "restart": old.id() })).await.is_error());
    let request = requests.try_recv().unwrap();
    assert!(
        ["exec sleep 60", "A=b", old.id().as_str()].iter().all(|it| request.contains(it)),
        "{request}"
    );

    let other = lab.start("sleep 60", json!({})).await;
    for fault in [
        json!({ "cwd": "missing" }),
        json!({ "cwd": "missing", "after": other.id() }),
        json!({ "kind": "timer" }),
        json!({ "delay_ms": 5 }),
        json!({ "after": "nobody" }),
    ] {
        lab.refusal("start_task", crate::lab::merged(json!({ "restart": old.id() }), fault)).await;
    }
    assert_eq!(lab.on("get_task", old.id(), json!({})).await.status(), Status::Working);
}

#[tokio::test]
async fn a_task_that_never_ran_keeps_its_predecessors() {
    let lab = Lab::new();
    let tests = lab.run("false", json!({})).await;
    let deploy = lab.start("touch deployed", json!({ "after": tests.id() })).await;
    lab.ended(deploy.id()).await;
    let refusal = lab.refusal("start_task", json!({ "restart": deploy.id() })).await;
    assert!(refusal.contains("ended as failed") && !lab.has("deployed"), "{refusal}");
}

#[tokio::test]
async fn adopted_work_cannot_be_restarted() {
    let lab = Lab::new();
    let work = lab.puppet().await;
    assert!(
        lab.refusal("start_task", json!({ "restart": work.id }))
            .await
            .contains("cannot be restarted")
    );
}

#[tokio::test]
async fn those_that_wait_for_a_task_go_on_to_wait_for_its_restart() {
    let lab = Lab::new();
    lab.start("exec sleep 60", json!({ "label": "api", "wait_for": "up" })).await;
    let web = lab.start("true", json!({ "label": "web", "after": "api:ready" })).await;
    let cycle = lab.refusal("start_task", json!({ "restart": "api", "after": "web" })).await;
    assert!(cycle.contains("successors"), "{cycle}");
    lab.call("start_task", json!({ "restart": "api", "command": "echo up; exec sleep 60" })).await;
    assert_eq!(lab.on("wait_for", web.id(), json!({})).await.status(), Status::Completed);

    lab.call("cancel_task", json!({ "task_id": "api" })).await;
    assert!(
        lab.start("true", json!({ "after": "api:ready" }))
            .await
            .says("has since ended as cancelled")
    );
}

#[tokio::test]
async fn a_stranded_successor_is_restarted_in_one_call_after_its_predecessor() {
    let lab = Lab::new();
    lab.run(
        "[ -e fixed ] && echo up && exec sleep 60",
        json!({ "label": "api", "wait_for": "up" }),
    )
    .await;
    let web = lab.start("true", json!({ "label": "web", "after": "api:ready" })).await;
    lab.ended(web.id()).await;
    lab.touch("fixed");
    for label in ["api", "web"] {
        lab.call("start_task", json!({ "restart": label })).await;
    }
    assert_eq!(
        lab.call("wait_for", json!({ "task_ids": "web" })).await.status(),
        Status::Completed
    );
}

#[tokio::test]
async fn no_restart_runs_beside_another_or_leaves_a_successor_nothing_to_wait_for() {
    let lab = Lab::new();
    let first = lab.start("sleep 60", json!({ "wait_for_listen": true })).await;
    let again = json!({ "restart": first.id(), "yield_ms": 0 });
    let second = lab.call("start_task", again.clone()).await;
    lab.on("cancel_task", second.id(), json!({})).await;
    let third = lab.call("start_task", again).await;
    assert!(
        lab.refusal("start_task", json!({ "restart": second.id() }))
            .await
            .contains("which is live")
    );

    lab.start("true", json!({ "after": format!("{}:ready", third.id()) })).await;
    let unwatched = json!({ "restart": third.id(), "wait_for_listen": false });
    assert!(lab.refusal("start_task", unwatched).await.contains("needs a pattern or a port"));
}
