//! Who gets in over HTTP, whose tasks they see, and what a lost connection costs.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::{
    extension::declared,
    support::{Lab, Reply, eventually, gate},
    web::{Response, TOKENS, Web, request},
};

const ANN: (&str, &str) = ("Authorization", "Bearer ann-token");

fn lab_with(settings: &str) -> Lab {
    let lab = Lab::new();
    lab.config(format!("{settings}\n{TOKENS}"));
    lab
}

fn start_gated(web: &Web) -> String {
    let command = format!("{}; echo result", gate("go"));
    web.call("ann", "start_task", json!({ "command": command, "yield_ms": 0 })).id
}

fn assert_told_once(web: &Web, id: &str) {
    let notices = || web.call("ann", "list_tasks", json!({})).notices;
    eventually("the notice", || notices().iter().any(|notice| notice.id == id));
    assert!(notices().is_empty());
    assert_eq!(web.call("ann", "read_output", json!({ "task_id": id })).output, "result\n");
}

#[test]
fn it_does_not_start_without_a_token_or_a_usable_address() {
    let refused = Lab::new().cli(&["mcp", "--http", "0"]);
    assert!(refused.code == Some(1) && refused.stderr.contains("TASKS_HTTP_TOKEN"), "{refused:?}");
    let lab = lab_with("");
    let web = Web::start(&lab);
    for address in [web.address.as_str(), "nonsense"] {
        let refused = lab.cli(&["mcp", "--http", address]);
        assert!(refused.code == Some(1) && refused.stderr.contains("cannot listen"), "{refused:?}");
    }
}

#[test]
fn the_token_the_host_the_origin_and_the_size_are_checked() {
    let lab = lab_with(
        "max_message_bytes = 2000\n\
         http_allowed_hosts = ['tasks.test']\n\
         http_allowed_origins = ['https://app.test:443']",
    );
    let web = Web::start(&lab);
    assert!(web.address.starts_with("127.0.0.1:"));
    let list = request("tools/list", &json!({}));
    for (headers, status) in [
        (&[][..], 401),
        (&[("Authorization", "Bearer ann-toke")], 401),
        (&[ANN, ("Host", "evil.test")], 403),
        (&[ANN, ("Origin", "https://evil.test")], 403),
        (&[ANN, ("Host", "tasks.test")], 200),
        (&[ANN, ("Origin", "https://app.test")], 200),
    ] {
        assert_eq!(web.post(headers, &list).status, status, "{headers:?}");
    }
    for (body, status) in [(" ".repeat(2001), 413), (" ".repeat(9 << 20), 413), ("{x".into(), 400)]
    {
        let refusal = web.post(&[ANN], &body);
        assert!(refusal.status == status && refusal.json["error"].is_object(), "{}", refusal.head);
    }
    assert_eq!(web.post(&[ANN], &list).status, 200);
}

#[test]
fn a_token_from_the_environment_reaches_no_task() {
    let mut lab = Lab::new();
    lab.env.insert("TASKS_HTTP_TOKEN".into(), "env-token".into());
    let start = json!({ "command": "env", "yield_ms": 50_000 });
    let variables = Web::start(&lab).call("env", "start_task", start).output;
    assert!(variables.contains("TASKS_OWNER=http:default") && !variables.contains("env-token"));
}

#[test]
fn another_principal_or_conversation_finds_nothing() {
    let lab = lab_with("");
    let web = Web::start(&lab);
    let arguments = json!({ "command": "sleep 600", "yield_ms": 0 });
    let start = json!({ "name": "start_task", "arguments": arguments, "_meta": declared() });
    let handle = web.request("ann", "tools/call", start)["result"]["taskId"].take();
    let ask = |who, method, handle: &Value, thread: Value| {
        let mut meta = declared();
        meta["threadId"] = thread;
        web.request(who, method, json!({ "taskId": handle, "_meta": meta }))
    };
    let unknown = ask("bob", "tasks/get", &json!("bash-000000.0"), Value::Null);
    assert_eq!(unknown["error"]["code"], -32602);
    for (who, thread) in [("bob", Value::Null), ("bob", json!("http:ann")), ("ann", json!("other"))]
    {
        assert_eq!(ask(who, "tasks/cancel", &handle, thread.clone()), unknown);
        assert_eq!(ask(who, "tasks/get", &handle, thread), unknown);
    }
    assert!(web.call("bob", "get_task", json!({ "task_id": handle })).is_error);
    assert_eq!(ask("ann", "tasks/get", &handle, Value::Null)["result"]["status"], "working");
}

#[test]
fn a_dropped_connection_ends_no_task_and_uses_up_nothing() {
    let lab = lab_with("");
    let web = Web::start(&lab);
    let command = format!("touch started; {}; echo result", gate("go"));
    let arguments = json!({ "command": command, "yield_ms": 50_000 });
    let call =
        web.begin("ann", "tools/call", json!({ "name": "start_task", "arguments": arguments }));
    eventually("the start", || lab.dir.join("started").exists());
    drop(call);
    let id = web.call("ann", "list_tasks", json!({})).id;
    lab.touch("go");
    assert_told_once(&web, &id);
}

#[test]
fn an_older_client_cancels_only_its_own_call() {
    let lab = lab_with("");
    let web = Web::start(&lab);
    let session = || {
        let info = json!({ "name": "test", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": info });
        let head = web.post(&[ANN], &request("initialize", &hello)).head;
        head.lines().find_map(|line| line.strip_prefix("mcp-session-id: ")).unwrap().to_owned()
    };
    let (one, other) = (session(), session());
    let start = |session: &str, command: String| {
        let arguments = json!({ "command": command, "yield_ms": 50_000 });
        let call = request("tools/call", &json!({ "name": "start_task", "arguments": arguments }));
        web.open(&[ANN, ("Mcp-Session-Id", session)], &call)
    };
    let cancelled = start(&one, format!("echo $$ >> pids; {}; echo result", gate("go")));
    let kept = start(&other, format!("echo $$ >> pids; {}", gate("first")));
    lab.pids(2);
    let cancel = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}"#;
    assert_eq!(web.post(&[ANN, ("Mcp-Session-Id", &one)], cancel).status, 202);
    assert!(Response::read(cancelled).json["error"].is_object());
    lab.touch("first");
    assert_eq!(Reply::new(&Response::read(kept).json["result"]).status, "completed");

    let id = web.call("ann", "list_tasks", json!({ "status": "working" })).id;
    lab.touch("go");
    assert_told_once(&web, &id);
}

#[test]
fn a_cancel_reaches_no_request_of_another_principal_or_without_a_session() {
    let lab = lab_with("");
    let web = Web::start(&lab);
    let (bob, session) = (("Authorization", "Bearer bob-token"), ("Mcp-Session-Id", "same"));
    let arguments =
        json!({ "command": format!("echo $$ >> pids; {}", gate("go")), "yield_ms": 50_000 });
    let call = request("tools/call", &json!({ "name": "start_task", "arguments": arguments }));
    let calls = [web.open(&[ANN], &call), web.open(&[ANN, session], &call)];
    lab.pids(2);
    let cancel = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}"#;
    for headers in [&[ANN][..], &[bob], &[bob, session]] {
        assert_eq!(web.post(headers, cancel).status, 202);
    }
    lab.touch("go");
    for call in calls {
        assert_eq!(Reply::new(&Response::read(call).json["result"]).status, "completed");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn idle_connections_beyond_the_limit_on_open_files_starve_nobody() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let lab = lab_with("");
    let web = Web::start(&lab);
    let limit = Rlimit { current: Some(100), maximum: Some(100) };
    prlimit(Pid::from_raw(web.pid().cast_signed()), Resource::Nofile, limit).unwrap();
    let idle: Vec<_> =
        (0..300).map(|_| std::net::TcpStream::connect(&web.address).unwrap()).collect();
    let ran = web.call("ann", "start_task", json!({ "command": "echo hi", "yield_ms": 50_000 }));
    assert_eq!(ran.output, "hi\n");
    // The newest has not timed out, so the call did not wait for timeouts to make room.
    let newest = idle.last().unwrap();
    newest.set_nonblocking(true).unwrap();
    assert_eq!(newest.peek(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn two_instances_on_one_store_take_turns() {
    let lab = lab_with("");
    let (one, other) = (Web::start(&lab), Web::start(&lab));
    let id = start_gated(&one);
    lab.touch("go");
    assert_told_once(&other, &id);
    let again = one.call("ann", "read_output", json!({ "task_id": id }));
    assert!(again.output.is_empty() && again.notices.is_empty(), "{again:?}");
}

#[test]
fn a_subscriber_gets_a_stream_of_events() {
    let lab = lab_with("");
    let web = Web::start(&lab);
    let arguments = json!({ "command": gate("go"), "yield_ms": 0 });
    let start = json!({ "name": "start_task", "arguments": arguments, "_meta": declared() });
    let handle = web.request("ann", "tools/call", start)["result"]["taskId"].take();
    let listen = json!({ "notifications": { "taskIds": [handle] }, "_meta": declared() });
    let mut lines = BufReader::new(web.begin("ann", "subscriptions/listen", listen)).lines();
    let mut sees =
        |status: &str| lines.any(|line| line.unwrap().contains(&format!(":\"{status}\"")));
    assert!(sees("working"));
    lab.touch("go");
    assert!(sees("completed"));
}
