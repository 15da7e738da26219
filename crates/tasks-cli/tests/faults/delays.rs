//! One slow thing holds up no other: a locked store, a costly pattern, a suspended server.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Lab, alive, eventually, gate};

#[test]
fn a_locked_store_and_a_start_that_waits_for_it_hold_up_no_stop_and_no_answer() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let endless = "echo $$ >>pids; exec sleep 600";
    let [cancelled, signalled] = [(); 2].map(|()| server.start(endless).id);
    let detached = server.start_with(endless, json!({ "detach": true })).id;
    let late = server.start_with(endless, json!({ "timeout_ms": 2000 })).id;
    let pids = lab.pids(4);
    let lock = rusqlite::Connection::open(lab.state.join("tasks.db")).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let stuck = server.begin("start_task", json!({ "command": "echo stored" }));

    assert_eq!(server.call("cancel_task", json!({ "task_id": cancelled })).status, "cancelled");
    let end = server.call("send_input", json!({ "task_id": signalled, "signal": "KILL" }));
    assert!(end.details.contains("signal KILL"), "{end:?}");
    assert!(server.wait(&late).details.contains("deadline"));
    assert!(lab.cli(&["cancel", &detached]).ok().contains("cancelled"));
    assert!(alive(&pids).is_empty());

    drop(lock);
    assert_eq!(server.finish(stuck).output, "stored\n");
    eventually("the outcomes' storing", || lab.ls().iter().all(|task| task["live"] == false));
    for id in [cancelled, signalled, late] {
        assert!(server.notices_of(&id).len() <= 1, "{id} was told twice");
    }
}

#[test]
fn a_command_that_ended_in_time_is_judged_by_its_exit_though_the_server_was_suspended() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = format!("echo $$ >>pids; {}", gate("go"));
    let build = server.start_with(&command, json!({ "timeout_ms": 3000 })).id;
    let next = server.start_with("true", json!({ "after": [build] })).id;
    let pids = lab.pids(1);
    server.signal(Signal::STOP);
    lab.touch("go");
    eventually("the command's end", || alive(&pids).is_empty());
    // Only the clock can tell that the deadline has passed.
    std::thread::sleep(std::time::Duration::from_millis(3100));
    server.signal(Signal::CONT);
    assert_eq!([server.wait(&build).status, server.wait(&next).status], ["completed"; 2]);
}

#[test]
fn a_search_that_cannot_finish_keeps_its_timeout_and_says_how_far_it_got() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = "head -c 48M /dev/urandom | base64 -w 4000; echo '=== end'; sleep 600";
    let task = server.run_with(command, json!({ "wait_for": "=== end" }));
    let slow_to_compile = format!("(?i){}", r"\p{Any}".repeat(500));
    for pattern in ["[a-m].{900}[!]", &slow_to_compile] {
        let seen = server.wait_with(&task.id, json!({ "pattern": pattern, "timeout_ms": 100 }));
        assert!(seen.details.contains("timed out; the search got only to cursor"), "{seen:?}");
    }
    assert_eq!(server.call("cancel_task", json!({ "task_id": task.id })).status, "cancelled");
}

#[test]
fn a_wait_for_a_notice_that_a_locked_store_cannot_lease_names_its_task() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let task = server.start(&gate("go"));
    lab.touch("go");
    lab.cli(&["wait", &task.id]).ok();
    let lock = rusqlite::Connection::open(lab.state.join("tasks.db")).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let error = server.refusal("wait_for", json!({}));
    assert!(error.contains(&task.id) && error.contains("locked"), "{error}");
    assert_eq!(server.call("get_task", json!({ "task_id": task.id })).status, "completed");
}

#[test]
fn a_pause_holds_the_deadline_though_a_slow_watch_delays_its_report() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let more = json!({ "wait_for": "[a-m].{900}[!]", "timeout_ms": 3000 });
    let task = server.start_with("echo $$ >>pids; exec base64 -w 4000 /dev/urandom", more);
    let pids = lab.pids(1);
    server.begin("send_input", json!({ "task_id": task.id, "signal": "STOP" }));
    let waited = server.wait_with(&task.id, json!({ "timeout_ms": 4000 }));
    assert!(!waited.details.contains("deadline") && alive(&pids) == pids, "{waited:?}");
}
