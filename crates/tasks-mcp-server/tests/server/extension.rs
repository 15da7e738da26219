//! MCP Tasks.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tasks_core::{Owner, async_trait};
use tasks_mcp_server::{Caller, Host, Request, Server};
use tool_tasks::{ApprovalRequest, Decision};

use crate::client::{Client, registry, sleep_secs, text};

impl Client {
    async fn get(&mut self, handle: &str) -> Value {
        self.request("tasks/get", json!({ "taskId": handle })).await["result"].take()
    }

    async fn respond(&mut self, handle: &str, key: &str, response: Value) -> Value {
        let params = json!({ "taskId": handle, "inputResponses": { key: response } });
        let response = self.request("tasks/update", params).await;
        sleep_secs(1).await;
        response
    }

    async fn error(&mut self, method: &str, handle: &str) -> Value {
        let params = json!({ "taskId": handle, "inputResponses": {} });
        self.request(method, params).await["error"].take()
    }
}

fn typed(answer: &str) -> Value {
    json!({ "action": "accept", "content": { "answer": answer } })
}

#[tokio::test(start_paused = true)]
async fn a_live_task_gets_a_handle_that_ends_in_its_whole_output() {
    let mut client = Client::new().with_extension();
    let handle = client.start("say first; sleep 5; say last").await;
    let id = handle.split('.').next().unwrap();
    let task = client.get(&handle).await;
    assert_eq!(task["status"], "working");
    assert_eq!(task["statusMessage"], format!("{id} working; first"));
    assert!(client.call("read_output", json!({ "task_id": handle })).await.contains("first"));

    sleep_secs(10).await;
    let task = client.get(&handle).await;
    assert_eq!((&task["status"], &task["result"]["isError"]), (&json!("completed"), &json!(false)));
    assert!(text(&task["result"]).contains("first\nlast\n"));
    assert_eq!(client.get(&handle).await["result"], task["result"]);
    assert_eq!(client.notices().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_quick_task_a_match_and_a_refusal_are_ordinary_results() {
    let mut client = Client::new().with_extension();
    for (arguments, expected) in [
        (json!({ "steps": "say hi" }), "completed"),
        (json!({ "steps": "say up; sleep 100", "wait_for": "up" }), "matched"),
        (json!({ "kind": "other" }), "unknown kind"),
    ] {
        assert!(client.call("start_task", arguments).await.contains(expected), "{expected}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_an_error_in_the_server_is_failed() {
    let mut client = Client::new().with_extension();
    let (failing, panicking) =
        (client.start("sleep 5; fail").await, client.start("sleep 5; panic").await);
    sleep_secs(10).await;
    let task = client.get(&failing).await;
    assert_eq!((&task["status"], &task["result"]["isError"]), (&json!("completed"), &json!(true)));
    assert!(text(&task["result"]).contains("exit code 3"));
    let task = client.get(&panicking).await;
    assert_eq!((&task["status"], &task["error"]["code"]), (&json!("failed"), &json!(-32603)));
    assert_eq!(client.notices().await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn each_question_has_a_new_key_and_takes_one_answer() {
    let mut client = Client::new().with_extension();
    let handle = client.start("ask; ask").await;
    let mut keys = Vec::new();
    for answer in ["Ann", "Bob"] {
        let task = client.get(&handle).await;
        let (key, request) = task["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert!(request["params"]["message"].as_str().unwrap().ends_with("Name?"));
        let empty = json!({ "action": "accept", "content": {} });
        assert_eq!(client.respond(&handle, key, empty).await["error"]["code"], -32602);
        for answer in [answer, "again"] {
            let acknowledgement = client.respond(&handle, key, typed(answer)).await;
            assert_eq!(acknowledgement["result"]["resultType"], "complete");
        }
        keys.push(key.clone());
    }
    assert_ne!(keys[0], keys[1]);
    assert!(text(&client.get(&handle).await["result"]).contains("got Ann\ngot Bob\n"));
}

#[tokio::test(start_paused = true)]
async fn dismissing_a_question_leaves_it_and_declining_cancels() {
    let mut client = Client::new().with_extension();
    let handle = client.start("ask").await;
    for (action, status) in [("cancel", "input_required"), ("decline", "cancelled")] {
        client.respond(&handle, "question-1", json!({ "action": action })).await;
        assert_eq!(client.get(&handle).await["status"], status);
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_put_to_the_approval_policy() {
    let no_input = |_: &Owner, request: &ApprovalRequest| match request {
        ApprovalRequest::Start(_) => Decision::Allow,
        _ => Decision::Deny("no typing".into()),
    };
    let mut client = Client::of(Server::new(registry()).approval(no_input)).with_extension();
    let handle = client.start("ask").await;
    let response = client.respond(&handle, "question-1", typed("Ann")).await;
    assert!(response["error"]["message"].as_str().unwrap().contains("no typing"));
    assert_eq!(client.get(&handle).await["status"], "input_required");
}

#[tokio::test(start_paused = true)]
async fn a_handle_needs_its_secret_its_owner_and_the_extension() {
    let registry = registry();
    let client_of = |owner| Client::of(Server::new(registry.clone()).owner(owner));
    let mut client = client_of("me").with_extension();
    let handle = client.start("sleep 100").await;
    let (id, secret) = handle.split_once('.').unwrap();
    assert_eq!(secret.len(), 32);

    let unknown = client.error("tasks/get", "nonsense").await;
    assert_eq!(unknown["code"], -32602);
    let mut unnamed = Client::of(Server::new(registry.clone())).with_extension();
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        for wrong in [id.into(), format!("{id}."), format!("{id}.{}", "0".repeat(32))] {
            assert_eq!(client.error(method, &wrong).await, unknown);
        }
        assert_eq!(client_of("you").with_extension().error(method, &handle).await, unknown);
        assert_eq!(unnamed.error(method, &format!("{handle}.me")).await, unknown);
        assert_eq!(client_of("me").error(method, &handle).await["code"], -32021);
    }
    for _ in 0..2 {
        assert_eq!(client.error("tasks/cancel", &handle).await, Value::Null);
        assert_eq!(client.get(&handle).await["status"], "cancelled");
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_logs_its_requests_logs_no_handle() {
    struct Logging(Mutex<String>);

    #[async_trait]
    impl Host for Logging {
        async fn caller(&self, request: Request<'_>) -> tasks_core::Result<Caller> {
            *self.0.lock().unwrap() += &format!("{request:?}");
            Ok(Caller::default())
        }
    }

    let host = Arc::new(Logging(Mutex::default()));
    let mut client = Client::of(Server::new(registry()).host(host.clone())).with_extension();
    let handle = client.start("sleep 100").await;
    client.meta["related"] = handle.as_str().into();
    client.call("get_task", json!({ "task_id": handle })).await;
    let log = host.0.lock().unwrap();
    assert!(log.contains("get_task") && !log.contains(handle.split('.').nth(1).unwrap()), "{log}");
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_hears_of_each_change_until_the_end() {
    let mut client = Client::new().with_extension();
    let handle = client.start("sleep 5; say done").await;
    let params = json!({ "notifications": { "taskIds": [handle, "unknown"] } });
    let id = client.send("subscriptions/listen", params.clone()).await;
    let acknowledged = client.read().await;
    assert_eq!(acknowledged["method"], "notifications/subscriptions/acknowledged");
    assert_eq!(acknowledged["params"]["notifications"], json!({ "taskIds": [handle] }));
    for status in ["working", "completed"] {
        let message = client.read().await;
        assert_eq!(message["method"], "notifications/tasks");
        assert_eq!(message["params"]["status"], status);
        assert_eq!(message["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], id);
    }
    assert_eq!(client.read().await["id"], id);

    let undeclared = Client::new().request("subscriptions/listen", params).await;
    assert_eq!(undeclared["error"]["code"], -32021);
}
