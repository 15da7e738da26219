//! `mcp_resource`, by each way of hearing about a change.

use std::time::Duration;

use serde_json::{Value, json};
use tasks_core::{Cause, Claim, TaskHandle};
use tasks_mcp_client::McpResource;
use tokio::time::sleep;

use crate::mock::{Host, MockServer, Version, failure};

const URI: &str = "file:///report";

async fn watch(host: &mut Host, version: Version) -> (TaskHandle, MockServer) {
    let task = host.tasks.start(McpResource::new("far", URI)).await.unwrap();
    (task, host.accept(version).await)
}

async fn serve_read(server: &mut MockServer, text: &str) {
    server.serve("resources/read", json!({ "contents": [{ "uri": URI, "text": text }] })).await;
    sleep(Duration::from_secs(1)).await;
}

fn updated(meta: Value) -> Value {
    json!({ "method": "notifications/resources/updated", "params": { "uri": URI, "_meta": meta } })
}

async fn assert_one_notice_of(changes: u64, host: &Host) {
    let claimed = host.tasks.claim(Claim::default()).await.unwrap();
    let causes: Vec<_> = claimed.notices().iter().map(|notice| notice.cause.clone()).collect();
    assert_eq!(causes, [Cause::tick(format!("{URI} changed"), changes)]);
}

#[tokio::test(start_paused = true)]
async fn unread_changes_merge_and_a_cancel_unsubscribes() {
    let mut host = Host::new();
    let (task, mut server) = watch(&mut host, Version::Legacy).await;
    server.serve("resources/subscribe", json!({})).await;
    serve_read(&mut server, "one").await;
    for version in ["two", "three"] {
        server.send(updated(json!({}))).await;
        serve_read(&mut server, version).await;
    }
    assert_one_notice_of(2, &host).await;
    assert_eq!(task.output().await.unwrap(), "one\ntwo\nthree\n");
    let (_, params) = tokio::join!(task.cancel(), server.serve("resources/unsubscribe", json!({})));
    assert_eq!(params["uri"], URI);
}

#[tokio::test(start_paused = true)]
async fn a_newer_server_is_listened_to_until_it_dies() {
    let mut host = Host::new();
    let (task, mut server) = watch(&mut host, Version::Modern).await;
    let listen = server.expect("subscriptions/listen").await;
    let meta = json!({ "io.modelcontextprotocol/subscriptionId": listen["id"] });
    let params = json!({ "_meta": meta, "notifications": listen["params"]["notifications"] });
    server
        .send(json!({ "method": "notifications/subscriptions/acknowledged", "params": params }))
        .await;
    serve_read(&mut server, "one").await;
    server.send(updated(meta)).await;
    serve_read(&mut server, "two").await;
    assert_one_notice_of(1, &host).await;
    drop(server);
    assert_eq!(failure(&task).await, "server far closed the connection");
}

#[tokio::test(start_paused = true)]
async fn without_subscriptions_the_resource_is_compared_until_it_is_gone() {
    let mut host = Host::new();
    let (task, mut server) = watch(&mut host, Version::Legacy).await;
    server.subscribes = false;
    for version in ["one", "one", "two", "two"] {
        serve_read(&mut server, version).await;
    }
    assert_one_notice_of(1, &host).await;
    let read = server.expect("resources/read").await;
    server.refuse(&read, -32002, "not found").await;
    assert_eq!(failure(&task).await, "server far answered with error -32002: not found");
}
