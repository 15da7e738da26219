//! The slow background work that no call would ever ask for: recovery and collection.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tasks_core::{Owner, Result};
use tokio::{
    sync::{Notify, watch},
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep, timeout},
};

use crate::{
    Engine, Peers, Signals,
    engine::{lock, to_completion},
    run::STORE_TIMEOUT,
};

/// The pause between sweeps where there are other processes.
const QUICK_SWEEP: Duration = Duration::from_secs(2);
/// A process that sees other processes die, and has been idle for this many sweeps, rests longer.
/// It is then late to find a deleted state folder, and a new runner of an owner that it serves
/// but does not wait on. A call for that owner finds a dead runner by itself.
const SWEEPS_UNTIL_IDLE: u32 = 5;
const IDLE_SWEEP: Duration = Duration::from_secs(20);
const COLLECT_EVERY: Duration = Duration::from_secs(60);

/// The other runners whose death starts a sweep at once.
#[derive(Default)]
pub(crate) struct FollowedRunners {
    /// A dead one stays until the next collection, so that tasks which cannot be recovered do not
    /// start one sweep after another.
    names: HashMap<String, AbortHandle>,
    waits: JoinSet<()>,
}

impl FollowedRunners {
    fn forget_dead(&mut self) {
        self.names.retain(|_, wait| !wait.is_finished());
        while self.waits.try_join_next().is_some() {}
    }
}

/// Why a sweep begins.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Time,
    StoreGrew,
    RunnerDied,
    /// The last one failed, and may have left a dead runner's tasks.
    Retry,
}

/// When to sweep, and when to collect.
struct Schedule {
    pause: Duration,
    may_rest: bool,
    idle_sweeps: u32,
    activity: watch::Receiver<()>,
    store_grew: Arc<Notify>,
    runner_died: Arc<Notify>,
    next_collection: Instant,
}

impl Schedule {
    fn of(engine: &Engine) -> Self {
        Self {
            pause: if engine.peers().is_some() { QUICK_SWEEP } else { COLLECT_EVERY },
            may_rest: engine.sees_deaths(),
            idle_sweeps: 0,
            activity: engine.parts().signals.activity(),
            store_grew: Arc::clone(&engine.0.store_grew),
            runner_died: Arc::clone(&engine.0.runner_died),
            next_collection: Instant::now(),
        }
    }

    async fn next(&mut self, has_failed: bool) -> Cause {
        let was_idle = !has_failed && !self.activity.borrow_and_update().has_changed();
        self.idle_sweeps = if was_idle { self.idle_sweeps.saturating_add(1) } else { 0 };
        let time = async {
            if self.may_rest && self.idle_sweeps >= SWEEPS_UNTIL_IDLE {
                if timeout(IDLE_SWEEP, self.activity.changed()).await.is_err() {
                    return;
                }
                self.idle_sweeps = 0;
            }
            sleep(self.pause).await;
        };
        tokio::select! {
            () = time => if has_failed { Cause::Retry } else { Cause::Time },
            () = self.store_grew.notified() => Cause::StoreGrew,
            () = self.runner_died.notified() => Cause::RunnerDied,
        }
    }

    fn collects(&mut self, cause: Cause) -> bool {
        let is_due = cause == Cause::StoreGrew || Instant::now() >= self.next_collection;
        if is_due {
            self.next_collection = Instant::now() + COLLECT_EVERY;
        }
        is_due
    }
}

impl Engine {
    /// What opening a shared store does: recovery, and one step of expiry. If the store is slow,
    /// that goes on in the background.
    pub async fn tidy(&self) -> Result<()> {
        let engine = self.clone();
        let tidying = to_completion(async move {
            engine.recover().await?;
            engine.collect_expired().await
        });
        timeout(STORE_TIMEOUT, tidying).await.unwrap_or(Ok(()))
    }

    /// Starts the sweep, unless it runs. It ends with the engine.
    pub fn start_sweeper(&self) {
        self.0.sweeper.call_once(|| {
            let (shared, mut schedule) = (self.downgrade(), Schedule::of(self));
            tokio::spawn(async move {
                let mut has_failed = false;
                loop {
                    let cause = schedule.next(has_failed).await;
                    let Some(engine) = shared.upgrade() else { return };
                    let swept = engine.sweep(cause, schedule.collects(cause)).await;
                    has_failed = swept.is_err();
                    if let Err(error) = swept {
                        tracing::debug!(%error, "the sweep failed");
                    }
                }
            });
        });
    }

    async fn sweep(&self, cause: Cause, collect: bool) -> Result<()> {
        let repaired = match self.peers() {
            Some(peers) => peers.repair().await,
            None => Ok(()),
        };
        let checked = self.check_stored(None).await;
        let has_parked = self.follow_runners().await;
        // The runners that nobody follows are left to the processes that stay.
        let recover = !self.sees_deaths()
            || matches!(cause, Cause::RunnerDied | Cause::Retry)
            || collect && self.parts().resumes;
        let recovered = if recover { self.recover().await } else { Ok(()) };
        let resumed = match has_parked {
            Ok(false) if !recover => Ok(()),
            looked => looked.and(self.resume_parked().await),
        };
        if collect {
            self.forget_absent();
            lock(&self.0.followed).forget_dead();
            // A process that died between a write and its signal has woken nobody.
            self.parts().signals.all_changed();
            let passed_on = self.check_turns(None).await;
            self.collect_old(None).await?;
            passed_on?;
        }
        repaired.and(checked).and(recovered).and(resumed)
    }

    /// Follows the runners of the owners that this process serves or waits on. Returns whether one
    /// of those owners has a parked task.
    async fn follow_runners(&self) -> Result<bool> {
        let (signals, present) = (&self.parts().signals, &self.0.present);
        let Some(peers) = self.peers().filter(|_| !present.is_empty() || signals.has_waiters())
        else {
            return Ok(false);
        };
        let (mut has_parked, awaits_all) = (false, signals.is_awaited(Signals::everyone()));
        for (owner, runner) in peers.runners().await? {
            if awaits_all || present.contains_key(&owner) || signals.is_awaited(&owner) {
                has_parked |= runner.is_none();
                runner.inspect(|runner| self.follow(runner));
            }
        }
        Ok(has_parked)
    }

    fn sees_deaths(&self) -> bool {
        self.peers().is_some_and(Peers::sees_deaths)
    }

    /// Says that this process gets no more calls for this owner, so that it does not follow the
    /// runners of the owner's other tasks.
    #[doc(hidden)]
    pub fn forget_owner(&self, owner: &Owner) {
        self.0.present.remove(owner);
    }

    /// Whether this process has had a call for this owner, and stays for more.
    pub(super) fn serves(&self, owner: &Owner) -> bool {
        self.parts().resumes && self.0.present.contains_key(owner)
    }

    /// Has the sweep run as soon as this runner dies.
    pub(super) fn follow(&self, runner: &str) {
        let Some(peers) = self.parts().peers.clone().filter(|it| it.sees_deaths()) else { return };
        let mut followed = lock(&self.0.followed);
        if !followed.names.contains_key(runner) {
            let (died, name) = (Arc::clone(&self.0.runner_died), runner.to_owned());
            let wait = followed.waits.spawn(async move {
                peers.until_dead(&name).await;
                died.notify_one();
            });
            followed.names.insert(runner.to_owned(), wait);
        }
    }
}
