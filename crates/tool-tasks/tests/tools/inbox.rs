//! When a host is woken, and when it is left alone.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use serde_json::json;
use tasks_core::{Notify, Outcome, Start, Status, TaskId};
use tool_tasks::Message;

use crate::lab::{HANG_TIMEOUT, Lab, MOMENT, Reply, statuses, still_waiting};

async fn told(message: tasks_core::Result<Option<Message>>) -> Vec<TaskId> {
    let Some(message) = message.unwrap() else { return Vec::new() };
    let ids = message.notices().iter().map(|notice| notice.task.id.clone()).collect();
    message.commit().await.unwrap();
    ids
}

async fn ended(lab: &Lab, notify: Notify) -> TaskId {
    lab.puppet_with(|spec| spec.notify(notify)).await.exit(0).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_task_that_ends_just_as_the_turn_closes_still_wakes_the_host() {
    let lab = Lab::with(|settings, limits| {
        settings.batch = Duration::ZERO;
        limits.wake_refill = Duration::ZERO;
    });
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..3000 {
        let task = lab.puppet().await;
        let (id, delay) = (task.id.clone(), random.u32(0..40));
        tokio::spawn(async move {
            for _ in 0..delay {
                tokio::task::yield_now().await;
            }
            task.end.send(Outcome::success()).unwrap();
        });
        if round % 2 == 0 {
            // The turn's last call is abandoned, wherever it has got to.
            let wait = lab.tools.call("wait_for", json!({ "task_id": id }));
            tokio::select! {
                result = wait => drop(result),
                () = tokio::task::yield_now() => {}
            }
        }
        let mut heard = told(lab.inbox.take().await).await;
        if heard.is_empty() {
            heard = told(lab.inbox.wake(HANG_TIMEOUT).await).await;
        }
        assert_eq!(heard, [id], "round {round}");
    }
    assert_eq!(told(lab.inbox.wake(MOMENT).await).await, []);
}

#[tokio::test]
async fn eight_tasks_that_end_together_cost_one_turn() {
    let lab = Lab::with(|settings, _| settings.batch = Duration::from_secs(3));
    let mut tasks = Vec::new();
    for _ in 0..8 {
        tasks.push(lab.puppet().await);
    }
    let end_all = async {
        for mut task in tasks {
            task.write("a long line of output\n".repeat(100)).await;
            task.exit(0).await;
        }
    };
    let (message, ()) = tokio::join!(lab.inbox.wake(HANG_TIMEOUT), end_all);
    assert_eq!(told(message).await.len(), 8);
}

#[tokio::test]
async fn a_task_that_restarts_itself_is_slowed_to_the_budget() {
    let refill = Duration::from_millis(300);
    let lab = Lab::with(|settings, limits| {
        settings.batch = Duration::ZERO;
        limits.wake_refill = refill;
    });
    let began = Instant::now();
    for _ in 0..7 {
        let id = ended(&lab, Notify::Wake).await;
        assert_eq!(told(lab.inbox.wake(HANG_TIMEOUT).await).await, [id]);
    }
    // Three wakes are free. The registry's clock counts whole milliseconds.
    assert!(began.elapsed() >= refill * 4 - Duration::from_millis(2));
}

#[tokio::test]
async fn a_users_message_refills_the_budget_and_carries_what_it_held_back() {
    let lab = Lab::with(|_, limits| limits.wake_refill = Duration::from_secs(3600));
    for _ in 0..2 {
        for _ in 0..3 {
            let id = ended(&lab, Notify::Wake).await;
            assert_eq!(told(lab.inbox.try_wake().await).await, [id]);
        }
        let id = ended(&lab, Notify::Interrupt).await;
        assert_eq!(told(lab.inbox.wake(MOMENT).await).await, []);
        assert_eq!(told(lab.inbox.user_spoke().await).await, [id]);
    }
}

#[tokio::test]
async fn a_deferred_notice_wakes_nobody_and_rides_with_the_next_message() {
    let lab = Lab::new();
    let (id, _) = (ended(&lab, Notify::Defer).await, ended(&lab, Notify::Never).await);
    assert_eq!(told(lab.inbox.wake(MOMENT).await).await, []);
    let text = lab.inbox.prepend("hello").await.unwrap();
    assert!(text.starts_with("<task-notices>\n") && text.ends_with("</task-notices>\n\nhello"));
    assert!(matches!(&Reply::parse(&text).notices[..], [line] if line.id == id));
    assert_eq!(lab.inbox.prepend("again").await.unwrap(), "again");
}

#[tokio::test]
async fn a_hold_stops_wakes_that_were_already_waiting() {
    let lab = Lab::new();
    let mut wake = pin!(lab.inbox.wake(Duration::MAX));
    still_waiting(&mut wake).await;
    let hold = lab.inbox.hold();
    let id = ended(&lab, Notify::Wake).await;
    still_waiting(&mut wake).await;
    assert_eq!(told(lab.inbox.try_wake().await).await, []);
    assert_eq!(lab.inbox.peek(Duration::ZERO).await.unwrap(), []);
    drop(hold);
    assert_eq!(told(wake.await).await, [id]);
}

#[tokio::test]
async fn peeking_takes_and_spends_nothing() {
    let lab = Lab::new();
    let id = ended(&lab, Notify::Wake).await;
    for _ in 0..5 {
        assert_eq!(lab.inbox.peek(HANG_TIMEOUT).await.unwrap()[0].task.id, id);
    }
    assert_eq!(told(lab.inbox.try_wake().await).await, [id]);
}

#[tokio::test]
async fn only_an_urgent_notice_signals_a_busy_host_and_ends_its_waits() {
    let lab = Lab::new();
    let (one, two) = (lab.puppet().await, lab.puppet().await);
    let mut signal = pin!(lab.inbox.interrupted());
    let mut wait = pin!(lab.call("wait_for", json!({ "task_ids": [one.id, two.id] })));
    ended(&lab, Notify::Wake).await;
    tokio::join!(still_waiting(&mut signal), still_waiting(&mut wait));
    ended(&lab, Notify::Interrupt).await;
    signal.await.unwrap();
    let reply = wait.await;
    assert!(reply.says("interrupted") && !reply.says("timed out"), "{}", reply.text);
    assert_eq!(reply.notices.len(), 2);
}

#[tokio::test]
async fn a_users_message_ends_every_kind_of_wait_but_no_later_one() {
    let lab = Lab::new();
    let task = lab.puppet().await;
    for (tool, arguments) in [
        ("wait_for", json!({ "task_id": task.id })),
        ("wait_for", json!({})),
        ("start_task", json!({ "command": "sleep 600", "yield_ms": 600_000 })),
    ] {
        let mut wait = pin!(lab.call(tool, arguments));
        still_waiting(&mut wait).await;
        assert_eq!(told(lab.inbox.user_spoke().await).await, []);
        let reply = wait.await;
        assert!(reply.text.contains("message from the user"), "{}", reply.text);
        assert!(reply.tasks.iter().all(|line| line.status == Status::Working));
    }
}

#[tokio::test]
async fn the_digest_lists_live_tasks_only() {
    let lab = Lab::new();
    lab.printed("").await;
    assert_eq!(lab.inbox.digest().await.unwrap(), None);
    let _live = lab.puppet().await;
    let digest = lab.inbox.digest().await.unwrap().unwrap();
    assert_eq!(statuses(&Reply::parse(&digest).tasks), [Status::Working]);
}

#[tokio::test]
async fn a_one_shot_host_hears_everything_and_then_may_leave() {
    let lab = Lab::new();
    let _silent = lab.puppet_with(|spec| spec.notify(Notify::Never)).await;
    let (loud, quiet) = (lab.puppet().await, lab.puppet_with(|it| it.notify(Notify::Defer)).await);
    assert_eq!(told(lab.inbox.settle(MOMENT).await).await, []);
    for task in [loud, quiet] {
        let mut settle = pin!(lab.inbox.settle(Duration::MAX));
        still_waiting(&mut settle).await;
        let id = task.exit(0).await;
        assert_eq!(told(settle.await).await, [id]);
    }
    assert_eq!(told(lab.inbox.settle(Duration::MAX).await).await, []);
}
