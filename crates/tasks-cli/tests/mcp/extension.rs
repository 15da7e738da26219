//! MCP Tasks with real commands and the durable store.

use serde_json::{Value, json};

use crate::support::{Lab, Server, eventually, gate};

/// The `_meta` of a request that declares the extension.
pub(crate) fn declared() -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": {
            "elicitation": { "form": {} },
            "extensions": { "io.modelcontextprotocol/tasks": {} },
        },
    })
}

fn start(server: &mut Server, arguments: Value) -> Value {
    let params = json!({ "name": "start_task", "arguments": arguments, "_meta": declared() });
    server.request("tools/call", params)["taskId"].take()
}

fn until(server: &mut Server, handle: &Value, status: &str) -> Value {
    let mut task = Value::Null;
    eventually(status, || {
        task = server.request("tasks/get", json!({ "taskId": handle, "_meta": declared() }));
        task["status"] == status
    });
    task
}

#[test]
fn a_handle_outlasts_its_server_with_or_without_a_named_owner() {
    for flags in [&["mcp"][..], &["mcp", "--owner", "me"]] {
        let lab = Lab::new();
        let mut first = Server::spawn(lab.command(flags));
        let command = format!("{}; echo survived", gate("go"));
        let detached =
            start(&mut first, json!({ "command": command, "detach": true, "yield_ms": 0 }));
        let attached = start(&mut first, json!({ "command": "sleep 600", "yield_ms": 0 }));
        first.kill();

        let mut second = Server::spawn(lab.command(flags));
        until(&mut second, &detached, "working");
        lab.touch("go");
        let result = until(&mut second, &detached, "completed")["result"].take();
        assert!(result["content"][0]["text"].as_str().unwrap().contains("survived"));
        let lost = until(&mut second, &attached, "completed")["result"].take();
        assert!(lost["isError"] == true && lost.to_string().contains("lost"), "{lost}");
    }
}

#[test]
fn a_commands_prompt_is_an_elicitation() {
    let lab = Lab::new();
    let mut server = Server::spawn(lab.command(&["mcp"]));
    let command = "read -p 'Name? ' name; echo \"hello $name\"";
    let handle = start(&mut server, json!({ "command": command, "pty": true }));
    let asked = until(&mut server, &handle, "input_required");
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let responses = json!({ key: { "action": "accept", "content": { "answer": "Ann" } } });
    let update = json!({ "taskId": handle, "inputResponses": responses, "_meta": declared() });
    server.request("tasks/update", update);
    assert!(until(&mut server, &handle, "completed").to_string().contains("hello Ann"));
}

#[test]
fn handles_go_only_where_they_help_unless_the_setting_says_otherwise() {
    let lab = Lab::new();
    for (flags, client, gets_handle) in [
        ("mcp", "test", true),
        ("mcp", "claude-code", false),
        ("mcp", "copilot-cli", false),
        ("mcp", "fastmcp", false),
        ("mcp --host gemini", "test", false),
        ("mcp --host claude --task-handles always", "claude-code", true),
        ("mcp --task-handles never", "test", false),
    ] {
        let mut server = Server::spawn(lab.command(&flags.split(' ').collect::<Vec<_>>()));
        let mut meta = declared();
        meta["io.modelcontextprotocol/clientInfo"]["name"] = client.into();
        let arguments = json!({ "command": "sleep 600", "yield_ms": 0 });
        let params = json!({ "name": "start_task", "arguments": arguments, "_meta": meta });
        let result = server.request("tools/call", params);
        assert_eq!(result["taskId"].is_string(), gets_handle, "{flags} for {client}: {result}");
    }
}

#[test]
fn a_question_that_may_not_be_a_form_goes_to_the_model() {
    let mut without_forms = declared();
    without_forms["io.modelcontextprotocol/clientCapabilities"]["elicitation"] = Value::Null;
    for (read, meta) in [
        ("read -s -p 'Magic word: '", declared()),
        ("read -p 'Password: '", declared()),
        ("read -p 'Name: '", without_forms),
    ] {
        let lab = Lab::new();
        let mut server = Server::spawn(lab.command(&["mcp"]));
        server.meta = Some(meta.clone());
        // A question during the start is in an ordinary result.
        assert_eq!(server.run_with(read, json!({ "pty": true })).status, "input_required");

        let command = format!("{}; {read}", gate("go"));
        let handle = start(&mut server, json!({ "command": command, "pty": true, "yield_ms": 0 }));
        let id = handle.as_str().unwrap().split('.').next().unwrap();
        lab.touch("go");
        eventually("the question", || lab.status(id) == "input_required");
        let task = server.request("tasks/get", json!({ "taskId": handle, "_meta": meta }));
        assert!(task["status"] == "working" && task.get("inputRequests").is_none(), "{task}");
        assert_eq!(server.notices_of(id), ["input_required"], "{read}");
    }
}
