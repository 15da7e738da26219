//! Each way for a task or its host to end, against children that try to stay.

use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
};

use rustix::process::{
    Pid, PidfdFlags, PidfdGetfdFlags, Signal, geteuid, kill_process_group, pidfd_getfd, pidfd_open,
};
use serde_json::json;

use crate::{
    SIX_KINDS_OF_CHILD,
    support::{BINARY, Lab, Server, alive, eventually},
};

/// Starts three trees: on pipes, on a terminal, and one whose shell has exited. Returns their tasks,
/// and the pids of their children.
fn start_trees(lab: &Lab, server: &mut Server) -> ([String; 3], Vec<u32>) {
    let stays = format!("{SIX_KINDS_OF_CHILD} sleep 600");
    let on_a_terminal = server.start_with(&stays, json!({ "pty": true }));
    let tasks = [server.start(&stays), on_a_terminal, server.run(SIX_KINDS_OF_CHILD)];
    assert!(tasks[2].details.contains("still running"), "{:?}", tasks[2]);
    (tasks.map(|task| task.id), lab.pids(18))
}

fn assert_cancels_leave_none(lab: &Lab, server: &mut Server) {
    let (ids, pids) = start_trees(lab, server);
    let calls = ids.map(|id| server.begin("cancel_task", json!({ "task_id": id })));
    let statuses = calls.map(|call| server.finish(call).status);
    assert_eq!(statuses, ["cancelled", "cancelled", "completed"]);
    assert_eq!(alive(&pids), [0; 0]);
}

/// Ends the host in some way, and expects its tasks and its own helpers to follow it.
fn assert_none_outlive(lab: &Lab, mut server: Server, end: impl FnOnce(&mut Server)) {
    let (_, mut pids) = start_trees(lab, &mut server);
    let helpers = server.run("spawner=$(cut -d' ' -f4 /proc/$PPID/stat); echo $spawner; cat /proc/$spawner/task/*/children");
    pids.extend(helpers.output.split_whitespace().map(|pid| pid.parse::<u32>().unwrap()));
    end(&mut server);
    server.exited();
    eventually("no survivors", || alive(&pids).is_empty());
}

#[test]
fn a_cancel_leaves_no_survivor() {
    let lab = Lab::new();
    assert_cancels_leave_none(&lab, &mut lab.server(&[]));
}

#[test]
fn a_killed_host_leaves_no_survivor() {
    let lab = Lab::new();
    assert_none_outlive(&lab, lab.server(&[]), Server::kill);
}

#[test]
fn a_host_whose_group_is_killed_leaves_no_survivor() {
    let lab = Lab::new();
    assert_none_outlive(&lab, lab.server(&[]), |server| {
        kill_process_group(Pid::from_raw(server.pid() as i32).unwrap(), Signal::KILL).unwrap();
    });
}

#[test]
fn a_terminated_host_leaves_no_survivor() {
    let lab = Lab::new();
    assert_none_outlive(&lab, lab.server(&[]), |server| server.signal(Signal::TERM));
}

#[test]
fn a_host_that_leaves_leaves_no_survivor() {
    let lab = Lab::new();
    assert_none_outlive(&lab, lab.server(&[]), Server::close_stdin);
}

#[test]
fn a_killed_host_ends_even_a_task_that_killed_its_supervisor() {
    let lab = Lab::new();
    assert_none_outlive(&lab, lab.server(&[]), |server| {
        server.start(&format!("kill -KILL $PPID; {SIX_KINDS_OF_CHILD} sleep 600"));
        let pids = lab.pids(24);
        server.kill();
        eventually("no survivors", || alive(&pids).is_empty());
    });
}

#[test]
fn a_task_that_signals_its_group_spares_the_host() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let reply = server.run("kill -TERM 0; sleep 600");
    assert!(reply.status == "failed" && reply.details.contains("signal TERM"), "{reply:?}");
    assert_eq!(server.run("true").status, "completed");
}

#[test]
fn none_of_it_needs_root() {
    const NOBODY: u32 = 65534;
    let lab = Lab::new();
    let mut command = lab.program(BINARY);
    if geteuid().is_root() {
        // The build folder may be closed to other users. A copy by this process could still be
        // open for writing in another test's fork, and so refuse to run.
        let copy = lab.root.join("tasks");
        assert!(lab.program("cp").arg(BINARY).arg(&copy).status().unwrap().success());
        for folder in [&lab.root, &lab.dir] {
            chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        command = lab.program(copy);
        command.uid(NOBODY).gid(NOBODY);
    }
    command.arg("mcp");
    let mut server = Server::spawn(command);
    server.initialize("2025-06-18", json!({}));
    let asked = server.run_with("read -p \"user $(id -u)? \"", json!({ "pty": true }));
    assert!(asked.status == "input_required" && !asked.output.contains("user 0"), "{asked:?}");
    assert_cancels_leave_none(&lab, &mut server);
    fs::remove_file(lab.dir.join("pids")).unwrap();
    assert_none_outlive(&lab, server, Server::kill);
}

#[test]
#[ignore = "needs ptrace rights over a child"]
fn a_fork_of_the_host_does_not_keep_its_tasks_alive() {
    let (lab, mut copies) = (Lab::new(), Vec::new());
    assert_none_outlive(&lab, lab.server(&[]), |server| {
        // Hold all the host's descriptors, as a fork of it would.
        let host =
            pidfd_open(Pid::from_raw(server.pid() as i32).unwrap(), PidfdFlags::empty()).unwrap();
        let copy = |fd| pidfd_getfd(&host, fd, PidfdGetfdFlags::empty()).ok();
        copies.extend((3..256).filter_map(copy));
        server.kill();
    });
    assert!(copies.len() > 6);
}
