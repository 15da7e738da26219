//! A message takes at most ten times its size in memory, whoever sends it.

use std::fs;

use serde_json::json;

use crate::{
    support::{Lab, Server},
    web::{TOKENS, Web},
};

const SIZE: usize = 6_000_000;

/// JSON values of about [`SIZE`] bytes, each costly to parse in its own way.
fn costly_values() -> [String; 4] {
    let list = |item: &str, count| vec![item; count].join(",");
    // An escape keeps a parser from borrowing the string.
    let string = format!(r#""{}\n""#, "x".repeat(SIZE));
    [
        format!("[{}]", list("0", SIZE / 2)),
        format!("[{}]", list("{}", SIZE / 3)),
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
    let peak = || {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let kib = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        kib.parse::<usize>().unwrap() * 1024
    };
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

/// An MCP server and an ACP agent in one. The file `value` goes into its result or its update.
const PEER: &str = r#"
while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] || continue
    answer() { echo "{\"jsonrpc\":\"2.0\",\"id\":${BASH_REMATCH[1]},$1}"; }
    case $line in
    *'"protocolVersion":1'*) answer '"result":{"protocolVersion":1}' ;;
    *'"initialize"'*) answer '"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"a","version":"1"}}' ;;
    *'"session/new"'*) answer '"result":{"sessionId":"s"}' ;;
    *'"tools/call"'*) answer "\"result\":{\"content\":[],\"structuredContent\":$(cat value)}" ;;
    *'"session/prompt"'*)
        update='"sessionUpdate":"tool_call","toolCallId":"t","title":"t","rawOutput"'
        echo "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":{$update:$(cat value)}}}"
        answer '"result":{"stopReason":"end_turn"}' ;;
    *) answer '"error":{"code":-32601,"message":"no"}' ;;
    esac
done
"#;

#[test]
fn from_another_server_or_an_agent() {
    for value in costly_values() {
        for mut start in [json!({ "server": "peer", "tool": "t" }), json!({ "prompt": "go" })] {
            let lab = Lab::new();
            let peer = "command = 'bash'\nargs = ['peer.sh']";
            lab.config(format!("[servers.peer]\n{peer}\n[agents.peer]\n{peer}"));
            fs::write(lab.dir.join("peer.sh"), PEER).unwrap();
            fs::write(lab.dir.join("value"), &value).unwrap();
            let mut server = warm_server(&lab);
            start["yield_ms"] = 50_000.into();
            assert_bounded(server.pid(), &format!("{start} {value}"), || {
                assert_eq!(server.call("start_task", start).status, "completed");
            });
        }
    }
}
