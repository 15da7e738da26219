//! `start`, `wait`, `send`, `cancel` and `gc`.

use serde_json::json;

use crate::{
    finished, start,
    support::{Lab, alive, eventually},
};

#[test]
fn a_person_sees_feeds_and_stops_an_agents_task() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = "echo $$ >>pids; echo asking; read a; echo \"got $a\"; sleep 600";
    let id = server.run_with(command, json!({ "stdin": true, "wait_for": "asking" })).id;
    lab.cli(&["send", &id, "yes"]).ok();
    eventually("the answer", || lab.cli(&["logs", &id]).ok().contains("got yes"));
    assert_eq!(server.call("read_output", json!({ "task_id": id })).output, "got yes\n");

    assert!(lab.cli(&["cancel", &id, "--reason", "wrong branch"]).ok().contains("cancelled"));
    assert!(alive(&lab.pids(1)).is_empty());
    let notices = server.call("list_tasks", json!({})).notices;
    assert!(notices.last().unwrap().details.contains("by a person: wrong branch"), "{notices:?}");
}

#[test]
fn an_empty_command_or_owner_starts_nothing() {
    let lab = Lab::new();
    assert!(lab.cli(&["start", "--", " "]).error().contains("the command is empty"));
    assert!(lab.cli(&["start", "--owner=", "--", "true"]).error().contains("--owner is empty"));
    assert!(lab.ls().is_empty());
}

#[test]
fn wait_exits_with_the_tasks_code() {
    let lab = Lab::new();
    for (command, code) in [("true", 0), ("exit 42", 42), ("kill -TERM $$", 143)] {
        assert_eq!(lab.cli(&["wait", &start(&lab, &["--", command])]).code, Some(code));
    }
}

#[test]
fn a_wait_that_times_out_leaves_the_task_alone() {
    let lab = Lab::new();
    let id = start(&lab, &["--", "sleep 600"]);
    assert_eq!(lab.cli(&["wait", "--timeout", "50ms", &id]).code, Some(124));
    assert_eq!(lab.status(&id), "working");
}

#[test]
fn a_cancelled_task_that_exits_with_zero_is_no_success() {
    let lab = Lab::new();
    let id = start(&lab, &["--", "trap 'exit 0' TERM; echo $$ >>pids; sleep 600 & wait"]);
    lab.pids(1);
    lab.cli(&["cancel", &id]).ok();
    assert_eq!(lab.cli(&["wait", &id]).code, Some(1));
}

#[test]
fn send_types_text_presses_keys_and_ends_the_input() {
    let lab = Lab::new();
    let id = start(&lab, &["--stdin", "--", "cat"]);
    for what in [&["-n", "a"][..], &["--key", "tab"], &["-1"], &[""], &["last", "--eof"]] {
        lab.cli(&[&["send", &id], what].concat()).ok();
    }
    lab.cli(&["wait", &id]).ok();
    assert_eq!(lab.cli(&["logs", &id]).ok(), "a\t-1\n\nlast\n");
    assert!(lab.cli(&["send", &id, "late"]).error().contains(&id));
}

#[test]
fn send_pauses_and_resumes() {
    let lab = Lab::new();
    let id = start(&lab, &["--", "sleep 600"]);
    for (signal, status) in [("STOP", "paused"), ("sigcont", "working")] {
        lab.cli(&["send", &id, "--signal", signal]).ok();
        assert_eq!(lab.status(&id), status);
    }
}

#[test]
fn cancel_stops_nothing_if_one_id_is_wrong() {
    let lab = Lab::new();
    let [first, second] = [(); 2].map(|()| start(&lab, &["--", "sleep 600"]));
    lab.cli(&["cancel", &first, "nonsense"]).error();
    assert_eq!(lab.status(&first), "working");
    assert_eq!(lab.cli(&["cancel", &first, &second]).ok().matches("cancelled").count(), 2);
    eventually("the workers' exit", || lab.processes().is_empty());
}

#[test]
fn gc_removes_old_finished_tasks_with_their_logs() {
    let lab = Lab::new();
    finished(&lab, &["--", "echo done"]);
    eventually("its worker's exit", || lab.processes().is_empty());
    let log = std::path::PathBuf::from(lab.ls()[0]["log_path"].as_str().unwrap());
    let live = start(&lab, &["--", "sleep 600"]);
    assert_eq!(lab.cli(&["gc"]).ok(), "removed 0 tasks and 0 B of logs\n");
    assert!(log.exists());
    assert_eq!(lab.cli(&["gc", "--older-than", "0"]).ok(), "removed 1 task and 5 B of logs\n");
    assert!(!log.exists());
    assert_eq!(lab.ls().iter().map(|task| &task["id"]).collect::<Vec<_>>(), [&json!(live)]);
}
