//! Things that go wrong around a server. It says so, goes on, and recovers when they are put right.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod delays;
mod disk;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::Stdio,
};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use serde_json::json;
use support::{BINARY, Lab, Server, alive, descriptors, eventually, gate};

/// A server that the shell text `prepare` has been run for, under the program `wrapper`.
fn server_after(lab: &Lab, wrapper: &[&str], prepare: &str) -> Server {
    let mut command = lab.program("env");
    command.args(wrapper).args(["bash", "-ec", &format!("{prepare}; exec \"$0\" mcp"), BINARY]);
    let mut server = Server::spawn(command);
    server.initialize("2025-06-18", json!({}));
    server
}

fn server_with_mounts(lab: &Lab, mounts: &str) -> Server {
    server_after(lab, &["unshare", "--map-root-user", "--mount"], mounts)
}

/// Starts idle tasks until one cannot be had, and gives their ids and what was said of that one.
fn exhaust(server: &mut Server, pty: bool) -> (Vec<String>, String) {
    let mut ids = Vec::new();
    for _ in 0..60 {
        let task = json!({ "command": "echo up; exec sleep 600", "pty": pty, "wait_for": "up", "yield_ms": 50_000 });
        let call = server.begin("start_task", task);
        let reply = server.finish(call);
        if reply.is_error || reply.status != "working" {
            return (ids, reply.text);
        }
        ids.push(reply.id);
    }
    panic!("nothing ran out");
}

fn kibibytes(pid: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn running_out_of_descriptors_fails_only_new_tasks() {
    let lab = Lab::new();
    let mut server = server_after(&lab, &[], "ulimit -n 64");
    server.run("echo first");
    let before = descriptors(server.pid());
    // Some descriptors are open for a moment only, so how many tasks fit differs from round to
    // round, and `before` may be a few too high. A leak adds up over the rounds.
    for _ in 0..8 {
        let (ids, complaint) = exhaust(&mut server, false);
        assert!(ids.len() > 2 && complaint.contains("open files"), "{complaint}");
        for id in &ids {
            assert_eq!(server.call("cancel_task", json!({ "task_id": id })).status, "cancelled");
        }
        assert_eq!(server.run("echo again").output, "again\n");
    }
    eventually("the descriptors' return", || descriptors(server.pid()) <= before);
}

#[test]
fn a_flood_is_kept_whole_when_no_descriptor_is_left() {
    let lab = Lab::new();
    let mut server = server_after(&lab, &[], "ulimit -n 64");
    let flood = "0123456789abcde\n".repeat(1 << 18);
    fs::write(lab.dir.join("flood"), &flood).unwrap();
    let command = format!("echo up; {}; cat flood; touch sent; {}", gate("go"), gate("end"));
    let task = server.run_with(&command, json!({ "wait_for": "up" }));
    let log = server.call("get_task", json!({ "task_id": task.id })).field("log");

    let pid = Pid::from_raw(server.pid().cast_signed());
    let none = Rlimit { current: Some(3), maximum: Some(64) };
    let limit = prlimit(pid, Resource::Nofile, none).unwrap();
    lab.touch("go");
    eventually("the flood's end", || lab.dir.join("sent").exists());
    prlimit(pid, Resource::Nofile, limit).unwrap();

    lab.touch("end");
    assert_eq!(server.wait(&task.id).status, "completed");
    assert!(fs::read_to_string(log).unwrap() == format!("up\n{flood}"));
}

#[test]
#[ignore = "needs user namespaces, to mount a small devpts"]
fn running_out_of_terminals_fails_only_new_terminals() {
    let lab = Lab::new();
    let mut server =
        server_with_mounts(&lab, "mount -t devpts -o newinstance,max=2,ptmxmode=666 few /dev/pts");
    let (ids, complaint) = exhaust(&mut server, true);
    assert!(ids.len() == 2 && complaint.contains("without pty"), "{complaint}");
    assert_eq!(server.run("echo pipes").output, "pipes\n");
    server.call("cancel_task", json!({ "task_id": ids[0] }));
    assert_eq!(server.run_with("echo again", json!({ "pty": true })).output, "again\n");
}

#[test]
fn a_task_that_follows_its_own_log_stays_under_the_cap() {
    let lab = Lab::new();
    let mut server = lab.server(&["--max-log-bytes", "1MiB"]);
    let task =
        server.start(&format!("echo seed; {}; while :; do cat \"$(<log)\"; done", gate("go")));
    let log = server.call("get_task", json!({ "task_id": task.id })).field("log");
    fs::write(lab.dir.join("log"), &log).unwrap();
    lab.touch("go");

    eventually("ten times the cap", || lab.ls()[0]["output_bytes"].as_u64() > Some(10 << 20));
    assert_eq!(server.run("echo other").output, "other\n");
    let end = server.call("cancel_task", json!({ "task_id": task.id }));
    assert!(end.status == "cancelled" && end.output.starts_with("seed\n"), "{end:?}");
    assert!(Path::new(&log).metadata().unwrap().len() <= 1 << 20);
    assert!(kibibytes(server.pid(), "VmHWM:") < 64 << 10);
}

#[test]
fn a_client_that_stops_reading_stalls_no_task_and_loses_no_answer() {
    const CALLS: usize = 3000;
    let lab = Lab::new();
    let mut server =
        lab.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdin, mut answers) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut send = move |id: usize, method: &str, params| {
        writeln!(
            stdin,
            "{}",
            json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
        )
        .unwrap();
    };
    let client = json!({ "name": "test", "version": "1" });
    send(
        0,
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
    );
    answers.next().unwrap().unwrap();
    let command = format!("seq 20000; {}; yes | head -c 20M", gate("go"));
    let arguments = json!({ "command": command, "wait_for": "^20000", "yield_ms": 50_000 });
    send(1, "tools/call", json!({ "name": "start_task", "arguments": arguments }));
    answers.next().unwrap().unwrap();
    let id = lab.ls()[0]["id"].as_str().unwrap().to_owned();

    // Unread, the answers would come to 100 MiB.
    let read = json!({ "task_id": id, "cursor": 0, "max_bytes": 30_000, "max_lines": 2000 });
    let asker = std::thread::spawn(move || {
        (0..CALLS).for_each(|n| {
            send(2 + n, "tools/call", json!({ "name": "read_output", "arguments": read }))
        });
        send
    });
    lab.touch("go");
    eventually("the task's end", || lab.status(&id) == "completed");
    assert!(kibibytes(server.id(), "VmHWM:") < 80 << 10);

    assert_eq!(
        answers
            .by_ref()
            .take(CALLS)
            .filter(|line| line.as_ref().unwrap().contains("\"id\""))
            .count(),
        CALLS
    );
    drop(asker.join().unwrap());
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_killed_supervisor_costs_neither_the_outcome_nor_the_containment() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let daemon = "(setsid sh -c 'echo $$ >>pids; exec sleep 600' &)";
    let task = server.start(&format!("echo $PPID >>pids; {daemon}; {}; exit 6", gate("go")));
    let pids = lab.pids(2);
    kill_process(Pid::from_raw(pids[0] as i32).unwrap(), Signal::KILL).unwrap();
    eventually("the supervisor's death", || alive(&pids[..1]).is_empty());

    lab.touch("go");
    assert!(server.wait(&task.id).details.contains("exit code 6"));
    server.call("cancel_task", json!({ "task_id": task.id }));
    assert!(alive(&pids).is_empty());
    assert_eq!(server.run("echo again").output, "again\n");
}

#[test]
fn a_limit_on_file_size_stops_the_log_and_not_the_server() {
    let lab = Lab::new();
    let mut server = server_after(&lab, &[], "ulimit -f 2048");
    let flood = server.run("yes | head -c 10M; exit 3");
    assert!(flood.details.contains("exit code 3") && flood.body.contains("too large"), "{flood:?}");
    assert_eq!(server.run("echo again").output, "again\n");
}
