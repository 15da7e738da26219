//! A server that dies, hangs, forgets or breaks the protocol fails one task, with the cause.

use serde_json::json;

use crate::mock::{Host, Version, failure, remote_task, success, text};

#[tokio::test(start_paused = true)]
async fn a_server_that_dies_is_started_again_for_the_next_task() {
    let mut host = Host::new();
    let (task, server, _) = host.call(Version::Legacy).await;
    drop(server);
    assert_eq!(failure(&task).await, "server far closed the connection");

    let (task, server) = host.follow().await;
    drop(server);
    assert_eq!(failure(&task).await, "server far closed the connection");
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_at_any_point_runs_out_of_time() {
    let mut host = Host::new();
    let (in_call, _server, _) = host.call(Version::Legacy).await;
    assert_eq!(failure(&in_call).await, "server far did not answer within 30s");
    let (in_poll, _server) = host.follow().await;
    assert_eq!(failure(&in_poll).await, "server far did not answer within 30s");
    let in_handshake = host.start().await;
    assert_eq!(failure(&in_handshake).await, "server far did not answer within 30s");
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_task_fails_alone() {
    let mut host = Host::new();
    let (forgotten, mut server) = host.follow().await;
    let other = host.start().await;
    let call = server.expect("tools/call").await;
    let poll = server.expect("tasks/get").await;
    server.refuse(&poll, -32602, "expired").await;
    assert_eq!(failure(&forgotten).await, "server far no longer knows the task: expired");
    server.answer(&call, text("fine")).await;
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
        let (task, mut server) = Host::new().follow().await;
        server.serve("tasks/get", remote_task(status, more)).await;
        let cause = failure(&task).await;
        assert!(cause.contains(expected), "{cause}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_of_the_wrong_shape_is_quoted() {
    let (task, mut server, call) = Host::new().call(Version::Legacy).await;
    server.answer(&call, json!({ "content": 5 })).await;
    let expected = r#"server far broke the protocol: tools/call was answered with {"content":5}"#;
    assert_eq!(failure(&task).await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_stray_line_is_forgiven_only_if_the_answer_follows() {
    let mut host = Host::new();
    let (task, mut server, call) = host.call(Version::Legacy).await;
    server.write("debug: hello\n").await;
    server.answer(&call, text("fine")).await;
    success(&task).await;

    let task = host.start().await;
    server.expect("tools/call").await;
    server.write("{oops\n").await;
    assert!(failure(&task).await.ends_with(r#"it wrote "{oops" in place of a message"#));
}

#[tokio::test(start_paused = true)]
async fn an_endless_line_is_cut_off() {
    let (task, mut server, _) = Host::new().call(Version::Legacy).await;
    server.write(&"x".repeat(9 << 20)).await;
    assert_eq!(failure(&task).await, "server far sent a message of over 8388608 bytes");
}

#[tokio::test(start_paused = true)]
async fn an_answer_with_too_many_values_fails_only_its_own_call() {
    let mut host = Host::new();
    let (task, mut server, call) = host.call(Version::Legacy).await;
    let many = json!({ "rows": vec![0; 30_000] });
    server.answer(&call, json!({ "content": [], "unknown": many })).await;
    let cause = failure(&task).await;
    assert!(cause.ends_with("of over 20000 JSON values, so the result is unknown"), "{cause}");

    let task = host.start().await;
    server.serve("tools/call", json!({ "content": [], "structuredContent": many })).await;
    assert_eq!(success(&task).await, format!("{many}\n"));
}

#[tokio::test(start_paused = true)]
async fn a_result_with_very_many_blocks_and_much_metadata_arrives_whole() {
    let (task, mut server, call) = Host::new().call(Version::Legacy).await;
    let rows: Vec<_> = (0..10_000).map(|row| format!("row {row}")).collect();
    let blocks: Vec<_> = rows.iter().map(|row| json!({ "type": "text", "text": row })).collect();
    let many = json!({ "rows": vec![0; 30_000] });
    let result = json!({ "_meta": many, "content": blocks, "structuredContent": many });
    server.answer(&call, result).await;
    assert_eq!(success(&task).await, rows.join("\n") + "\n");
}

#[tokio::test(start_paused = true)]
async fn a_notification_with_too_many_values_is_passed_over() {
    let (task, mut server, call) = Host::new().call(Version::Legacy).await;
    let params = json!({ "level": "debug", "data": vec![0; 30_000] });
    server.send(json!({ "method": "notifications/message", "params": params })).await;
    server.answer(&call, text("done")).await;
    assert_eq!(success(&task).await, "done\n");
}

#[tokio::test(start_paused = true)]
async fn a_quoted_answer_leaves_out_the_handle() {
    let (task, mut server) = Host::new().follow().await;
    server.serve("tasks/get", json!({ "taskId": "s3cret", "status": "odd" })).await;
    assert!(failure(&task).await.ends_with(r#"answered with {"status":"odd"}"#));
}

#[tokio::test(start_paused = true)]
async fn a_form_of_megabytes_is_not_read() {
    let (task, mut server, _) = Host::new().call(Version::Legacy).await;
    let params = json!({ "message": "x".repeat(2 << 20) });
    server.send(json!({ "id": "q", "method": "elicitation/create", "params": params })).await;
    assert_eq!(failure(&task).await, "server far sent a message of over 1048576 bytes");
}
