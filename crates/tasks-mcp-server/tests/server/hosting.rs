//! The protocol for hosts.

use std::time::Duration;

use serde_json::{Value, json};
use tasks_mcp_server::Server;
use tokio::time::Instant;
use tool_tasks::DenyAll;

use crate::client::{Client, registry, sleep_secs};

fn host_of(server: Server) -> Client {
    let mut client = Client::of(server);
    client.declare(json!({ "version": 1, "wakes": true }));
    client
}

fn host() -> Client {
    host_of(Server::new(registry()))
}

fn of_a(mut params: Value) -> Value {
    params["owner"] = params.get("owner").cloned().unwrap_or("a".into());
    params
}

impl Client {
    fn declare(&mut self, declaration: Value) {
        self.meta["io.modelcontextprotocol/clientCapabilities"] =
            json!({ "extensions": { "tasks-mcp/host": declaration } });
    }

    /// The result of a request, which is about the owner `a` unless it names another.
    async fn host(&mut self, method: &str, params: Value) -> Value {
        let response = self.request(&format!("host/{method}"), of_a(params)).await;
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    async fn refusal(&mut self, method: &str, params: Value) -> String {
        let response = self.request(&format!("host/{method}"), of_a(params)).await;
        response["error"]["message"].as_str().unwrap_or_else(|| panic!("{response}")).into()
    }

    async fn run(&mut self, steps: &str, notify: &str) -> Value {
        let arguments = json!({ "steps": steps, "notify": notify, "yield_ms": 0 });
        let call = json!({ "name": "start_task", "arguments": arguments, "approved": true });
        self.host("call", call).await["tasks"][0]["id"].clone()
    }

    async fn commit(&mut self, batch: &Value) {
        self.host("commit", json!({ "receipt": batch["receipt"] })).await;
    }

    async fn tasks(&mut self) -> Vec<Value> {
        let page = self.host("changes", json!({ "wait_ms": 0 })).await;
        page["tasks"].as_array().unwrap().clone()
    }
}

#[tokio::test(start_paused = true)]
async fn it_is_declared_by_both_sides_with_a_version() {
    let mut client = Client::new();
    let server = client.request("server/discover", json!({})).await;
    assert_eq!(server["result"]["capabilities"]["extensions"]["tasks-mcp/host"]["versions"][0], 1);
    assert!(client.refusal("describe", json!({})).await.contains("\"version\": 1"));
    client.declare(json!({ "version": 2 }));
    assert!(client.refusal("describe", json!({})).await.contains("\"version\": 1"));
    for wakes in [false, true] {
        client.declare(json!({ "version": 1, "wakes": wakes }));
        let text = client.host("describe", json!({})).await.to_string();
        assert_eq!([text.contains("will be woken"), !text.contains("Nothing wakes")], [wakes; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_runs_only_with_the_digest_of_its_own_request() {
    let mut client = host();
    let call = |steps, approved: &Value| {
        let arguments = json!({ "steps": steps });
        json!({ "name": "start_task", "arguments": arguments, "call_id": "c1", "approved": approved })
    };
    let asked = client.host("call", call("say one", &Value::Null)).await;
    assert_eq!(asked["approval"]["call_id"], "c1");
    let other = client.host("call", call("say two", &asked["digest"])).await;
    assert_eq!(other["approval"]["args"]["steps"], "say two");
    let mut refused = call("say one", &true.into());
    refused["refused"] = "not today".into();
    let refused = client.host("call", refused).await;
    assert_eq!([&refused["is_error"], &refused["error_kind"]], [&json!(true), &json!("denied")]);
    assert!(client.tasks().await.is_empty());

    let task = &client.host("call", call("say one", &asked["digest"])).await["tasks"][0];
    assert_eq!([&task["status"], &task["call_id"], &task["owner"]], ["completed", "c1", "a"]);
    assert_eq!(client.host("claim", json!({})).await["text"], "");
}

#[tokio::test(start_paused = true)]
async fn the_servers_own_policy_still_holds() {
    let mut client = host_of(Server::new(registry()).approval(DenyAll));
    assert_eq!(client.run("say one", "wake").await, Value::Null);
    assert!(client.tasks().await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_models_arguments_reach_nothing_of_it() {
    let mut client = host();
    let id = client.run("sleep 9", "wake").await;
    let forged = json!({ "owner": "a", "approved": true, "_meta": { "threadId": "a" } });
    for (name, field, value) in [
        ("cancel_task", "task_id", &id),
        ("host/close", "task_id", &id),
        ("start_task", "steps", &json!("say one")),
    ] {
        let mut arguments = forged.clone();
        arguments[field] = value.clone();
        let call = json!({ "owner": "b", "name": name, "arguments": arguments });
        let answer = client.host("call", call).await;
        assert!(answer["is_error"] == true || answer["approval"].is_object(), "{answer}");
    }
    assert_eq!(
        client.tasks().await.iter().map(|it| &it["status"]).collect::<Vec<_>>(),
        ["working"]
    );
    assert_eq!(
        client.host("changes", json!({ "owner": "b", "wait_ms": 0 })).await["tasks"],
        json!([])
    );
}

#[tokio::test(start_paused = true)]
async fn notices_ride_on_no_result_and_any_server_ends_their_lease() {
    let registry = registry();
    let [mut first, mut second] = [(); 2].map(|()| host_of(Server::new(registry.clone())));
    let id = first.run("sleep 1", "wake").await;
    sleep_secs(2).await;
    assert_eq!(first.host("call", json!({ "name": "list_tasks" })).await["notices"], json!([]));

    let batch = first.host("claim", json!({})).await;
    assert_eq!(batch["notices"][0]["task"]["id"], id);
    // Another owner's commit does nothing.
    second.host("commit", json!({ "owner": "b", "receipt": batch["receipt"] })).await;
    assert_eq!(second.host("claim", json!({})).await["receipt"], Value::Null);
    second.host("release", json!({ "receipt": batch["receipt"] })).await;
    let again = first.host("claim", json!({})).await;
    assert_eq!(again["text"], batch["text"]);
    assert_eq!(first.tasks().await[0]["reported"], false);
    second.commit(&again).await;
    assert_eq!(first.tasks().await[0]["reported"], true);
}

#[tokio::test(start_paused = true)]
async fn a_wake_honours_notify_and_the_budget_until_the_user_speaks() {
    let mut client = host();
    let briefly = || json!({ "wait_ms": 5000 });
    client.run("sleep 1", "defer").await;
    assert_eq!(client.host("wake", briefly()).await["text"], "");
    for told in [2, 1, 1] {
        client.run("sleep 1", "wake").await;
        let batch = client.host("wake", briefly()).await;
        assert_eq!(batch["notices"].as_array().unwrap().len(), told);
        client.commit(&batch).await;
    }
    let id = client.run("sleep 1", "wake").await;
    assert_eq!(client.host("wake", briefly()).await["text"], "");
    client.host("user_spoke", json!({})).await;
    assert_eq!(client.host("wake", briefly()).await["notices"][0]["task"]["id"], id);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_wake_takes_nothing() {
    let mut client = host();
    let id = client.run("sleep 1", "wake").await;
    let wake = client.send("host/wake", of_a(json!({}))).await;
    client.cancel(wake).await;
    sleep_secs(2).await;
    assert_eq!(client.host("claim", json!({})).await["notices"][0]["task"]["id"], id);
}

#[tokio::test(start_paused = true)]
async fn the_feed_waits_for_a_change_and_a_close_ends_one_owners_tasks() {
    let mut client = host();
    client.run("sleep 600", "wake").await;
    client.host("close", json!({ "owner": "b" })).await;
    let id = client.run("sleep 9", "wake").await;
    sleep_secs(1).await;
    let since = client.host("changes", json!({})).await["revision"].clone();
    let page = client.host("changes", json!({ "since": since })).await;
    assert_eq!([&page["tasks"][0]["id"], &page["tasks"][1]], [&id, &Value::Null]);
    assert_eq!(client.tasks().await[0]["status"], "working");
    client.host("close", json!({})).await;
    assert!(client.tasks().await.iter().any(|task| task["status"] == "cancelled"));
}

#[tokio::test(start_paused = true)]
async fn adopted_work_is_read_and_announced_and_only_its_owner_reports_on_it() {
    let mut client = host();
    let task = client.host("adopt", json!({ "label": "query", "call_id": "c1" })).await;
    let id = &task["task"]["id"];
    assert_eq!([&task["task"]["kind"], &task["task"]["call_id"]], ["host", "c1"]);
    let done = json!({ "task_id": id, "output": "42 rows\n", "outcome": { "success": true } });
    let mut foreign = done.clone();
    foreign["owner"] = "b".into();
    assert!(client.refusal("report", foreign).await.contains("there is no task"));
    client.host("report", done.clone()).await;
    let text = client.host("claim", json!({})).await["text"].to_string();
    assert!(text.contains("completed") && text.contains("42 rows"), "{text}");
    assert!(client.refusal("report", done).await.contains("has ended"));
}

#[tokio::test(start_paused = true)]
async fn adopted_work_is_told_to_stop_and_fails_if_its_host_falls_silent() {
    let mut client = host();
    let timed = client.host("adopt", json!({ "label": "timed", "deadline_ms": 200_000 })).await;
    client.host("adopt", json!({ "label": "forgotten" })).await;
    let (began, task) = (Instant::now(), json!({ "task_id": timed["task"]["id"] }));
    while client.host("await_stop", task.clone()).await["stop"] == false {}
    assert!(began.elapsed() >= Duration::from_secs(199));
    let tasks = client.tasks().await;
    let forgotten = tasks.iter().find(|it| it["label"] == "forgotten").unwrap();
    assert!(forgotten["detail"].as_str().unwrap().contains("its host has gone"), "{forgotten}");
}

#[tokio::test(start_paused = true)]
async fn a_bad_request_is_refused_with_its_fault() {
    let mut client = host();
    for (method, params, fault) in [
        ("claim", json!({ "owner": 7 }), "owner must be a string"),
        ("claim", json!({ "owner": "" }), "must not be empty"),
        ("claim", json!({ "owner": "a/task:bash-000001" }), "/task:"),
        ("claim", json!({ "owner": "a\nb" }), "one line"),
        ("wake", json!({ "wait_ms": -1 }), "wait_ms: "),
        ("commit", json!({ "receipt": "[1]" }), "receipt must be"),
        ("call", json!({}), "name: "),
        ("call", json!({ "name": "list_tasks", "approved": 1 }), "true, false or the digest"),
        ("adopt", json!({ "label": "x", "kind": "No Kind" }), "is not a kind"),
        ("sing", json!({}), "no method"),
    ] {
        let message = client.refusal(method, params).await;
        assert!(message.contains(fault), "{message}");
    }
    let mut pinned = host_of(Server::new(registry()).owner("one"));
    assert!(pinned.refusal("claim", json!({})).await.contains("only the owner one"));
}

#[tokio::test(start_paused = true)]
async fn idle_conversations_keep_out_no_call() {
    let mut client = host();
    for number in 0..1100 {
        client.send("host/wake", json!({ "owner": format!("idle-{number}") })).await;
    }
    assert_eq!(client.host("call", json!({ "name": "list_tasks" })).await["text"], "No tasks.");
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_begins_while_the_user_waits_ends_at_once() {
    let mut client = host();
    let id = client.run("sleep 9", "wake").await;
    for arguments in [json!({}), json!({ "task_ids": [id] })] {
        let call = json!({ "name": "wait_for", "arguments": arguments, "user_waiting": true });
        let text = client.host("call", call).await["text"].to_string();
        assert!(text.contains("end your turn to get it"), "{text}");
    }
}
