//! What stdio may be made of, and what happens when the host leaves.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Lab, alive};

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
const PONG: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n";

#[test]
fn stdio_may_be_sockets() {
    let lab = Lab::new();
    let (mut near, far) = UnixStream::pair().unwrap();
    let (input, output) = (OwnedFd::from(far.try_clone().unwrap()), OwnedFd::from(far));
    let mut server = lab.command(&["mcp"]).stdin(input).stdout(output).spawn().unwrap();
    writeln!(near, "{PING}").unwrap();
    assert_eq!(BufReader::new(near).lines().next().unwrap().unwrap(), PONG.trim_end());
    assert!(server.wait().unwrap().success());
}

#[test]
fn stdio_may_be_files_and_the_last_line_unfinished() {
    let lab = Lab::new();
    fs::write(lab.dir.join("in"), PING).unwrap();
    let input = fs::File::open(lab.dir.join("in")).unwrap();
    let output = fs::File::create(lab.dir.join("out")).unwrap();
    assert!(lab.command(&["mcp"]).stdin(input).stdout(output).status().unwrap().success());
    assert_eq!(lab.read("out"), PONG);
}

#[test]
fn a_message_over_the_limit_harms_no_task() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let task = server.start("sleep 600");
    let huge = server.begin("start_task", json!({ "command": "x".repeat(9 << 20) }));
    assert!(server.response(huge)["error"]["message"].as_str().unwrap().contains("too large"));
    assert_eq!(server.call("get_task", json!({ "task_id": task.id })).status, "working");
}

#[test]
fn however_the_host_leaves_its_tasks_end_and_the_next_server_says_so() {
    for signal in [None, Some(Signal::TERM), Some(Signal::INT), Some(Signal::HUP)] {
        let lab = Lab::new();
        let mut server = lab.server(&["--owner", "me"]);
        let task = server.start("echo $$ >> pids; sleep 600");
        let pids = lab.pids(1);
        server.begin("wait_for", json!({ "task_ids": [task.id] }));
        match signal {
            Some(signal) => server.signal(signal),
            None => server.close_stdin(),
        }
        assert!(server.exited().success(), "{signal:?}");
        assert_eq!(alive(&pids), [0; 0]);
        assert_eq!(lab.server(&["--owner", "me"]).notices_of(&task.id), ["cancelled"]);
    }
}

#[test]
fn a_timer_waits_only_for_an_owner_who_can_return() {
    let lab = Lab::new();
    let timer = |flags: &[&str]| {
        let mut server = lab.server(flags);
        server.call("start_task", json!({ "delay_ms": 600_000, "message": "tea" })).id
    };
    let (named, unnamed) = (timer(&["--owner", "me"]), timer(&[]));
    assert_eq!([lab.status(&named), lab.status(&unnamed)], ["pending", "cancelled"]);

    let _back = lab.server(&["--owner", "me"]);
    crate::support::eventually("the timer runs with no call", || lab.status(&named) == "working");
}

#[test]
fn a_task_cannot_serve_as_another_owner() {
    let mut lab = Lab::new();
    lab.env.insert("TASKS_OWNER".into(), "me".into());
    let refused = lab.cli(&["mcp", "--owner", "you"]);
    assert!(refused.code == Some(1) && refused.stderr.contains("TASKS_OWNER"), "{refused:?}");
}

#[test]
fn arguments_and_a_list_of_one_may_come_as_json_text() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.call("start_task", r#"{"command": "true"}"#.into()).id;
    assert_eq!(server.call("get_task", json!({ "task_id": json!([id]).to_string() })).id, id);
}

#[test]
fn grep_shows_a_redrawn_line_as_it_was_left() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.run(r"printf '\rgot %d%%' $(seq 999); printf '\r\ngot\rnone\ngot all\n'").id;
    let found = server.call("read_output", json!({ "task_id": id, "grep": "got\n" }));
    assert_eq!(found.output, "got 999%\ngot all\n");
}
