//! Every bad message gets an error, and the server goes on.

use serde_json::{Value, json};
use tasks_mcp_server::Server;

use crate::client::{Client, registry};

#[tokio::test(start_paused = true)]
async fn a_malformed_message_is_answered_before_and_after_the_first_request() {
    let deep = format!(r#"{{"params":{}{},"id":9}}"#, "[".repeat(500), "]".repeat(500));
    let cases: [(&[u8], i32, Value); 10] = [
        (b"hello", -32700, Value::Null),
        (b"\xff\xfe", -32700, Value::Null),
        (br#"{"jsonrpc":"2.0","id":1,"#, -32700, Value::Null),
        (br#"{"method":"tools/call","params":{"a":"\ud800"},"id":"s"}"#, -32700, json!("s")),
        (deep.as_bytes(), -32700, json!(9)),
        (b"42", -32600, Value::Null),
        (b"[]", -32600, Value::Null),
        (br#"{"jsonrpc":"2.0","id":7}"#, -32600, json!(7)),
        (br#"{"jsonrpc":"1.0","id":8,"method":"ping"}"#, -32600, json!(8)),
        (br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, -32600, Value::Null),
    ];
    let mut client = Client::new();
    for _ in 0..2 {
        for (line, code, id) in &cases {
            client.write(line).await;
            let response = client.read().await;
            assert_eq!((&response["error"]["code"], &response["id"]), (&json!(code), id));
        }
        for ignored in ["", " \r", r#"{"jsonrpc":"2.0","id":1,"result":{}}"#, r#"{"method":"x"}"#] {
            client.write(ignored).await;
        }
        assert!(client.start("say hi").await.starts_with("steps-"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_oversized_message_is_refused_under_its_id_wherever_that_stands() {
    let mut client = Client::of(Server::new(registry()).max_message_bytes(1000));
    let params = json!({ "name": "start_task", "arguments": { "steps": "\"}".repeat(50_000) } });
    for line in [
        format!(r#"{{"jsonrpc":"2.0","id":77,"method":"tools/call","params":{params}}}"#),
        format!(r#"{{"method":"tools/call","params":{params},"jsonrpc":"2.0","id":77}}"#),
    ] {
        client.write(line).await;
        let response = client.read().await;
        assert_eq!(response["id"], 77);
        assert!(response["error"]["message"].as_str().unwrap().contains("limit is 1000 bytes"));
    }
    assert!(client.start("say hi").await.starts_with("steps-"));
}

#[tokio::test(start_paused = true)]
async fn a_message_with_too_many_values_is_refused_under_its_id() {
    let mut client = Client::new();
    let many = json!(vec![0; 30_000]);
    for arguments in [
        json!({ "x": many }),
        json!({ "after": many.to_string() }),
        json!(json!({ "x": many }).to_string()),
        json!(json!({ "after": many.to_string() }).to_string()),
    ] {
        let params = json!({ "name": "start_task", "arguments": arguments });
        let error = client.request("tools/call", params).await["error"].take();
        assert!(error["message"].as_str().unwrap().contains("20000 JSON values"), "{error}");
    }
    for filler in [json!(vec![0; 3000]), json!("x".repeat(2 << 20))] {
        let error = client.request("ping", json!({ "x": filler })).await["error"].take();
        assert!(error["message"].as_str().unwrap().contains("outside of a tool's arguments"));
    }
    let ping = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "ping", "params": many });
    client.write(json!([ping(71), ping(72)]).to_string()).await;
    for id in [71, 72] {
        let response = client.read().await;
        assert_eq!((&response["id"], &response["error"]["code"]), (&json!(id), &json!(-32600)));
    }

    let id = client.start("ask").await;
    let typed = client.call("send_input", json!({ "task_id": id, "text": many.to_string() })).await;
    assert!(typed.contains("got [0,0,"), "{typed}");
}

#[tokio::test(start_paused = true)]
async fn bad_parameters_and_unknown_names_are_errors() {
    let mut client = Client::new();
    for (method, params, code) in [
        ("tools/call", json!({}), -32602),
        ("tools/call", json!({ "name": "list_tasks", "arguments": 5 }), -32602),
        ("tasks/get", json!({}), -32602),
        ("tasks/list", json!({}), -32601),
    ] {
        assert_eq!(client.request(method, params).await["error"]["code"], code, "{method}");
    }
    assert_eq!(client.result("frobnicate", json!({})).await["isError"], true);
    assert_eq!(client.result("list_tasks", Value::Null).await["isError"], false);

    client.meta["threadId"] = "x".repeat(300).into();
    let response = client.request("tools/call", json!({ "name": "list_tasks" })).await;
    assert!(response["error"]["message"].as_str().unwrap().contains("threadId"));
}

#[tokio::test(start_paused = true)]
async fn each_request_in_a_batch_is_answered() {
    let mut client = Client::new();
    let ping = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "ping" });
    client.write(json!([ping(1), ping(2)]).to_string()).await;
    assert_eq!([client.read().await["id"].take(), client.read().await["id"].take()], [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn requests_in_flight_are_bounded_and_have_distinct_ids() {
    let mut client = Client::new();
    let mut last = 0;
    for _ in 0..1024 {
        last = client.begin("wait_for", json!({})).await;
    }
    let refused = client.request("tools/list", json!({})).await;
    assert!(refused["error"]["message"].as_str().unwrap().contains("1024 requests"));
    client.cancel(last).await;
    client.write(r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#).await;
    assert!(client.read().await["error"]["message"].as_str().unwrap().contains("a new id"));
    assert!(client.request("tools/list", json!({})).await["result"].is_object());
}
