//! Stopping a step, and stopping its script.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{
    await_steps, get, lab_with, steps_of,
    support::{Lab, alive, eventually},
};

/// It notes each TERM, and has a child that ignores those.
const STUBBORN: &str = r#"trap "echo term >>terms" TERM; (trap "" TERM; exec sleep 600) &
    echo $$ $! >>pids; while :; do wait; done"#;

#[test]
fn a_cancel_of_the_script_cancels_steps_of_every_kind_and_asks_each_once() {
    let lab = lab_with("max_tasks = 3\ngrace = '500ms'");
    let mut server = lab.server(&[]);
    let script = server.start(&format!(
        r#"tasks step -- '{STUBBORN}' &
        tasks step -- tasks step -- 'echo $$ >>pids; sleep 600' &
        tasks agent 'echo $$ >>pids; await_cancel' &
        until [ $(cat pids | wc -w) = 4 ]; do sleep 0.02; done 2>/dev/null
        tasks step -- touch ran"#
    ));
    await_steps(&mut server, &script.id, "3 working, 1 pending");
    let reply = server.call("cancel_task", json!({ "task_id": script.id }));
    assert_eq!(reply.field("steps"), "4 cancelled");
    assert!(lab.ls().iter().all(|task| task["status"] == "cancelled"), "{:?}", lab.ls());
    assert_eq!(lab.processes(), [server.pid()]);
    assert_eq!((&*lab.read("terms"), lab.dir.join("ran").exists()), ("term\n", false));
}

#[test]
fn one_step_is_cancelled_by_its_id_and_the_script_goes_on() {
    let lab = lab_with("grace = '200ms'");
    let mut server = lab.server(&[]);
    let script = server.start(&format!("tasks step -- '{STUBBORN}'; echo code=$?"));
    let (pids, step) = (lab.pids(2), steps_of(&lab, &script.id).remove(0));
    let stranger = lab.server(&[]).refusal("cancel_task", json!({ "task_id": step["id"] }));
    assert!(stranger.contains("there is no task"), "{stranger}");
    let cancel = json!({ "task_id": step["id"], "reason": "too slow" });
    assert_eq!(server.call("cancel_task", cancel).status, "cancelled");
    assert!(alive(&pids).is_empty());
    let output = server.wait(&script.id).output;
    assert!(output.ends_with("cancelled: too slow\ncode=137\n"), "{output}");
}

#[test]
fn a_deadline_fails_the_step_even_if_it_then_exits_with_zero() {
    let lab = Lab::new();
    let step = r#"tasks step --deadline 1s -- 'trap "exit 0" TERM; sleep 600 & wait'"#;
    let reply = lab.server(&[]).run(step);
    assert_eq!((&*reply.status, &*reply.field("steps")), ("failed", "1 failed"));
    assert!(reply.output.contains("deadline of 1s passed"), "{reply:?}");
}

#[test]
fn a_step_whose_caller_is_killed_is_cancelled() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let script = "tasks step -- '(sleep 600 & echo $! >>pids); echo $$ >>pids; sleep 600' &
        until [ -e go ]; do sleep 0.02; done; kill -9 $!; sleep 600";
    let (script, pids) = (server.start(script), lab.pids(2));
    lab.touch("go");
    await_steps(&mut server, &script.id, "1 cancelled");
    assert!(alive(&pids).is_empty());
}

#[test]
fn a_killed_host_loses_its_steps_and_leaves_none_running() {
    let lab = Lab::new();
    let mut server = lab.server(&["--owner", "me"]);
    let script = server.start("tasks step -- true; tasks step -- 'echo $$ >>pids; sleep 600'");
    await_steps(&mut server, &script.id, "1 completed, 1 working");
    lab.pids(1);
    server.kill();
    eventually("no survivors", || lab.processes().is_empty());
    let reply = get(&mut lab.server(&["--owner", "me"]), &script.id);
    assert_eq!((&*reply.status, &*reply.field("steps")), ("lost", "1 completed, 1 lost"));
}

#[test]
fn outside_a_task_a_signal_stops_the_step_and_then_ends_the_command() {
    for signal in [Signal::INT, Signal::KILL] {
        let lab = Lab::new();
        let mut step = lab.command(&["step", "--", "echo $$ >pids; sleep 600"]).spawn().unwrap();
        let pids = lab.pids(1);
        kill_process(Pid::from_child(&step), signal).unwrap();
        assert_eq!(step.wait().unwrap().signal(), Some(signal.as_raw()));
        eventually("its end", || alive(&pids).is_empty());
        assert_eq!(lab.ls()[0]["status"], if signal == Signal::INT { "cancelled" } else { "lost" });
    }
}
