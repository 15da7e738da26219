//! What a stop ends, whatever the children and the command did.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tasks_bash::{Bash, BashProducer, Containment};
use tasks_core::{Close, Start, Status};
use tasks_os::inspect::State;

use crate::fixture::*;

/// Seven children that stay in the session, or keep a parent that does.
const VISIBLE: &str = r#"
nap='echo $$ >>pids; exec sleep 600'
sh -c "$nap" &
(sh -c "$nap" &)
env -i /bin/sh -c "$nap" &
sh -c "trap '' TERM HUP; $nap" &
sh -c 'echo $$ >>pids; kill -STOP $$' &
$setsid sh -c "trap '' TERM; $nap" &
set -m; sh -c "$nap" & set +m
"#;
/// One that leaves the session and loses its parent.
const DAEMON: &str = "($setsid sh -c 'trap \"\" TERM; echo $$ >>pids; exec sleep 600' &)";

fn has_subreaper() -> bool {
    cfg!(target_os = "linux") && std::env::var_os("TASKS_LIKE_MACOS").is_none()
}

fn kill(pid: i32) {
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
}

at_both_levels! {
    async fn a_cancel_ends_every_child_that_can_be_seen(fixture) {
        let task = fixture.start(Bash::new(format!("{VISIBLE} sleep 600"))).await;
        let pids = fixture.pids(7).await;
        let task = task.cancel().await.unwrap();
        assert_eq!((task.status, task.survivors, alive(&pids)), (Status::Cancelled, vec![], vec![]));
    }

    async fn a_cancel_is_graceful_and_reaches_a_stopped_process(fixture) {
        let fixture = Fixture::with_grace(fixture.producer, TEST_TIMEOUT);
        let command = "trap 'sleep 0.1; echo cleaned; exit' TERM; echo $$ >>pids; kill -STOP $$";
        let task = fixture.start(Bash::new(command)).await;
        let pids = fixture.pids(1).await;
        eventually(|| state(pids[0]) == Some(State::Stopped)).await;
        task.cancel().await.unwrap();
        assert_eq!(task.output().await.unwrap(), "cleaned\n");
    }

    async fn leftovers_are_counted_and_stay_cancellable(fixture) {
        let task = fixture.start(Bash::new("for n in 1 2; do sleep 600 & echo $! >>pids; done")).await;
        let (done, pids) = (ended(&task).await.0, fixture.pids(2).await);
        assert_eq!((done.status, done.leftovers, alive(&pids).len()), (Status::Completed, 2, 2));
        kill(pids[0]);
        fixture.until(&task, |it| it.leftovers == 1).await;
        assert_eq!(task.cancel().await.unwrap().status, Status::Completed);
        assert_eq!(alive(&pids), [0; 0]);
    }

    async fn dropping_the_registry_ends_its_commands(fixture) {
        fixture.start(Bash::new(format!("{VISIBLE} sleep 600"))).await;
        let pids = fixture.pids(7).await;
        drop(fixture);
        eventually(|| alive(&pids).is_empty()).await;
    }
}

#[test]
fn the_level_in_force_can_be_asked_for() {
    let level = if has_subreaper() { Containment::Supervisor } else { Containment::Search };
    assert_eq!(supervised().containment(), level);
    assert_eq!(BashProducer::new().containment(), Containment::Session);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn on_linux_without_a_supervisor_a_daemon_that_escaped_is_named() {
    let fixture = Fixture::new(BashProducer::new());
    let task = fixture.ready(Bash::new(format!("{DAEMON}; echo ready; sleep 600"))).await;
    let daemon = fixture.pids(1).await[0];
    let survivors = task.cancel().await.unwrap().survivors;
    kill(daemon);
    assert!(
        matches!(&survivors[..], [one] if one.starts_with(&format!("{daemon} "))),
        "{survivors:?}"
    );
}

#[tokio::test]
async fn a_supervisor_ends_daemons_with_the_shell_alive_or_gone() {
    for mode in [Bash::pty, Bash::stdin] {
        for (last, status) in [("sleep 600", Status::Cancelled), ("exit", Status::Completed)] {
            let fixture = Fixture::new(supervised());
            let task = fixture
                .start(mode(Bash::new(format!("{VISIBLE} {DAEMON}; {UNTIL_GO}; {last}"))))
                .await;
            let pids = fixture.pids(8).await;
            fixture.touch("go");
            if status == Status::Completed {
                assert!(ended(&task).await.0.leftovers >= 7);
            }
            assert_eq!((task.cancel().await.unwrap().status, alive(&pids)), (status, vec![]));
        }
    }
}

#[tokio::test]
async fn a_deadline_and_a_close_leave_no_survivor() {
    let (fixture, command) =
        (Fixture::new(supervised()), Bash::new(format!("{DAEMON}; sleep 600")));
    let task = fixture.start(command.clone().deadline(Duration::from_secs(2))).await;
    fixture.until(&task, |it| !it.live).await;
    assert_eq!(alive(&fixture.pids(1).await), [0; 0]);
    fixture.start(command).await;
    let pids = fixture.pids(2).await;
    fixture.tasks.close(Close::Cancel).await.unwrap();
    assert_eq!(alive(&pids), [0; 0]);
}

#[tokio::test]
#[cfg(target_os = "linux")] // It uses `flock`.
async fn a_process_that_forks_and_exits_without_end_is_caught() {
    let fixture = Fixture::new(supervised());
    // Each generation holds the lock file open. The loop also ends with the scratch folder.
    let hop =
        "trap '' TERM; hop() { [ -e lock ] && (hop &); }; exec 9>lock; flock 9; hop; echo ready";
    let task = fixture.ready(Bash::new(format!("{hop}; sleep 600"))).await;
    assert_eq!(task.cancel().await.unwrap().survivors, [""; 0]);
    assert!(std::fs::File::open(fixture.dir.join("lock")).unwrap().try_lock().is_ok());
}

#[tokio::test]
async fn signalling_the_parent_does_not_spoil_the_report() {
    let fixture = Fixture::new(supervised());
    // Only a subreaper can take over the exit code that a killed supervisor was waiting for.
    for signal in
        ["TERM", "INT", "HUP", "STOP"].into_iter().chain(has_subreaper().then_some("KILL"))
    {
        for rest in ["", "sleep 0.1;"] {
            let command = format!("kill -{signal} $PPID; {rest} echo on; exit 3");
            let (task, output) = fixture.run(Bash::new(&command)).await;
            assert_eq!((task.exit_code, &*output), (Some(3), "on\n"), "{command}");
        }
    }
    assert_eq!(fixture.run(Bash::new("kill -KILL 0")).await.0.signal.as_deref(), Some("KILL"));
}

#[tokio::test]
async fn a_tree_whose_supervisor_was_killed_stays_contained() {
    // A spawner of its own, since one cannot tell the daemons of several such trees apart.
    let scratch = Fixture::new(supervised());
    let fixture = Fixture::new(own_spawner(&scratch));
    let task =
        fixture.start(Bash::new(format!("kill -KILL $PPID; {VISIBLE} {DAEMON}; sleep 600"))).await;
    let pids = fixture.pids(8).await;
    assert_eq!(task.snapshot().await.unwrap().status, Status::Working);
    assert_eq!((task.cancel().await.unwrap().status, alive(&pids)), (Status::Cancelled, vec![]));
}

#[tokio::test]
async fn a_killed_spawner_is_replaced_and_harms_no_task() {
    let scratch = Fixture::new(supervised());
    let fixture = Fixture::new(own_spawner(&scratch));
    let command = format!("echo {SPAWNER} >>pids; {UNTIL_GO}; exit 3");
    let task = fixture.start(Bash::new(command)).await;
    let spawner = fixture.pids(1).await;
    kill(spawner[0]);
    eventually(|| alive(&spawner).is_empty()).await;
    assert_eq!(fixture.run(Bash::new("touch go")).await.0.status, Status::Completed);
    assert_eq!(ended(&task).await.0.exit_code, Some(3));
}

#[tokio::test]
async fn a_task_that_loses_its_supervisor_and_its_spawner_is_killed_and_fails() {
    let scratch = Fixture::new(supervised());
    let fixture = Fixture::new(own_spawner(&scratch));
    let command = format!("echo {SPAWNER} $PPID $$ >>pids; sleep 600");
    let task = fixture.start(Bash::new(command).stdin()).await;
    answer(&task, "so that the start is complete").await;
    let pids = fixture.pids(3).await;
    kill(pids[0]);
    kill(pids[1]);
    assert_eq!(ended(&task).await.0.detail.as_deref(), Some("its supervisor was killed"));
    assert_eq!(alive(&pids[2..]), [0; 0]);
}

/// Spawners are shared by program, so another path gets another one.
fn own_spawner(fixture: &Fixture) -> BashProducer {
    let link = fixture.dir.join("supervisor");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_tasks-supervisor"), &link).unwrap();
    BashProducer::new().supervisor(link)
}
