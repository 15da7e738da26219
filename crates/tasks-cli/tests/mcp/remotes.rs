//! `[servers.NAME]`: another `tasks`, programs that fail, and a server that we did not write.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::{
    support::{BINARY, Lab, Reply, Server, alive, e2e_tool, eventually, free_port, gate},
    web::{TOKENS, Web},
};

/// Calls a tool of the server `far`, and returns when the call ends or asks.
fn call(server: &mut Server, tool: &str, arguments: Value) -> Reply {
    let start =
        json!({ "server": "far", "tool": tool, "arguments": arguments, "yield_ms": 50_000 });
    server.call("start_task", start)
}

fn stdio_lab(command: &str, args: &[&str]) -> Lab {
    let lab = Lab::new();
    lab.config(format!("[servers.far]\ncommand = {command:?}\nargs = {args:?}"));
    lab
}

fn http_lab(url: &str, token: &str) -> Lab {
    let mut lab = Lab::new();
    lab.env.insert("FAR_TOKEN".into(), token.into());
    lab.config(format!("[servers.far]\nurl = {url:?}\ntoken_env = 'FAR_TOKEN'"));
    lab
}

/// Completes, answers and cancels commands that run in `far`.
fn follow_commands(near: &Lab, far: &Lab) {
    let mut server = near.server(&[]);
    let begin = |server: &mut Server, command: &str| {
        let arguments = json!({ "command": command, "yield_ms": 0 });
        let start = json!({ "server": "far", "tool": "start_task", "arguments": arguments });
        server.call("start_task", start).id
    };
    let id = begin(&mut server, &format!("echo halfway; {}; echo done; exit 3", gate("go")));
    eventually("progress", || {
        server.call("get_task", json!({ "task_id": id })).text.contains("working; halfway")
    });
    far.touch("go");
    let ended = server.wait(&id);
    assert!(ended.status == "failed" && ended.output.contains("exit code 3"), "{ended:?}");

    let prompt = json!({ "command": "read -p 'Name? ' name; echo \"hello $name\"", "pty": true });
    let asked = call(&mut server, "start_task", prompt);
    assert!(asked.status == "input_required" && asked.text.contains("Name?"), "{asked:?}");
    let answer = json!({ "task_id": asked.id, "text": "Ann", "yield_ms": 50_000 });
    let ended = server.call("send_input", answer);
    assert!(ended.status == "completed" && ended.output.contains("hello Ann"), "{ended:?}");

    let id = begin(&mut server, "echo $$ >> pids; sleep 600");
    let pids = far.pids(1);
    assert_eq!(server.call("cancel_task", json!({ "task_id": id })).status, "cancelled");
    eventually("the far command's end", || alive(&pids).is_empty());
}

#[test]
fn one_server_follows_anothers_tasks_on_stdio() {
    let lab = stdio_lab(BINARY, &["mcp"]);
    follow_commands(&lab, &lab);
    eventually("the far server's end", || lab.processes().is_empty());
}

#[test]
fn one_server_follows_anothers_tasks_on_http() {
    let far = Lab::new();
    far.config(TOKENS);
    let web = Web::start(&far);
    follow_commands(&http_lab(&web.url(), "ann-token"), &far);

    let (refused, url) = (http_lab(&web.url(), "wrong"), web.url());
    let reply = call(&mut refused.server(&[]), "list_tasks", json!({}));
    assert!(reply.status == "failed" && reply.details.contains("401"), "{reply:?}");
    drop(web);
    let reply = call(&mut http_lab(&url, "ann-token").server(&[]), "list_tasks", json!({}));
    assert!(reply.status == "failed" && reply.details.contains("refused"), "{reply:?}");
}

#[test]
fn a_program_starts_only_when_used_and_its_last_words_are_the_cause() {
    let lab = stdio_lab("bash", &["-c", "touch started; echo no licence >&2; exit 7"]);
    let mut server = lab.server(&[]);
    let tools = server.request("tools/list", json!({}))["tools"].to_string();
    assert!(tools.contains("MCP server: far") && tools.len() <= 8000, "{}", tools.len());
    assert!(!lab.dir.join("started").exists());
    let reply = call(&mut server, "any", json!({}));
    assert!(reply.details.contains("server far exited with code 7: no licence"), "{reply:?}");

    let reply = call(&mut stdio_lab("no-such-program", &[]).server(&[]), "any", json!({}));
    assert!(reply.status == "failed" && reply.details.contains("no-such-program"), "{reply:?}");
}

fn everything() -> [String; 2] {
    ["mcp/conda/bin/node", "mcp/node_modules/@modelcontextprotocol/server-everything/dist/index.js"]
        .map(|path| e2e_tool(path).display().to_string())
}

fn use_everything(lab: &Lab) {
    let mut server = lab.server(&[]);
    let slow =
        call(&mut server, "trigger-long-running-operation", json!({ "duration": 2, "steps": 2 }));
    assert!(slow.status == "completed" && slow.output.contains("completed"), "{slow:?}");
    assert!(server.call("get_task", json!({ "task_id": slow.id })).text.contains("1/2"));

    let wrong = call(&mut server, "get-sum", json!({ "a": "one" }));
    assert!(wrong.status == "failed" && wrong.output.contains("get-sum takes {"), "{wrong:?}");
    assert!(call(&mut server, "?", json!({})).output.contains("get-sum(a, b)"));

    let asked = call(&mut server, "trigger-elicitation-request", json!({}));
    assert!(asked.status == "input_required" && asked.output.contains("eof declines"), "{asked:?}");
    let answer = json!({ "task_id": asked.id, "text": "Ann", "yield_ms": 50_000 });
    let ended = server.call("send_input", answer);
    assert!(ended.status == "completed" && ended.output.contains("Name: Ann"), "{ended:?}");

    let uri = "demo://resource/dynamic/text/1";
    let start =
        json!({ "server": "far", "resource": uri, "wait_for": "Resource 1", "yield_ms": 50_000 });
    let watch = server.call("start_task", start);
    assert!(watch.details.contains("matched"), "{watch:?}");
    call(&mut server, "toggle-subscriber-updates", json!({}));
    eventually("a notice of the change", || !server.notices_of(&watch.id).is_empty());
    assert_eq!(server.call("cancel_task", json!({ "task_id": watch.id })).status, "cancelled");
}

#[test]
#[ignore = "needs server-everything"]
fn both_producers_work_with_the_reference_server_on_stdio() {
    let [node, script] = everything();
    use_everything(&stdio_lab(&node, &[&script, "stdio"]));
}

#[test]
#[ignore = "needs server-everything"]
fn both_producers_work_with_the_reference_server_on_http() {
    // It has no option for its address, and would listen on every interface.
    const ON_LOOPBACK: &str = "data:text/javascript,import { Server } from 'node:net'; \
        const { listen } = Server.prototype; Server.prototype.listen = \
        function (port, ready) { return listen.call(this, port, '127.0.0.1', ready) }";
    let ([node, script], port) = (everything(), free_port());
    let lab = http_lab(&format!("http://127.0.0.1:{port}/mcp"), "unused");
    let mut far = lab.program(&node);
    far.args(["--import", ON_LOOPBACK, &script, "streamableHttp"]).env("PORT", port.to_string());
    let mut far = far.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("its port", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    use_everything(&lab);
    far.kill().unwrap();
    far.wait().unwrap();
}
