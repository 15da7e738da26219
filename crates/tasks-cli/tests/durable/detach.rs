//! Tasks that outlive their host.

use std::fs;

use serde_json::json;
use tasks_os::inspect::command_line;

use crate::{
    PROJECT,
    support::{BINARY, Lab, Run, Server, alive, eventually, gate},
};

/// What a server of release 1 writes to a worker for `echo $0`.
const RELEASE_1_REQUEST: &str = r#"["cli", {
    "kind": "bash", "args": {"command": "echo $0", "pty": false, "stdin": false}, "label": null,
    "deadline": null, "notify": "wake", "after": [], "detach": true, "transient": false,
    "watches": [], "call_id": null, "key": null
}]"#;

#[test]
fn a_detached_task_outlives_its_host_and_its_worker_ends_with_it() {
    let lab = Lab::new();
    let mut server = lab.server(PROJECT);
    let command = format!("echo $$ >>pids; {}; echo later; exit 5", gate("go"));
    let id = server.start_with(&command, json!({ "detach": true })).id;
    let pids = lab.pids(1);
    // Some hosts kill their server's whole process group.
    let group = rustix::process::Pid::from_raw(server.pid() as i32).unwrap();
    rustix::process::kill_process_group(group, rustix::process::Signal::KILL).unwrap();
    server.exited();
    assert_eq!((lab.status(&id).as_str(), alive(&pids)), ("working", pids));
    lab.touch("go");
    assert_eq!(lab.cli(&["wait", &id]).code, Some(5));
    eventually("nothing left running", || lab.processes().is_empty());

    let mut again = lab.server(PROJECT);
    assert_eq!(again.notices_of(&id), ["failed"]);
    assert_eq!(again.call("read_output", json!({ "task_id": id })).output, "later\n");
}

#[test]
fn the_next_server_feeds_and_cancels_it_on_pipes_and_on_a_pty() {
    for input in ["stdin", "pty"] {
        let lab = Lab::new();
        let mut server = lab.server(PROJECT);
        let command = "echo $$ >>pids; while read -r line; do echo \"got $line\"; done";
        let id = server.start_with(command, json!({ "detach": true, input: true })).id;
        server.close_stdin();
        assert!(server.exited().success());

        let mut again = lab.server(PROJECT);
        let typed =
            json!({ "task_id": id, "text": "it", "wait_for": "got it", "yield_ms": 50_000 });
        assert!(again.call("send_input", typed).details.contains("matched"));
        if input == "pty" {
            let screen = again.call("read_output", json!({ "task_id": id, "screen": true }));
            assert!(screen.text.contains("got it"), "{screen:?}");
        }
        assert_eq!(again.call("cancel_task", json!({ "task_id": id })).status, "cancelled");
        assert!(alive(&lab.pids(1)).is_empty());
    }
}

#[test]
fn it_keeps_its_watch_its_log_cap_and_its_environment() {
    let lab = Lab::new();
    let mut server = lab.server(&[PROJECT, &["--max-log-bytes", "64KiB"]].concat());
    let command = format!("{}; seq 200000; echo \"ready $WORD\"; sleep 600", gate("go"));
    let more = json!({ "detach": true, "wait_for": "ready", "env": ["WORD=set"] });
    let id = server.start_with(&command, more).id;
    server.kill();
    lab.touch("go");
    eventually("the last line", || lab.cli(&["logs", "-n1", &id]).ok() == "ready set\n");
    let logs = lab.cli(&["logs", &id]);
    assert!(logs.stdout.starts_with("1\n2\n") && logs.stdout.len() <= 64 << 10);
    assert!(logs.stderr.contains("no longer in the log"), "{}", logs.stderr);
    let woken = lab.server(PROJECT).call("wait_for", json!({ "timeout_ms": 50_000 }));
    assert!(woken.text.contains(&format!("{id} working; matched")), "{woken:?}");
}

#[test]
fn it_has_a_deadline_even_if_it_names_none() {
    let lab = Lab::new();
    let id = lab.cli(&["start", "--detached-deadline", "100ms", "--", "sleep 600"]).ok();
    assert!(lab.cli(&["wait", &id]).stderr.contains("deadline"));
}

#[test]
fn it_may_follow_a_task_of_a_host_that_is_gone() {
    let lab = Lab::new();
    let mut server = lab.server(PROJECT);
    let first = server.start_with(&gate("go"), json!({ "detach": true })).id;
    let second = server.start_with("echo second", json!({ "detach": true, "after": [first] })).id;
    server.kill();
    lab.touch("go");
    lab.cli(&["wait", &second]).ok();
    assert_eq!(lab.cli(&["logs", &second]).ok(), "second\n");
}

#[test]
fn a_killed_worker_leaves_a_lost_task_and_no_process() {
    let lab = Lab::new();
    let id = lab.cli(&["start", "--", "echo $$ >>pids; sleep 600"]).ok();
    lab.pids(1);
    let is_worker = |&pid: &u32| command_line(pid).get(1).is_some_and(|it| it == "detached");
    let worker = lab.processes().into_iter().find(is_worker).unwrap();
    let worker = rustix::process::Pid::from_raw(worker as i32).unwrap();
    rustix::process::kill_process(worker, rustix::process::Signal::KILL).unwrap();
    eventually("nothing left running", || lab.processes().is_empty());
    assert_eq!(lab.status(id.trim()), "lost");
}

#[test]
fn a_worker_holds_none_of_its_callers_descriptors() {
    let lab = Lab::new();
    let mut shell = lab.program("bash");
    shell.args(["-c", r#""$0" start -- 'sleep 600' 20>&1 | cat"#, BINARY]);
    assert_eq!(lab.status(Run::of(shell, "").ok().trim()), "working");
}

#[test]
fn a_detached_task_gets_the_original_limit_on_open_files() {
    let lab = Lab::new();
    let mut shell = lab.program("bash");
    shell.args(["-c", r#"ulimit -Sn 200; exec "$0" mcp"#, BINARY]);
    let mut server = Server::spawn(shell);
    server.initialize("2025-06-18", json!({}));
    assert_eq!(server.run_with("ulimit -n", json!({ "detach": true })).output, "200\n");
}

#[test]
fn it_uses_its_servers_store_and_settings_whatever_becomes_of_the_file() {
    let mut lab = Lab::new();
    lab.env.remove("TASKS_HOME");
    lab.config("home = '~/old'\nsandbox = 'env SETTINGS=old'");
    let mut server = lab.server(&[]);
    let mut check = || {
        let reply = server.run_with("echo $SETTINGS", json!({ "detach": true }));
        assert_eq!((reply.status.as_str(), reply.output.as_str()), ("completed", "old\n"));
    };
    for text in ["home = '~/new'\nsandbox = 'env SETTINGS=new'", "not TOML"] {
        lab.config(text);
        check();
    }
    fs::remove_dir_all(lab.root.join(".config")).unwrap();
    check();
    assert!(!lab.root.join("new").exists() && !lab.root.join(".local").exists());
}

#[test]
fn it_starts_after_its_servers_program_was_deleted_or_replaced() {
    let lab = Lab::new();
    // A copy made by this process could still be open for writing in another test's fork.
    assert!(lab.program("cp").args([BINARY, "../tasks"]).status().unwrap().success());
    let program = lab.root.join("tasks");
    let mut command = lab.program(&program);
    command.args(["mcp", "--home", "../state"]);
    let mut server = Server::spawn(command);
    server.initialize("2025-06-18", json!({}));
    let mut check = || {
        let reply = server.run_with("echo ran", json!({ "detach": true, "cwd": lab.root }));
        assert_eq!(reply.output, "ran\n", "{reply:?}");
    };
    fs::remove_file(&program).unwrap();
    check();
    fs::write(&program, "another program").unwrap();
    check();
}

#[test]
fn it_starts_after_its_servers_folder_has_gone() {
    let lab = Lab::new();
    fs::write(lab.dir.join("own.toml"), "sandbox = 'env SETTINGS=own'").unwrap();
    let mut server = lab.server(&["--config", "own.toml"]);
    fs::remove_dir_all(&lab.dir).unwrap();
    let reply = server.run_with("echo $SETTINGS", json!({ "detach": true, "cwd": lab.root }));
    assert_eq!(reply.output, "own\n", "{reply:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn no_secret_of_the_settings_shows_in_a_command_line_or_reaches_the_task() {
    let lab = Lab::new();
    lab.config("[http_tokens]\nann = 'hunter2'\n[agents.a]\ncommand = 'a'\nenv.KEY = 'hunter2'");
    let command = "env; cat; echo listed; sleep 600";
    let mut server = lab.server(&["--output-bytes=64KiB"]);
    let reply = server.run_with(command, json!({ "detach": true, "wait_for": "^listed" }));
    assert!(reply.output.contains("PATH=") && !reply.output.contains("hunter2"), "{reply:?}");
    let read = |pid, file| fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let pids = lab.processes();
    for &pid in &pids {
        assert!(!(read(pid, "cmdline") + &read(pid, "environ")).contains("hunter2"));
    }
    let worker = pids.iter().find(|&&pid| read(pid, "cmdline").contains("\0detached\0")).unwrap();
    assert!(read(*worker, "cmdline").starts_with(BINARY));
    assert_eq!(read(*worker, "comm"), "tasks\n");
}

#[test]
fn a_worker_still_takes_the_request_of_a_release_1_server() {
    let lab = Lab::new();
    let run = lab.cli_with_input(&["detached", "--shell=sh"], RELEASE_1_REQUEST);
    let answer: serde_json::Value = serde_json::from_str(&run.ok()).unwrap();
    assert_eq!(lab.cli(&["logs", answer["Ok"].as_str().unwrap()]).ok(), "sh\n");
}
