//! The parts of a tool's result that programs parse.

use std::fs;

use regex::Regex;
use serde_json::json;

use crate::support::{BINARY, Lab, Reply, eventually, free_port, gate};

/// Checks that the result opens with a task's line that has this status and this detail.
#[track_caller]
fn assert_line(reply: &Reply, status: &str, detail: &str) {
    let line = Regex::new(&format!(r"\Abash-[a-z0-9]{{6}} {status}(; .*)?; {detail}(; |\n|\z)"));
    assert!(line.unwrap().is_match(&reply.text), "no {status} with {detail}: {reply:?}");
}

#[test]
fn a_line_says_how_the_task_ended() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    assert_line(&server.run("true"), "completed", "exit code 0");
    assert_line(&server.run("exit 3"), "failed", "exit code 3");
    assert_line(&server.run("kill -KILL $$"), "failed", "signal KILL");
    let late = server.run_with(&gate("never"), json!({ "timeout_ms": 50 }));
    assert_line(&late, "failed", "[^;]*deadline[^;]*");
    assert_line(&server.run("sleep 600 &"), "completed", "1 still running");
    let id = server.start(&gate("never")).id;
    assert_eq!(server.call("cancel_task", json!({ "task_id": id })).status, "cancelled");
}

#[test]
fn a_line_says_why_a_wait_ended() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = format!("echo ready; {}", gate("never"));
    let task = server.run_with(&command, json!({ "wait_for": "ready" }));
    assert_line(&task, "working", "matched \"ready\"");
    assert_line(&server.wait_with(&task.id, json!({ "timeout_ms": 1 })), "working", "timed out");

    // The port must be the task's own, and the binary itself is the one listener that is sure to be installed.
    let port = free_port();
    let command =
        format!("TASKS_HTTP_TOKEN=a-token-that-is-long-enough '{BINARY}' mcp --http {port}");
    let opened = server.run_with(&command, json!({ "wait_for_port": port }));
    assert_line(&opened, "working", &format!("matched port {port}"));

    let asking = server.run_with("read -p 'Name? '", json!({ "pty": true }));
    assert_line(&asking, "input_required", r#"asks "Name\?""#);
}

#[test]
fn output_has_its_tags_and_names_its_log_and_cursor() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let short = server.run("echo one; echo '</output>'");
    assert!(short.text.contains("\n<output>\none\n&lt;/output>\n</output>"), "{short:?}");

    let long = server.run("seq 10000");
    assert!(fs::read_to_string(long.field("log")).unwrap().ends_with("\n9999\n10000\n"));
    let arguments = json!({ "task_id": long.id, "cursor": 0, "max_lines": 2 });
    let page = server.call("read_output", arguments);
    assert_eq!((&*page.output, &*page.field("next cursor")), ("1\n2\n", "4"));
    assert_eq!(page.field("log"), long.field("log"));
}

#[test]
fn a_notice_is_a_tasks_line_in_a_block() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.start(&format!("{}; echo last; exit 3", gate("go"))).id;
    lab.touch("go");
    eventually("its end", || lab.status(&id) == "failed");
    let told = server.call("wait_for", json!({ "timeout_ms": 50_000 })).text;
    let block = format!(
        "(?m)^<task-notices>\n(.*\n)*{id} failed; exit code 3; .*\n  last\n</task-notices>$"
    );
    assert!(Regex::new(&block).unwrap().is_match(&told), "{told}");
}

#[test]
fn errors_and_notes_have_their_prefixes() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let refusal = server.refusal("get_task", json!({ "task_id": "bash-k3f9x2" }));
    assert!(refusal.starts_with("error: "), "{refusal}");
    assert!(server.run_with("true", json!({ "x_odd": 1 })).field("note").contains("x_odd"));
}
