//! What a call uses up, and when.

use std::time::Duration;

use serde_json::json;
use tasks_mcp_server::Server;
use tokio::{
    io::AsyncWriteExt,
    time::{Instant, timeout},
};

use crate::client::{Client, registry, sleep_secs, text};

#[tokio::test(start_paused = true)]
async fn an_abandoned_wait_uses_up_nothing() {
    let mut client = Client::new();
    let id = client.start("sleep 5; say result").await;
    let wait = client.begin("wait_for", json!({ "task_ids": [id] })).await;
    sleep_secs(1).await;
    client.cancel(wait).await;
    sleep_secs(10).await;
    assert_eq!(client.notices().await.len(), 1);
    assert!(client.call("read_output", json!({ "task_id": id })).await.contains("result"));
}

#[tokio::test(start_paused = true)]
async fn cancelling_an_answered_call_changes_nothing() {
    let mut client = Client::new();
    let call = client.begin("start_task", json!({ "steps": "say once; sleep 100" })).await;
    let response = client.read().await;
    let (id, rest) = text(&response["result"]).split_once(' ').unwrap();
    assert!(rest.contains("once"));
    client.cancel(call).await;
    let again = client.call("read_output", json!({ "task_id": id })).await;
    assert!(again.contains("working") && !again.contains("once"), "{again}");
}

#[tokio::test(start_paused = true)]
async fn a_response_that_is_never_read_is_not_committed() {
    let registry = registry();
    let mut first = Client::of(Server::new(registry.clone()).owner("me"));
    let id = first.start(&format!("sleep 5; say {}", "x".repeat(6000))).await;
    first.begin("wait_for", json!({ "task_ids": [id] })).await;
    sleep_secs(10).await;
    drop(first.stream);
    first.served.await.unwrap().unwrap();

    let mut second = Client::of(Server::new(registry).owner("me"));
    assert_eq!(second.notices().await.len(), 1);
    assert!(second.call("read_output", json!({ "task_id": id })).await.len() > 6000);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_reading_is_held_back_and_loses_no_answer() {
    let mut client = Client::new();
    let id = client.start("sleep 5; say done").await;
    let mut sent = 0;
    let flood = async {
        while sent < 100_000 {
            client.send("tools/list", json!({})).await;
            sent += 1;
        }
    };
    timeout(Duration::from_secs(60), flood).await.unwrap_err();
    assert!(sent < 500, "{sent} requests were taken");
    for _ in 0..sent {
        assert!(client.read().await["result"]["tools"].is_array());
    }
    // The flood ended in the middle of a line.
    client.write("x").await;
    client.read().await;
    assert!(client.call("read_output", json!({ "task_id": id })).await.contains("done"));
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_large_reads_is_not_let_in_whole() {
    let mut client = Client::new();
    let id = client.start(&format!("say {}", "x".repeat(60_000))).await;
    let mut sent = 0;
    let flood = async {
        loop {
            let read = json!({ "task_id": id, "cursor": 0, "max_bytes": 65_536 });
            client.begin("read_output", read).await;
            sent += 1;
        }
    };
    timeout(Duration::from_secs(60), flood).await.unwrap_err();
    assert!(sent < 200, "{sent} requests were taken");
}

#[tokio::test(start_paused = true)]
async fn a_long_wait_sends_progress_and_ends_before_hosts_give_up() {
    let mut client = Client::new();
    let id = client.start("sleep 1000").await;
    client.meta["progressToken"] = "p".into();
    let start = Instant::now();
    client.begin("wait_for", json!({ "task_ids": [id], "timeout_ms": 600_000 })).await;
    let mut progress = Vec::new();
    let response = loop {
        match client.read().await {
            response if response.get("id").is_some() => break response,
            message => progress.push(message["params"]["progress"].as_f64().unwrap()),
        }
    };
    assert!(text(&response["result"]).contains("timed out"));
    assert_eq!(start.elapsed().as_secs(), 55);
    assert!(progress.len() >= 10 && progress.is_sorted_by(|a, b| a < b), "{progress:?}");
}

#[tokio::test(start_paused = true)]
async fn the_end_of_input_answers_quick_calls_and_abandons_waits() {
    let mut client = Client::new();
    let id = client.start("sleep 1000").await;
    client.begin("wait_for", json!({ "task_ids": [id] })).await;
    let quick = client.begin("list_tasks", json!({})).await;
    let start = Instant::now();
    client.stream.shutdown().await.unwrap();
    assert_eq!(client.read().await["id"], quick);
    client.served.await.unwrap().unwrap();
    assert!(start.elapsed() < Duration::from_secs(1));
}
