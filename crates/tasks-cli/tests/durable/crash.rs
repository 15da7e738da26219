//! A server that is killed.

use serde_json::json;

use crate::{
    PROJECT,
    support::{Lab, alive, eventually, gate},
};

#[test]
fn a_crash_keeps_history_and_admits_what_is_lost() {
    let lab = Lab::new();
    let mut server = lab.server(PROJECT);
    let done = server.run("echo kept").id;
    let command = "echo ran >>runs; echo $$ >>pids; echo partial; sleep 600";
    let running = server.run_with(command, json!({ "wait_for": "partial" })).id;
    // The server commits a result after writing it, so a later call shows that it has.
    server.call("list_tasks", json!({}));
    eventually("the commits", || lab.ls().iter().all(|task| task["read_position"] != 0));
    server.kill();

    let mut again = lab.server(PROJECT);
    assert_eq!(again.notices_of(&running), ["lost"]);
    assert!(again.notices_of(&done).is_empty());
    for (id, output) in [(&done, "kept\n"), (&running, "partial\n")] {
        assert_eq!(again.call("read_output", json!({ "task_id": id })).output, "");
        let all = again.call("read_output", json!({ "task_id": id, "cursor": 0 }));
        assert_eq!(all.output, output);
    }
    eventually("the command's end", || alive(&lab.pids(1)).is_empty());
    assert_eq!(lab.read("runs"), "ran\n");
}

#[test]
fn an_undelivered_notice_and_unread_output_wait_for_their_owner() {
    let lab = Lab::new();
    let mut server = lab.server(PROJECT);
    let id = server.start(&format!("{}; echo unread; exit 2", gate("go"))).id;
    lab.touch("go");
    assert_eq!(lab.cli(&["wait", &id]).code, Some(2));
    server.kill();
    assert!(lab.server(&["--owner", "stranger"]).notices_of(&id).is_empty());
    let mut again = lab.server(PROJECT);
    assert_eq!(again.notices_of(&id), ["failed"]);
    assert_eq!(again.call("read_output", json!({ "task_id": id })).output, "unread\n");
}

#[test]
fn a_wait_in_another_process_ends_when_the_runner_dies() {
    let lab = Lab::new();
    let (mut first, mut second) = (lab.server(PROJECT), lab.server(PROJECT));
    let id = first.start("sleep 600").id;
    let waiting = second.begin("wait_for", json!({ "task_ids": [id], "timeout_ms": 50_000 }));
    assert_eq!(second.call("get_task", json!({ "task_id": id })).status, "working");
    first.kill();
    assert_eq!(second.finish(waiting).status, "lost");
    assert_eq!(lab.cli(&["wait", &id]).code, Some(1));
}

#[test]
fn a_second_server_disturbs_nothing() {
    let lab = Lab::new();
    let mut first = lab.server(&[]);
    let id = first.start("sleep 600").id;
    let mut second = lab.server(&[]);
    assert!(!second.call("list_tasks", json!({})).text.contains(&id));
    second.close_stdin();
    assert!(second.exited().success());
    assert_eq!(first.call("get_task", json!({ "task_id": id })).status, "working");
}

#[test]
fn a_suspended_server_has_not_crashed() {
    let lab = Lab::new();
    let mut server = lab.server(PROJECT);
    let id = server.run_with("echo up; sleep 600", json!({ "wait_for": "up" })).id;
    eventually("its commit", || lab.ls()[0]["read_position"] != 0);
    server.signal(rustix::process::Signal::STOP);
    assert_eq!(lab.status(&id), "working");
    server.signal(rustix::process::Signal::CONT);
}
