//! Workers that die, freeze, lose their database or are told to leave.

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_killed_workers_command_is_lost_and_told_once_and_its_timer_moves() {
    let lab = lab_on(&SHARED, "4s");
    let (doomed, mut server) = (Worker::start(&lab, &[]), lab.server(&[]));
    let timer = server.call("start_task", json!({ "delay_ms": 3_600_000 })).id;
    let (command, pids) = (server.start(TREE).id, lab.pids(2));
    eventually("the timer's start", || lab.status(&timer) == "working");
    let _heir = Worker::start(&lab, &["--name", "heir"]);
    drop(doomed);

    server.call("wait_for", json!({ "timeout_ms": 50_000 }));
    assert_eq!(server.notices_of(&command), ["lost"]);
    eventually("the move", || {
        lab.ls().iter().any(|it| it["id"] == timer && it["worker"] == "heir")
    });
    assert_eq!((alive(&pids), lab.pids(2).len()), (vec![], 2));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_frozen_worker_kills_its_lost_tasks_when_it_thaws_and_works_again() {
    let lab = lab_on(&SHARED, "4s");
    let (worker, mut server) = (Worker::start(&lab, &[]), lab.server(&[]));
    let (id, pids) = (server.start(TREE).id, lab.pids(2));
    worker.freeze();
    assert_eq!(server.call("cancel_task", json!({ "task_id": id })).status, "lost");
    worker.signal(Signal::CONT);
    eventually("the kill", || alive(&pids).is_empty());
    assert_eq!((&*server.run("true").status, &*lab.status(&id)), ("completed", "lost"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_without_its_database_kills_its_processes_and_comes_back_with_it() {
    let cluster = Cluster::start("");
    let lab = lab_on(&cluster, "4s");
    let _worker = Worker::start(&lab, &[]);
    let start = |command| lab.cli(&["start", "--", command]).ok().trim().to_owned();
    let (id, pids) = (start(TREE), lab.pids(2));
    cluster.stop("fast");
    eventually("the kill", || alive(&pids).is_empty());
    cluster.resume();
    assert_eq!(lab.cli(&["wait", &start("exit 7")]).code, Some(7));
    eventually("the loss", || lab.status(&id) == "lost");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_sigterm_a_worker_lets_tasks_finish_and_a_second_signal_cancels_them() {
    let lab = lab_on(&SHARED, "20s");
    let (mut worker, mut server) = (Worker::start(&lab, &["--drain", "1h"]), lab.server(&[]));
    let finishing = server.start(&format!("echo $$ >>pids; {}", gate("go"))).id;
    let (endless, pids) = (server.start(TREE).id, lab.pids(3));
    worker.signal(Signal::TERM);
    lab.touch("go");
    assert_eq!(server.wait(&finishing).status, "completed");
    let later = server.start_with("true", json!({ "yield_ms": 500 }));
    assert_eq!((&*later.status, &*lab.status(&endless)), ("pending", "working"));

    worker.signal(Signal::TERM);
    assert_eq!(worker.exit_code(), Some(0));
    assert_eq!((&*lab.status(&endless), alive(&pids)), ("cancelled", vec![]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_leaves_when_its_drain_is_over() {
    let lab = lab_on(&SHARED, "20s");
    let (mut worker, mut server) = (Worker::start(&lab, &["--drain", "200ms"]), lab.server(&[]));
    let (id, pids) = (server.start(TREE).id, lab.pids(2));
    worker.signal(Signal::TERM);
    assert_eq!(worker.exit_code(), Some(0));
    assert_eq!((&*lab.status(&id), alive(&pids)), ("cancelled", vec![]));
}
