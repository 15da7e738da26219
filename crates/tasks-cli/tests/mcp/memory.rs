//! A message takes at most ten times its size in memory, whoever sends it.

use std::fs;

use serde_json::{Value, json};
use tasks_os::inspect::Usage;

use crate::{
    support::{Lab, Server},
    web::{TOKENS, Web},
};

const SIZE: usize = 6_000_000;

/// JSON values of about [`SIZE`] bytes, each costly to parse in its own way.
fn costly_values() -> [String; 5] {
    let list = |item: &str, count| vec![item; count].join(",");
    // An escape keeps a parser from borrowing the string.
    let string = format!(r#""{}\n""#, "x".repeat(SIZE));
    [
        format!("[{}]", list("0", SIZE / 2)),
        format!("[{}]", list("{}", SIZE / 3)),
        // Kept as text, each quote gains an escape.
        format!("[{}]", list(r#""""#, SIZE / 3)),
        format!("[{},{string}]", list(r#"{"a":{"a":0}}"#, 3000)),
        string,
    ]
}

fn calls() -> impl Iterator<Item = String> {
    let calls = |value: String| {
        [format!(r#""arguments":{{"x":{value}}}"#), format!(r#""_meta":{{"x":{value}}}"#)]
    };
    costly_values().into_iter().flat_map(calls).map(|member| {
        let params = format!(r#"{{"name":"list_tasks",{member}}}"#);
        format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":77}}"#)
    })
}

fn assert_bounded(pid: u32, what: &str, work: impl FnOnce()) {
    let peak = || Usage::of(pid).unwrap().peak_bytes as usize;
    let before = peak();
    work();
    let grown = peak() - before;
    assert!(grown < 10 * SIZE, "{grown} bytes for {what:.120}");
}

fn warm_server(lab: &Lab) -> Server {
    let mut server = lab.server(&[]);
    server.run("true");
    server
}

#[test]
fn from_a_client_on_stdio() {
    for call in calls() {
        let lab = Lab::new();
        let mut server = warm_server(&lab);
        assert_bounded(server.pid(), &call, || {
            server.write_raw(format!("{call}\n"));
            server.response(77);
        });
    }
}

#[test]
fn from_a_client_on_http() {
    for call in calls() {
        let lab = Lab::new();
        lab.config(TOKENS);
        let web = Web::start(&lab);
        web.call("ann", "list_tasks", json!({}));
        assert_bounded(web.pid(), &call, || {
            assert_eq!(web.post(&[("Authorization", "Bearer ann-token")], &call).json["id"], 77);
        });
    }
}

#[test]
fn a_command_that_looks_like_json_with_too_many_values_still_runs() {
    let lab = Lab::new();
    let command = format!("{{ printf {} | wc -c; }}", ",".repeat(30_000));
    assert_eq!(lab.server(&[]).run(&command).output.trim(), "30000");
}

/// An MCP server and an ACP agent in one. The file `member` goes into its result or its update.
const PEER: &str = r#"
while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] || continue
    answer() { echo "{\"jsonrpc\":\"2.0\",\"id\":${BASH_REMATCH[1]},$1}"; }
    case $line in
    *'"protocolVersion":1'*) answer '"result":{"protocolVersion":1}' ;;
    *'"initialize"'*) answer '"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"a","version":"1"}}' ;;
    *'"session/new"'*) answer '"result":{"sessionId":"s"}' ;;
    *'"tools/call"'*) answer "\"result\":{$(cat member)}" ;;
    *'"session/prompt"'*)
        update='"sessionUpdate":"tool_call","toolCallId":"t","title":"t"'
        echo "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":{$update,$(cat member)}}}"
        answer '"result":{"stopReason":"end_turn"}' ;;
    *) answer '"error":{"code":-32601,"message":"no"}' ;;
    esac
done
"#;

fn assert_peer_is_bounded(mut start: Value, member: &str) {
    let lab = Lab::new();
    let peer = "command = 'bash'\nargs = ['peer.sh']";
    lab.config(format!("[servers.peer]\n{peer}\n[agents.peer]\n{peer}"));
    fs::write(lab.dir.join("peer.sh"), PEER).unwrap();
    fs::write(lab.dir.join("member"), member).unwrap();
    let mut server = warm_server(&lab);
    start["yield_ms"] = 50_000.into();
    assert_bounded(server.pid(), member, || {
        assert_eq!(server.call("start_task", start).status, "completed");
    });
}

#[test]
fn from_another_server() {
    let structured = costly_values().map(|it| format!(r#""content":[],"structuredContent":{it}"#));
    let block = r#"{"type":"text","text":"a"}"#;
    let blocks = format!(r#""content":[{}]"#, vec![block; SIZE / block.len()].join(","));
    for member in structured.iter().chain([&blocks]) {
        assert_peer_is_bounded(json!({ "server": "peer", "tool": "t" }), member);
    }
}

#[test]
fn from_an_agent() {
    for value in costly_values() {
        for name in ["rawInput", "rawOutput"] {
            assert_peer_is_bounded(json!({ "prompt": "go" }), &format!(r#""{name}":{value}"#));
        }
    }
}
