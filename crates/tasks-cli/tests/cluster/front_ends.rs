//! What becomes of the tasks of a front end that is killed.

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn only_the_undetached_tasks_of_its_made_up_owner_stop() {
    let lab = lab_on(&SHARED, "4s");
    let _worker = Worker::start(&lab, &[]);
    let (mut unnamed, mut named) = (lab.server(&[]), lab.server(&["--owner", "project"]));
    let (bound, pids) = (unnamed.start(TREE).id, lab.pids(2));
    let timer = unnamed.call("start_task", json!({ "delay_ms": 3_600_000 })).id;
    let detached = unnamed.start_with("sleep 600", json!({ "detach": true })).id;
    let owned = named.start("sleep 601").id;
    named.kill();
    unnamed.kill();

    for id in [&bound, &timer] {
        eventually("the stop", || lab.status(id) == "cancelled");
    }
    eventually("the end of its processes", || alive(&pids).is_empty());
    assert!(lab.cli(&["show", &bound]).ok().contains("the server that started it died"));
    assert_eq!([lab.status(&detached), lab.status(&owned)], ["working"; 2]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_task_that_no_worker_had_taken_is_cancelled_and_never_runs() {
    let lab = lab_on(&SHARED, "4s");
    let mut server = lab.server(&[]);
    let id = server.start("touch ran").id;
    server.kill();
    eventually("the stop", || lab.status(&id) == "cancelled");

    let _worker = Worker::start(&lab, &[]);
    assert_eq!(lab.server(&[]).run("ls").output, "");
}
