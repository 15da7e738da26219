//! Waiting for room and in queues, and the limits of a script.

use serde_json::json;

use crate::{
    await_steps, lab_with,
    support::{BINARY, Server, eventually, gate},
};

/// It fails if another runs at the same time.
const ALONE: &str = "mkdir busy && sleep 0.05 && rmdir busy";

#[test]
fn steps_past_the_owners_limit_wait_and_run_in_the_end() {
    let lab = lab_with("max_tasks = 2");
    let mut server = lab.server(&[]);
    let script = server.start(&format!("seq 5 | xargs -P5 -I@ tasks step -- '{}'", gate("go")));
    await_steps(&mut server, &script.id, "2 working, 3 pending");
    assert_eq!(server.run("true").status, "completed", "steps take none of the owner's room");
    lab.touch("go");
    assert_eq!(server.wait(&script.id).field("steps"), "5 completed");
}

#[test]
fn room_for_one_task_is_enough_for_steps_in_steps_and_for_steps_with_no_script() {
    let lab = lab_with("max_tasks = 1");
    let fan_out = format!("seq 4 | xargs -P4 -I@ tasks step -- tasks step -- '{ALONE}'");
    assert_eq!(lab.server(&[]).run(&fan_out).field("steps"), "4 completed");
    let alone = || lab.cli(&["step", "--", ALONE]).ok();
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(alone))));
}

#[test]
fn steps_take_turns_in_a_queue_even_if_their_script_holds_it() {
    let lab = lab_with("[queues.dirs]\nmatch = 'mkdir'");
    let mut server = lab.server(&[]);
    for (flag, options) in [("", json!({})), ("--queue q", json!({ "queue": "q" }))] {
        let script = format!("seq 4 | xargs -P4 -I@ tasks step {flag} -- '{ALONE}'");
        assert_eq!(server.run_with(&script, options).field("steps"), "4 completed");
    }
}

#[test]
fn a_step_waits_for_another_owners_task_in_its_queue() {
    let lab = lab_with("");
    let (mut server, mut other) = (lab.server(&[]), lab.server(&[]));
    other.start_with(&gate("go"), json!({ "queue": "q" }));
    let script = server.start("tasks step --queue q -- test -e go");
    await_steps(&mut server, &script.id, "1 pending");
    lab.touch("go");
    assert_eq!(server.wait(&script.id).status, "completed");
}

#[test]
fn a_script_has_at_most_max_steps_with_those_of_its_steps() {
    let lab = lab_with("max_steps = 3");
    let script = "tasks step -- tasks step -- true; tasks step -- true; tasks step -- touch ran";
    let reply = lab.server(&[]).run(script);
    assert!(reply.status == "failed" && reply.output.contains("3 steps (max_steps)"), "{reply:?}");
    assert!(!lab.dir.join("ran").exists());
}

#[test]
fn steps_count_toward_the_depth() {
    let lab = lab_with("max_depth = 2");
    let mut server = lab.server(&[]);
    assert_eq!(server.run("tasks step -- tasks agent 'say deep'").output, "deep\n");
    for last in ["step -- true", "agent 'say deeper'"] {
        let reply = server.run(&format!("tasks step -- tasks step -- tasks {last}"));
        assert!(reply.status == "failed" && reply.output.contains("max_depth"), "{reply:?}");
    }
}

#[test]
fn a_pipeline_of_steps_needs_room_for_one() {
    let lab = lab_with("max_tasks = 1");
    let script = "tasks step -- seq 200000 | tasks step -- cat | sort | tasks step -- grep -c .";
    assert_eq!(lab.server(&[]).run(script).output, "200000\n");
}

#[test]
fn steps_that_would_use_up_the_descriptors_are_refused_and_the_others_end() {
    let lab = lab_with("max_tasks = 1");
    let mut bash = lab.program("bash");
    let script = format!("seq 55 | xargs -P55 -I@ tasks step -- '{}' 2>errors", gate("go"));
    bash.args(["-c", r#"ulimit -n 150; exec "$0" mcp"#, BINARY]);
    let mut server = Server::spawn(bash);
    server.initialize("2025-06-18", json!({}));
    let id = server.start(&script).id;
    eventually("the refusals", || lab.read("errors").matches("limit on open files").count() == 5);
    lab.touch("go");
    assert_eq!(server.wait(&id).field("steps"), "50 completed");
}
