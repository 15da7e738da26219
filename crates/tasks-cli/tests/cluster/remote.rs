//! All that a model or a person does with a task, when a worker runs it.

use super::*;
use crate::{
    screen::Screen,
    web::{TOKENS, Web},
};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_command_waits_for_its_pool_and_runs_there_without_the_url() {
    let lab = lab_on(&SHARED, "20s");
    let mut server = lab.server(&["--pool", "big"]);
    let _other = Worker::start(&lab, &[]);
    // The folder is the worker's, so the front end cannot ask for it to exist.
    let more = json!({ "cwd": "later", "env": ["WORD=mine"] });
    let task = server.start_with("pwd; echo \"[$WORD $TASKS_DATABASE_URL]\"", more);
    let waiting = server.wait_with(&task.id, json!({ "timeout_ms": 500 }));
    assert!(waiting.status == "pending" && waiting.details.contains("\"big\""), "{waiting:?}");

    std::fs::create_dir(lab.dir.join("later")).unwrap();
    let _worker = Worker::start(&lab, &["--pool", "big", "--name", "builder-7"]);
    assert_eq!(server.wait(&task.id).output, format!("{}/later\n[mine ]\n", lab.dir.display()));
    assert_eq!(lab.ls()[0]["worker"], "builder-7");
    assert!(server.call("get_task", json!({ "task_id": task.id })).text.contains("builder-7"));
    assert_eq!(server.run_with("true", json!({ "cwd": "missing" })).status, "failed");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs PostgreSQL"]
fn a_workers_task_shows_its_folder_its_processes_and_who_holds_its_lock() {
    let lab = lab_on(&SHARED, "20s");
    let (_worker, mut server) = (Worker::start(&lab, &[]), lab.server(&[]));
    let hold = "flock build.lock sh -c 'echo held; sleep 600'";
    let holder = server.run_with(hold, json!({ "wait_for": "held" })).id;
    let id = server.start("flock build.lock true").id;
    let held = format!("waits for build.lock, held by {holder}");
    eventually("the holder", || lab.cli(&["show", &id]).ok().contains(&held));
    let task = server.call("get_task", json!({ "task_id": id }));
    assert_eq!(task.field("cwd"), lab.dir.display().to_string());
    assert!(task.field("processes").starts_with("flock (pid "), "{task:?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn input_screens_signals_chains_and_cancel_reach_the_worker() {
    let lab = lab_on(&SHARED, "20s");
    let (_worker, mut server) = (Worker::start(&lab, &[]), lab.server(&[]));
    let command = format!("read -rp 'Name? ' name; echo \"hello $name\"; {TREE}");
    let id = server.run_with(&command, json!({ "pty": true, "wait_for": "Name" })).id;
    let input = json!({ "task_id": id, "text": "Ada", "wait_for": "hello", "yield_ms": 50_000 });
    assert!(server.call("send_input", input).output.contains("hello Ada"));
    let screen = server.call("read_output", json!({ "task_id": id, "screen": true })).output;
    assert!(screen.starts_with("Name? Ada\nhello Ada"), "{screen}");
    let (pids, successor) = (lab.pids(2), server.start_with("true", json!({ "after": [id] })).id);

    let pause = json!({ "task_id": id, "signal": "STOP", "yield_ms": 0 });
    assert_eq!(server.call("send_input", pause).status, "paused");
    assert_eq!(server.call("cancel_task", json!({ "task_id": id })).status, "cancelled");
    assert_eq!(alive(&pids), [0; 0]);
    assert!(server.wait(&successor).details.contains("never ran"));
}

#[test]
#[cfg(feature = "agents")]
#[ignore = "needs PostgreSQL"]
fn only_a_worker_with_agents_takes_an_agent() {
    let mut lab = lab_on(&SHARED, "20s");
    let _plain = Worker::start(&lab, &[]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tasks-subagent/tests/scripted-agent.sh");
    let (config, text) = (lab.root.join("agents.toml"), "[agents.scripted]\ncommand = 'bash'");
    std::fs::write(&config, format!("{text}\nargs = [{script:?}]")).unwrap();
    lab.env.insert("TASKS_CONFIG".into(), config.display().to_string());
    let mut server = lab.server(&[]);
    let agent = server.call("start_task", json!({ "prompt": "say hello", "yield_ms": 0 })).id;
    assert_eq!((&*server.run("true").status, &*lab.status(&agent)), ("completed", "pending"));

    let _able = Worker::start(&lab, &[]);
    let end = server.wait(&agent);
    assert_eq!((&*end.status, end.output.trim()), ("completed", "hello"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn one_front_end_goes_on_where_another_left_off() {
    let lab = lab_on(&SHARED, "20s");
    lab.config(TOKENS);
    let (_worker, first, second) = (Worker::start(&lab, &[]), Web::start(&lab), Web::start(&lab));
    let command = format!("echo one; {}; echo two", gate("go"));
    let start = json!({ "command": command, "wait_for": "one", "yield_ms": 50_000 });
    let task = first.call("ann", "start_task", start);
    assert_eq!(task.output, "one\n");
    drop(first);

    assert!(second.call("bob", "get_task", json!({ "task_id": task.id })).is_error);
    lab.touch("go");
    let end = second.call("ann", "wait_for", json!({ "task_ids": [task.id] }));
    assert_eq!((&*end.status, &*end.output), ("completed", "two\n"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_commands_for_people_work_on_it() {
    let lab = lab_on(&SHARED, "20s");
    let _worker = Worker::start(&lab, &[]);
    let command = "echo $((6 * 7)); read -r name; echo \"hello $name\"; exit 4";
    let id = lab.cli(&["start", "--pty", "--", command]).ok().trim().to_owned();
    let top = Screen::open(&lab, &["top"]);
    top.shows(&id);
    top.shows("42");
    let (follower, mut attached) =
        (Screen::open(&lab, &["logs", "-f", &id]), Screen::open(&lab, &["attach", &id]));
    attached.shows("42");
    eventually("raw mode", || attached.is_raw());
    attached.press("world\r");
    for screen in [&attached, &follower, &top] {
        screen.shows("hello world");
    }
    assert_eq!((attached.exit_code(), lab.cli(&["wait", &id]).code), (Some(4), Some(4)));
    assert!(lab.cli(&["ls"]).ok().contains("failed") && !lab.state.exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_command_that_must_run_under_codexs_sandbox_goes_to_no_worker() {
    let lab = lab_on(&SHARED, "20s");
    let mut server = lab.server(&["--host", "codex", "--host-sandbox", "follow"]);
    server.meta = Some(json!({
        "codex/sandbox-state-meta": { "permissionProfile": { "type": "managed" } },
        "codex/sandbox-launcher": { "codexExecutable": "/bin/true" },
    }));
    let refusal = server.refusal("start_task", json!({ "command": "true" }));
    assert!(refusal.contains("workers cannot apply") && lab.ls().is_empty(), "{refusal}");
}
