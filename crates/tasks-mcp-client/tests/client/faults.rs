//! A server that dies, hangs, forgets or talks nonsense fails one task, with the cause.

use serde_json::json;

use crate::mock::{Era, Host, failure, remote_task, success, text};

#[tokio::test(start_paused = true)]
async fn a_server_that_dies_is_started_again_for_the_next_task() {
    let mut host = Host::new();
    let (task, far, _) = host.call(Era::Old).await;
    drop(far);
    assert_eq!(failure(&task).await, "server far closed the connection");

    let (task, far) = host.follow().await;
    drop(far);
    assert_eq!(failure(&task).await, "server far closed the connection");
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_at_any_point_runs_out_of_time() {
    let mut host = Host::new();
    let (in_call, _far, _) = host.call(Era::Old).await;
    assert_eq!(failure(&in_call).await, "server far did not answer within 30s");
    let (in_poll, _far) = host.follow().await;
    assert_eq!(failure(&in_poll).await, "server far did not answer within 30s");
    let in_handshake = host.start().await;
    assert_eq!(failure(&in_handshake).await, "server far did not answer within 30s");
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_task_fails_alone() {
    let mut host = Host::new();
    let (forgotten, mut far) = host.follow().await;
    let other = host.start().await;
    let call = far.expect("tools/call").await;
    let poll = far.expect("tasks/get").await;
    far.refuse(&poll, -32602, "expired").await;
    assert_eq!(failure(&forgotten).await, "server far no longer knows the task: expired");
    far.answer(&call, text("fine")).await;
    assert_eq!(success(&other).await, "fine\n");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_ends_badly_or_oddly_gives_its_cause() {
    for (status, more, expected) in [
        ("failed", json!({ "error": { "code": 1, "message": "boom" } }), "failed the task: boom"),
        ("cancelled", json!({ "statusMessage": "by Ann" }), "cancelled the task: by Ann"),
        ("completed", json!({}), "broke the protocol: tasks/get was answered with"),
        ("completed", json!({ "result": { "content": 5 } }), "broke the protocol"),
        ("sideways", json!({}), "sideways"),
    ] {
        let (task, mut far) = Host::new().follow().await;
        far.serve("tasks/get", remote_task(status, more)).await;
        let cause = failure(&task).await;
        assert!(cause.contains(expected), "{cause}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_of_the_wrong_shape_is_quoted() {
    let (task, mut far, call) = Host::new().call(Era::Old).await;
    far.answer(&call, json!({ "content": 5 })).await;
    let expected = r#"server far broke the protocol: tools/call was answered with {"content":5}"#;
    assert_eq!(failure(&task).await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_stray_line_is_forgiven_only_if_the_answer_follows() {
    let mut host = Host::new();
    let (task, mut far, call) = host.call(Era::Old).await;
    far.write("debug: hello\n").await;
    far.answer(&call, text("fine")).await;
    success(&task).await;

    let task = host.start().await;
    far.expect("tools/call").await;
    far.write("{oops\n").await;
    assert!(failure(&task).await.ends_with(r#"it wrote "{oops" in place of a message"#));
}

#[tokio::test(start_paused = true)]
async fn an_endless_line_is_cut_off() {
    let (task, mut far, _) = Host::new().call(Era::Old).await;
    far.write(&"x".repeat(9 << 20)).await;
    assert_eq!(failure(&task).await, "server far sent a message of over 8388608 bytes");
}
