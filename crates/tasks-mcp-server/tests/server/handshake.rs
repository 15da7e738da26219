//! Versions, the tool list, and whose a call is.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tasks_mcp_server::{OwnerSource, Server};

use crate::client::{Client, registry};

#[tokio::test(start_paused = true)]
async fn every_version_with_a_handshake_is_spoken() {
    for (asked, agreed) in [
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("2099-01-01", "2025-11-25"),
    ] {
        let mut client = Client::new();
        client.meta = json!({});
        let info = json!({ "name": "test", "version": "1" });
        let hello = json!({ "protocolVersion": asked, "capabilities": {}, "clientInfo": info });
        let hello = &client.request("initialize", hello).await["result"];
        assert_eq!(hello["protocolVersion"], agreed);
        assert!(hello["instructions"].as_str().unwrap().contains("wait_for"));

        let result = client.result("start_task", json!({ "steps": "say hi" })).await;
        let keys: Vec<_> = result.as_object().unwrap().keys().collect();
        assert_eq!(keys, ["content", "isError"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_newest_version_needs_no_handshake() {
    let mut client = Client::new();
    let found = &client.request("server/discover", json!({})).await["result"];
    assert!(found["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28")));
    assert_eq!(
        found["capabilities"]["extensions"],
        json!({ "io.modelcontextprotocol/tasks": {}, "tasks-mcp/host": { "versions": [1] } })
    );

    let listed = client.request("tools/list", json!({})).await;
    let tools = listed["result"]["tools"].as_array().unwrap();
    let read_only = tools.iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true);
    let read_only: Vec<_> = read_only.map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(read_only, ["read_output", "wait_for", "get_task", "list_tasks"]);
    assert_eq!(tools.len(), 7);
}

#[tokio::test(start_paused = true)]
async fn each_conversation_has_its_own_tasks() {
    let served = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&served);
    let server = Server::new(registry())
        .on_owner(move |owner, origin| log.lock().unwrap().push((owner.clone(), origin)));
    let generated = server.default_owner().clone();
    let mut client = Client::of(server);
    client.meta["threadId"] = "first".into();
    let id = client.start("sleep 100").await;
    for (thread, is_error) in
        [(json!("second"), true), (json!(null), true), (json!("first"), false)]
    {
        client.meta["threadId"] = thread;
        assert_eq!(client.result("get_task", json!({ "task_id": id })).await["isError"], is_error);
    }
    let named = |name: &str| (name.into(), OwnerSource::Conversation);
    assert_eq!(
        *served.lock().unwrap(),
        [named("first"), named("second"), (generated, OwnerSource::Process)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_given_owner_overrides_the_conversation() {
    let mut client = Client::of(Server::new(registry()).owner("me"));
    client.meta["threadId"] = "first".into();
    let id = client.start("sleep 100").await;
    client.meta["threadId"] = "second".into();
    assert_eq!(client.result("get_task", json!({ "task_id": id })).await["isError"], false);
}
