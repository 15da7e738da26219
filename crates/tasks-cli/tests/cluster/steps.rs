//! A script's steps, when a worker runs it.

use super::*;

const AGENT: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../tasks-subagent/tests/scripted-agent.sh");

fn lab_with_agent() -> Lab {
    let lab = lab_on(&SHARED, "2s");
    lab.config(format!("[agents.scripted]\ncommand = 'bash'\nargs = [{AGENT:?}]"));
    lab
}

#[test]
#[ignore = "needs PostgreSQL"]
fn steps_need_no_slot_and_another_worker_replays_them_after_a_crash() {
    let lab = lab_with_agent();
    let (mut server, first) = (lab.server(&[]), Worker::start(&lab, &["--slots", "1"]));
    let script = r#"tasks step --key a -- 'echo a >>runs; echo "[$TASKS_DATABASE_URL]"'
        tasks agent --key b 'echo b >>runs; say answer'
        tasks step --key c -- 'test -e ok || { echo $$ >pids; sleep 600; }'"#;
    let id = server.start(script).id;
    lab.pids(1);
    drop(first);
    assert_eq!(server.wait(&id).status, "lost");

    lab.touch("ok");
    let _second = Worker::start(&lab, &["--slots", "1"]);
    let id = server.call("start_task", json!({ "restart": id, "yield_ms": 0 })).id;
    assert_eq!(server.wait(&id).field("steps"), "3 completed");
    assert_eq!((&*lab.cli(&["logs", &id]).ok(), &*lab.read("runs")), ("[]\nanswer\n", "a\nb\n"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_front_end_cancels_one_step_and_then_its_script() {
    let lab = lab_with_agent();
    let (mut server, _worker) = (lab.server(&[]), Worker::start(&lab, &[]));
    let id = server
        .start(&format!("for n in one two; do tasks step --label $n -- '{TREE}' & done; wait"))
        .id;
    let pids = lab.pids(4);
    assert_eq!(server.call("cancel_task", json!({ "task_id": "one" })).status, "cancelled");
    assert_eq!(alive(&pids).len(), 2);
    assert_eq!(server.call("cancel_task", json!({ "task_id": id })).field("steps"), "2 cancelled");
    assert!(alive(&pids).is_empty());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_step_with_no_script_needs_no_worker() {
    let lab = lab_with_agent();
    assert_eq!(lab.cli(&["step", "--", "echo \"[$TASKS_DATABASE_URL]\""]).ok(), "[]\n");
    assert_eq!(lab.cli(&["agent", "say answer"]).ok(), "answer\n");
}
