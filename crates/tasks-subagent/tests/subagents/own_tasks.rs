//! A subagent's own tasks wake it, and end with it.

use std::time::Duration;

use tasks_core::{Claim, Notify, Status};
use tasks_subagent::{Subagent, SubagentProducer};
use tool_tasks::AllowAll;

use crate::manual_agent::{Fixture, ending};

#[tokio::test]
async fn a_child_whose_turn_ended_is_woken_by_its_task() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("build")).await;
    let (work, finish) = turn.work(Notify::Wake).await;
    turn.answer("Building.").await;
    while task.snapshot().await.unwrap().detail.as_deref() != Some("waiting for 1 task of its own")
    {
        assert!(task.wait(Duration::from_millis(5)).await.unwrap().live);
    }

    finish.send("0 errors".into()).unwrap();
    let turn = fixture.turn().await;
    assert!(turn.message.contains(&format!("{} completed", work.id())), "{}", turn.message);
    turn.answer("Built.").await;
    assert_eq!(ending(&task).await, (Status::Completed, String::new()));
    assert_eq!(task.output().await.unwrap(), "Building.\nBuilt.\n");
    assert_eq!(fixture.tasks.claim(Claim::default()).await.unwrap().notices().len(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_task_that_ends_as_the_turn_closes_still_wakes_the_child() {
    let mut fixture = Fixture::new();
    let (task, mut turn) = fixture.start(Subagent::new("loop")).await;
    for round in 0..2_000 {
        let (work, finish) = turn.work(Notify::Wake).await;
        tokio::spawn(async move {
            for _ in 0..round % 16 {
                tokio::task::yield_now().await;
            }
            finish.send(String::new())
        });
        turn.answer("").await;
        turn = fixture.turn().await;
        assert!(turn.message.contains(work.id().as_str()), "{}", turn.message);
    }
    turn.answer("").await;
    assert_eq!(ending(&task).await.0, Status::Completed);
}

#[tokio::test]
async fn tasks_that_would_not_wake_it_are_stopped_and_the_parent_is_told() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("go")).await;
    let (work, _finish) = turn.work(Notify::Never).await;
    turn.answer("Done.").await;
    assert_eq!(ending(&task).await, (Status::Completed, "stopped 1 task of its own".into()));
    assert_eq!(work.snapshot().await.unwrap().status, Status::Cancelled);
}

#[tokio::test]
async fn a_forgotten_server_holds_a_child_only_so_long() {
    let linger = Duration::from_millis(50);
    let mut fixture =
        Fixture::with(|it| SubagentProducer::new(AllowAll).linger(linger).agent("manual", it));
    let (task, turn) = fixture.start(Subagent::new("go")).await;
    let _server = turn.work(Notify::Wake).await;
    turn.answer("Done.").await;
    assert_eq!(ending(&task).await, (Status::Completed, "stopped 1 task of its own".into()));
}

#[tokio::test]
async fn a_cancel_stops_them_before_it_returns() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("go")).await;
    let works = [turn.work(Notify::Wake).await, turn.work(Notify::Defer).await];
    let detail = task.cancel().await.unwrap().detail.unwrap();
    assert!(detail.contains("stopped 2 tasks of its own"), "{detail}");
    for (work, _) in &works {
        assert_eq!(work.snapshot().await.unwrap().status, Status::Cancelled);
    }
}

#[tokio::test]
async fn a_failure_keeps_its_cause_beside_the_count() {
    let mut fixture = Fixture::new();
    let (task, turn) = fixture.start(Subagent::new("go")).await;
    let _work = turn.work(Notify::Wake).await;
    turn.fail("out of credit");
    assert_eq!(ending(&task).await.1, "stopped 1 task of its own; out of credit");
}
