//! A disk that is full, and files that are deleted or truncated.

use std::fs;

use serde_json::json;

use crate::{
    server_with_mounts,
    support::{BINARY, Lab, Run, Server, alive, eventually, gate},
};

const SMALL_DISK: &str = "mkdir $TASKS_HOME; mount -t tmpfs -o size=24m small $TASKS_HOME";

/// Fills the small disk of a server, and returns the file that fills it.
fn fill_disk(lab: &Lab, server: &Server) -> String {
    let filler = format!("/proc/{}/root{}/filler", server.pid(), lab.state.display());
    fs::write(&filler, vec![0; 32 << 20]).unwrap_err();
    filler
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk"]
fn a_full_disk_stops_the_log_and_not_the_task() {
    let lab = Lab::new();
    let mut server = server_with_mounts(&lab, SMALL_DISK);
    let bystander = server.start(&format!("{}; exit 4", gate("go")));

    let flood = server.run("echo first; yes | head -c 100M; touch finished; exit 3");
    assert_eq!(flood.status, "failed", "{flood:?}");
    assert!(
        flood.details.contains("exit code 3") && flood.body.contains("No space left"),
        "{flood:?}"
    );
    assert!(flood.output.starts_with("first\n") && lab.dir.join("finished").exists());

    lab.touch("go");
    assert!(server.wait(&bystander.id).details.contains("exit code 4"));
    fs::remove_file(format!("/proc/{}/root{}", server.pid(), flood.field("log"))).unwrap();
    assert_eq!(server.run("echo again").output, "again\n");
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk"]
fn on_a_disk_that_others_filled_starts_are_refused_and_outcomes_are_kept_for_later() {
    let lab = Lab::new();
    let mut server = server_with_mounts(&lab, SMALL_DISK);
    let running = server.start(&format!("{}; exit 4", gate("go")));
    let filler = fill_disk(&lab, &server);

    let refusal = (0..2000).find_map(|_| {
        let call = server.begin("start_task", json!({ "command": "true" }));
        Some(server.finish(call)).filter(|reply| reply.is_error)
    });
    assert!(refusal.as_ref().is_some_and(|reply| reply.text.contains("is full")), "{refusal:?}");
    lab.touch("go");
    assert!(server.wait(&running.id).details.contains("exit code 4"));
    assert!(server.call("list_tasks", json!({ "status": "failed" })).body.contains(&running.id));

    fs::remove_file(filler).unwrap();
    assert!(server.wait(&running.id).details.contains("exit code 4"));
    assert_eq!(server.run("echo again").output, "again\n");
}

#[test]
fn a_deleted_log_is_told_and_the_task_goes_on() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let task = server
        .run_with(&format!("echo one; {}; echo two", gate("go")), json!({ "wait_for": "one" }));
    fs::remove_file(server.call("get_task", json!({ "task_id": task.id })).field("log")).unwrap();
    lab.touch("go");
    let end = server.wait(&task.id);
    assert_eq!((&*end.status, &*end.output), ("completed", "two\n"), "{end:?}");
    let all = server.call("read_output", json!({ "task_id": task.id, "cursor": 0 }));
    assert_eq!(all.output, "one\ntwo\n", "the runner still had the file, and put it back");

    fs::remove_file(all.field("log")).unwrap();
    let gone = server.call("read_output", json!({ "task_id": task.id, "cursor": 0 }));
    assert!(gone.text.contains("8 bytes") && !gone.output.contains("one"), "{gone:?}");
}

#[test]
fn a_deleted_state_folder_leaves_the_server_working() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let (ending, endless) =
        (server.start(&gate("go")), server.start("echo $$ >>pids; exec sleep 600"));
    let pids = lab.pids(1);
    // It is moved first, or the server could refill it while it is being emptied.
    let moved = lab.state.with_extension("old");
    fs::rename(&lab.state, &moved).and_then(|()| fs::remove_dir_all(moved)).unwrap();

    lab.touch("go");
    assert_eq!(server.wait(&ending.id).status, "completed");
    assert_eq!(server.run("echo after").output, "after\n");
    assert_eq!(lab.server(&[]).run("echo afresh").output, "afresh\n");
    assert_eq!(server.call("cancel_task", json!({ "task_id": endless.id })).status, "cancelled");
    assert!(alive(&pids).is_empty());
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk"]
fn a_log_goes_on_after_a_marked_gap_once_there_is_room() {
    let lab = Lab::new();
    let mut server = server_with_mounts(&lab, SMALL_DISK);
    let command = format!("{}; seq 1000000; echo dropped; {}; echo later", gate("go"), gate("on"));
    let task = server.start_with(&command, json!({ "wait_for": "dropped" }));
    let log = server.call("get_task", json!({ "task_id": task.id })).field("log");
    let filler = fill_disk(&lab, &server);
    lab.touch("go");
    let seen = server.wait(&task.id);
    assert!(seen.details.contains("matched") && seen.details.contains("disk is full"), "{seen:?}");

    fs::remove_file(filler).unwrap();
    let log = format!("/proc/{}/root{log}", server.pid());
    eventually("the log's return", || fs::metadata(&log).is_ok_and(|it| it.len() >= 1 << 20));
    lab.touch("on");
    let end = server.wait(&task.id);
    assert!(end.status == "completed" && end.details.contains("after a gap"), "{end:?}");
    let text = fs::read_to_string(log).unwrap();
    let (kept, rest) = text.split_once(&format!("\n[{}: ", task.id)).unwrap();
    let skipped: usize = rest.split(' ').next().unwrap().parse().unwrap();
    let (_, tail) = rest.split_once("]\n").unwrap();
    assert!(kept.starts_with("1\n2\n") && tail.ends_with("\n1000000\ndropped\nlater\n"));
    assert_eq!(kept.len() + skipped + tail.len(), 6_888_896 + "dropped\nlater\n".len());
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk"]
fn a_full_disk_can_be_listed_and_gc_frees_it() {
    let lab = Lab::new();
    let script = format!(
        r#"{SMALL_DISK}; for command in true 'seq 500000'; do "$0" wait $("$0" start -- $command); done >&2
           for lock in $TASKS_HOME/run/*.lock; do flock $lock true; done
           ! cat /dev/zero >$TASKS_HOME/filler; "$0" ls --all >&2; "$0" gc --older-than 0
           ls $TASKS_HOME/logs; "$0" logs -f $("$0" start -- echo again)"#
    );
    let mut shell = lab.program("unshare");
    shell.args(["--map-root-user", "--mount", "bash", "-ec", &script, BINARY]);
    let output = Run::of(shell, "").ok();
    assert!(output.starts_with("removed 2 tasks") && output.ends_with("logs\nagain\n"), "{output}");
}

#[test]
fn a_truncated_log_reads_as_skipped_and_goes_on() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = format!("seq 20000; echo ready; {}; echo later", gate("go"));
    let task = server.run_with(&command, json!({ "wait_for": "ready" }));
    fs::write(server.call("get_task", json!({ "task_id": task.id })).field("log"), "").unwrap();
    lab.touch("go");
    assert_eq!(server.wait(&task.id).output, "later\n");
    let all = server.call("read_output", json!({ "task_id": task.id, "cursor": 0 }));
    assert!(all.text.contains("108900 bytes from cursor 0 skipped"), "{all:?}");
    assert_eq!(all.output, "later\n");
}

#[test]
fn a_server_that_is_suspended_while_its_lock_is_deleted_is_not_taken_for_dead() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let task = server.start(&gate("go"));
    server.signal(rustix::process::Signal::STOP);
    fs::remove_dir_all(lab.state.join("run")).unwrap();
    assert_eq!(lab.status(&task.id), "working");
    server.signal(rustix::process::Signal::CONT);
    lab.touch("go");
    lab.cli(&["wait", &task.id]).ok();
}

#[test]
#[ignore = "needs user namespaces, to mount a small disk"]
fn on_a_nearly_full_disk_the_last_output_is_kept_and_late_output_is_not_skipped() {
    let lab = Lab::new();
    let mut server = server_with_mounts(&lab, SMALL_DISK);
    server.run("true");
    let filler = fill_disk(&lab, &server);
    fs::File::options().write(true).open(&filler).unwrap().set_len(19 << 20).unwrap();
    let failed = server.run("seq 500000; echo 'error: the cause'; exit 1");
    let found = server.call("read_output", json!({ "task_id": failed.id, "grep": "error:" }));
    assert_eq!(found.output, "error: the cause\n");

    let more = json!({ "detach": true, "wait_for": "ready" });
    let detached = server.run_with("seq 30000; echo ready; sleep 600", more);
    let wait = json!({ "task_ids": [detached.id], "pattern": "^29999$", "timeout_ms": 50_000 });
    let wait = server.begin("wait_for", wait);
    server.call("list_tasks", json!({}));
    fs::remove_file(filler).unwrap();
    assert!(server.finish(wait).details.contains("matched"));
}
