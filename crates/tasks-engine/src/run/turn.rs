//! Waiting for a task's turn in its queue, and passing that on.

use std::{convert::Infallible, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::{Mutex, watch},
    time::{sleep, timeout},
};

use super::{LocalTask, Running, STORE_TIMEOUT};
use crate::{Engine, Record, signals::Topic, state::Queues};

/// The pause after the store has failed.
const RETRY: Duration = Duration::from_secs(1);

/// One of a process's waiting tasks follows the queues for all of them, so that a change costs one
/// read however many wait.
#[derive(Default)]
pub(crate) struct QueueFollower {
    follows: Mutex<()>,
    latest: watch::Sender<Queues>,
}

/// Returns once the task may run.
pub(super) async fn await_turn(engine: &Engine, running: &Running, task: &Record) {
    let mut latest = engine.0.queue_follower.latest.subscribe();
    loop {
        latest.mark_unchanged();
        let joined = engine.join_queue(task).await;
        if joined == Ok(true) {
            return;
        }
        running.waiting(true);
        // Joining again confirms the turn, or gets back a place that the store has lost.
        let seems_over = async {
            while latest.changed().await.is_ok() && latest.borrow().place_of(&task.id).is_some() {}
        };
        tokio::select! {
            () = sleep(RETRY), if joined.is_err() => {}
            () = seems_over, if joined.is_ok() => {}
            never = follow(engine), if joined.is_ok() => match never {},
        }
    }
}

/// Reads the queues whenever they change, or a process that has a turn dies.
async fn follow(engine: &Engine) -> Infallible {
    let follower = &engine.0.queue_follower;
    let _follows = follower.follows.lock().await;
    let mut changes = engine.subscribe(&Queues::owner(), Topic::Everything, Duration::MAX).await;
    loop {
        changes.take();
        let Ok((queues, holders)) = engine.check_turns(None).await else {
            sleep(RETRY).await;
            continue;
        };
        follower.latest.send_replace(queues);
        let remote = holders.iter().filter(|record| engine.is_remote(record));
        let mut deaths: FuturesUnordered<_> = remote
            .filter_map(|record| Some(engine.peers()?.until_dead(record.runner.as_deref()?)))
            .collect();
        tokio::select! {
            () = changes.changed() => {}
            Some(()) = deaths.next() => {}
        }
    }
}

/// Gives up the task's place once it has its outcome. What it leaves running, such as a compiler's
/// daemon, does not hold up the queue.
pub(super) async fn leave_at_end(engine: &Engine, task: &LocalTask) {
    if task.record().queue.is_some() {
        task.until(|record| record.ending.is_some() || record.runner.is_none()).await;
        task.until_stored().await;
        let leaving = tokio::spawn(engine.leave_queue(&task.record()));
        let _ = timeout(STORE_TIMEOUT, leaving).await;
    }
}
