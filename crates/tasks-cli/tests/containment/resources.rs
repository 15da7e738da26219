//! What a host holds for its tasks, what they inherit, and what happens when descriptors run out.

use std::fs;

use serde_json::json;

use crate::support::{BINARY, Lab, Server, descriptors, eventually};

/// A server that a shell starts after running `setup`.
fn server_after(lab: &Lab, setup: &str) -> Server {
    let mut command = lab.program("bash");
    command.args(["-c", &format!("{setup}; exec \"$0\" mcp"), BINARY]);
    let mut server = Server::spawn(command);
    server.initialize("2025-06-18", json!({}));
    server
}

#[test]
fn descriptors_and_supervisors_are_returned() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let spawner: u32 = server.run("cut -d' ' -f4 /proc/$PPID/stat").output.trim().parse().unwrap();
    let host = server.pid();
    let open = || descriptors(host) + descriptors(spawner);
    let before = open();
    for _ in 0..40 {
        let id = server.start_with("sleep 600", json!({ "pty": true })).id;
        server.call("cancel_task", json!({ "task_id": id }));
        server.run("true");
    }
    eventually("the descriptors' return", || open() <= before + 8);
    let children =
        || fs::read_to_string(format!("/proc/{spawner}/task/{spawner}/children")).unwrap();
    eventually("one spare and no zombie", || children().split_whitespace().count() == 1);
}

#[test]
fn a_task_inherits_no_descriptor_ignored_signal_or_raised_limit() {
    let lab = Lab::new();
    let mut server = server_after(&lab, "exec 7</dev/null; trap '' HUP USR1; ulimit -Sn 300");
    let reply = server.run("ls /proc/$$/fd; ulimit -Sn; grep SigIgn /proc/self/status");
    assert_eq!(reply.output, "0\n1\n2\n300\nSigIgn:\t0000000000000000\n");
}

#[test]
fn running_out_of_descriptors_fails_one_start_and_no_other_task() {
    let lab = Lab::new();
    let mut server = server_after(&lab, "ulimit -n 80");
    let (mut ids, start) =
        (Vec::new(), json!({ "command": "read -p '> '", "pty": true, "yield_ms": 50_000 }));
    let failure = loop {
        let call = server.begin("start_task", start.clone());
        match server.finish(call) {
            reply if reply.status == "input_required" => ids.push(reply.id),
            reply => break reply,
        }
    };
    assert!(ids.len() > 2 && failure.text.contains("Too many open files"), "{failure:?}");
    for id in ids {
        let answer = json!({ "task_id": id, "enter": true, "yield_ms": 50_000 });
        assert_eq!(server.call("send_input", answer).status, "completed");
    }
    assert_eq!(server.run("true").status, "completed");
}
