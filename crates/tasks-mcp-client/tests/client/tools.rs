//! `mcp_tool` with servers that behave.

use std::time::Duration;

use rmcp::ServiceExt;
use serde_json::{Value, json};
use tasks_core::{ErrorKind, Input, Status, TaskHandle, Tasks};
use tasks_mcp_client::{McpTool, MessageRouter, Remote};
use tokio::time::{Instant, timeout};

use crate::mock::{
    Host, MockServer, Version, WAIT_TIMEOUT, elicitation, failure, remote_task, success, text,
};

fn accepted(count: u32) -> Value {
    json!({ "action": "accept", "content": { "count": count } })
}

async fn ask_mid_call(server: &mut MockServer) {
    let mut request = elicitation();
    request["id"] = "q".into();
    server.send(request).await;
}

async fn answer(host: &Host, task: &TaskHandle, line: &str) {
    let question = host.until(task, Status::InputRequired).await.question.unwrap();
    assert_eq!(question, "How many? (send count: integer; eof declines)");
    task.send(Input::line(line)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_slow_call_is_held_and_its_progress_becomes_events() {
    let mut host = Host::new();
    let (task, mut server, call) = host.call(Version::Legacy).await;
    assert_eq!(call["params"]["arguments"], json!({ "n": 1 }));
    let token = &call["params"]["_meta"]["progressToken"];
    let progress =
        json!({ "progressToken": token, "progress": 1, "total": 4, "message": "linking" });
    server.send(json!({ "method": "notifications/progress", "params": progress })).await;
    assert!(timeout(WAIT_TIMEOUT, server.next()).await.is_err(), "only pings, for ten minutes");
    server.answer(&call, text("built")).await;

    assert_eq!(success(&task).await, "built\n");
    let events = host.events(&task).await.join("\n");
    assert!(events.contains("progress: 1/4 linking"), "{events}");
    assert!(events.contains("build takes {") && events.contains("integer"), "{events}");
}

#[tokio::test(start_paused = true)]
async fn a_handle_is_polled_at_the_servers_pace() {
    let mut host = Host::new();
    let (task, mut server) = host.follow().await;
    let start = Instant::now();
    let slower = json!({ "pollIntervalMs": 20_000, "statusMessage": "halfway" });
    server.serve("tasks/get", remote_task("working", slower)).await;
    assert_eq!(start.elapsed().as_secs(), 7);
    server.serve("tasks/get", remote_task("completed", json!({ "result": text("done") }))).await;
    assert_eq!(start.elapsed().as_secs(), 27);
    assert_eq!(success(&task).await, "done\n");
    assert!(host.events(&task).await.contains(&"progress: halfway".into()));
}

#[tokio::test(start_paused = true)]
async fn a_tasks_question_is_asked_and_answered_once() {
    let mut host = Host::new();
    let (task, mut server) = host.follow().await;
    let asking = remote_task("input_required", json!({ "inputRequests": { "k": elicitation() } }));
    server.serve("tasks/get", asking.clone()).await;
    answer(&host, &task, "3").await;
    let update = server.serve("tasks/update", json!({ "resultType": "complete" })).await;
    assert_eq!(update["inputResponses"], json!({ "k": accepted(3) }));
    server.serve("tasks/get", asking).await;
    server.serve("tasks/get", remote_task("completed", json!({ "result": text("ok") }))).await;
    success(&task).await;
    assert_eq!(task.snapshot().await.unwrap().questions, 1);
}

#[tokio::test(start_paused = true)]
async fn a_question_that_the_server_drops_is_withdrawn() {
    let mut host = Host::new();
    let (task, mut server) = host.follow().await;
    let requests = json!({ "inputRequests": { "k": elicitation() } });
    server.serve("tasks/get", remote_task("input_required", requests)).await;
    host.until(&task, Status::InputRequired).await;
    server.serve("tasks/get", remote_task("working", json!({}))).await;
    host.until(&task, Status::Working).await;
    assert_eq!(task.send(Input::line("3")).await.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test(start_paused = true)]
async fn an_older_servers_question_survives_a_wrong_answer() {
    let mut host = Host::new();
    let (task, mut server, call) = host.call(Version::Legacy).await;
    ask_mid_call(&mut server).await;
    host.until(&task, Status::InputRequired).await;
    let refusal = task.send(Input::line("many")).await.unwrap_err();
    assert!(refusal.to_string().contains("count: integer"), "{refusal}");
    answer(&host, &task, "5").await;
    assert_eq!(server.next().await.unwrap()["result"], accepted(5));
    server.answer(&call, text("ok")).await;
    success(&task).await;
}

#[tokio::test(start_paused = true)]
async fn a_call_that_needs_input_is_made_again_with_it() {
    let mut host = Host::new();
    let (task, mut server, call) = host.call(Version::Modern).await;
    let more = json!({ "resultType": "input_required", "requestState": "s",
        "inputRequests": { "k": elicitation() } });
    server.answer(&call, more).await;
    answer(&host, &task, "2").await;
    let again = server.serve("tools/call", text("ok")).await;
    assert_eq!((&again["requestState"], &again["arguments"]), (&json!("s"), &json!({ "n": 1 })));
    assert_eq!(again["inputResponses"], json!({ "k": accepted(2) }));
    success(&task).await;
}

#[tokio::test(start_paused = true)]
async fn a_cancel_reaches_a_held_call() {
    let mut host = Host::new();
    let (task, mut server, call) = host.call(Version::Legacy).await;
    assert_eq!(task.cancel().await.unwrap().status, Status::Cancelled);
    assert_eq!(server.expect("notifications/cancelled").await["params"]["requestId"], call["id"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_reaches_a_task_whose_handle_is_still_on_its_way() {
    let mut host = Host::new();
    let (task, mut server, call) = host.call(Version::Modern).await;
    let serving = async {
        host.until(&task, Status::Stopping).await;
        server.answer(&call, remote_task("working", json!({ "resultType": "task" }))).await;
        server.serve("tasks/cancel", json!({ "resultType": "complete" })).await
    };
    let (cancelled, params) = tokio::join!(task.cancel(), serving);
    assert_eq!((cancelled.unwrap().status, &params["taskId"]), (Status::Cancelled, &json!("h")));
}

#[tokio::test(start_paused = true)]
async fn an_error_shows_the_schema_or_the_tools() {
    let mut host = Host::new();
    let (task, mut server, call) = host.call(Version::Legacy).await;
    server.answer(&call, json!({ "isError": true, "content": text("bad n")["content"] })).await;
    assert_eq!(failure(&task).await, "the tool reported an error");
    assert!(task.output().await.unwrap().starts_with("bad n\nbuild takes {"));

    let task = host.tasks.start(McpTool::new("far", "?")).await.unwrap();
    let call = server.expect("tools/call").await;
    server.refuse(&call, -32602, "no such tool").await;
    assert_eq!(failure(&task).await, "server far answered with error -32602: no such tool");
    assert_eq!(task.output().await.unwrap(), "The server's tools:\nbuild(n) Builds it\n");
}

#[tokio::test(start_paused = true)]
async fn bad_arguments_open_no_connection() {
    let host = Host::new();
    for (call, expected) in [
        (McpTool::new("near", "build"), "unknown server \"near\"; use one of: far"),
        (McpTool::new("far", ""), "tool is missing"),
        (McpTool::new("far", "build").arguments(json!([1])), "arguments must be a JSON object"),
    ] {
        let error = host.tasks.start(call).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(!host.has_opened_another());
}

#[tokio::test(start_paused = true)]
async fn each_owner_has_one_connection_until_it_idles() {
    let mut host = Host::new();
    let (task, mut server, call) = host.call(Version::Legacy).await;
    server.answer(&call, text("1")).await;
    success(&task).await;
    let again = host.start().await;
    server.serve("tools/call", text("2")).await;
    success(&again).await;
    assert!(!host.has_opened_another());

    let other = Tasks::new(host.registry.clone(), "other");
    other.start(McpTool::new("far", "build")).await.unwrap();
    host.accept(Version::Legacy).await.expect("tools/call").await;
    assert_eq!(timeout(Duration::from_secs(400), server.next()).await, Ok(None));
}

#[tokio::test(start_paused = true)]
async fn a_hosts_own_connection_never_puts_a_question_to_the_wrong_owner() {
    let (near, server) = tokio::io::duplex(1 << 16);
    let (mut server, router) = (MockServer::new(server, Version::Legacy), MessageRouter::new());
    let client = tokio::select! {
        client = router.clone().serve(tokio::io::split(near)) => client.unwrap(),
        message = server.next() => panic!("{message:?}"),
    };
    let host = Host::with(Remote::connected(client.peer().clone(), router));
    let task = host.start().await;
    server.expect("tools/call").await;
    ask_mid_call(&mut server).await;
    answer(&host, &task, "1").await;
    assert_eq!(server.next().await.unwrap()["result"], accepted(1));

    let other = Tasks::new(host.registry.clone(), "other");
    other.start(McpTool::new("far", "build")).await.unwrap();
    server.expect("tools/call").await;
    ask_mid_call(&mut server).await;
    assert_eq!(server.next().await.unwrap()["result"], json!({ "action": "cancel" }));
}
