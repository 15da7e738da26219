//! The slow background work that no call would ever ask for: recovery and collection.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tasks_core::{Owner, Result};
use tokio::{
    sync::watch,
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
/// All that it can then be late to find is a state folder that was deleted.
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

/// When to sweep, and when to do the parts that are not needed every time.
struct Schedule {
    pause: Duration,
    may_rest: bool,
    idle_sweeps: u32,
    activity: watch::Receiver<()>,
    next_collection: Instant,
    has_failed: bool,
}

impl Schedule {
    async fn until_due(&mut self) {
        let was_idle = !self.activity.borrow_and_update().has_changed();
        self.idle_sweeps = if was_idle { self.idle_sweeps.saturating_add(1) } else { 0 };
        if self.may_rest && self.idle_sweeps >= SWEEPS_UNTIL_IDLE && !self.has_failed {
            if timeout(IDLE_SWEEP, self.activity.changed()).await.is_err() {
                return;
            }
            self.idle_sweeps = 0;
        }
        sleep(self.pause).await;
    }

    fn collects(&mut self, has_grown: bool) -> bool {
        let is_due = has_grown || Instant::now() >= self.next_collection;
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
            let (shared, sees_deaths) =
                (self.downgrade(), self.peers().is_some_and(Peers::sees_deaths));
            let [grown, died] = [&self.0.store_grew, &self.0.runner_died].map(Arc::clone);
            let mut schedule = Schedule {
                pause: if self.peers().is_some() { QUICK_SWEEP } else { COLLECT_EVERY },
                may_rest: sees_deaths,
                idle_sweeps: 0,
                activity: self.parts().signals.activity(),
                next_collection: Instant::now(),
                has_failed: false,
            };
            tokio::spawn(async move {
                loop {
                    let (has_grown, has_died) = tokio::select! {
                        () = schedule.until_due() => (false, false),
                        () = grown.notified() => (true, false),
                        () = died.notified() => (false, true),
                    };
                    let Some(engine) = shared.upgrade() else { return };
                    let collect = schedule.collects(has_grown);
                    // The runners that nobody follows are left to processes that stay.
                    let recover = !sees_deaths
                        || has_died
                        || schedule.has_failed
                        || collect && engine.parts().resumes;
                    let swept = engine.sweep(recover, collect).await;
                    schedule.has_failed = swept
                        .inspect_err(|error| tracing::debug!(%error, "the sweep failed"))
                        .is_err();
                }
            });
        });
    }

    async fn sweep(&self, recover: bool, collect: bool) -> Result<()> {
        let repaired = match self.peers() {
            Some(peers) => peers.repair().await,
            None => Ok(()),
        };
        let checked = self.check_stored(None).await;
        let has_parked = self.follow_runners().await;
        let recovered = if recover { self.recover().await } else { Ok(()) };
        let resumed =
            if recover || has_parked == Ok(true) { self.resume_parked().await } else { Ok(()) };
        if collect {
            self.forget_absent();
            lock(&self.0.followed).forget_dead();
            // A process that died between a write and its signal has woken nobody.
            self.parts().signals.all_changed();
            let passed_on = self.check_turns(None).await;
            self.collect_old(None).await?;
            passed_on?;
        }
        repaired.and(checked).and(has_parked).and(recovered).and(resumed)
    }

    /// Follows the runners of the owners that this process serves or waits on. Returns whether one
    /// of those owners has a parked task.
    async fn follow_runners(&self) -> Result<bool> {
        let signals = &self.parts().signals;
        let Some(peers) = self.peers().filter(|_| self.parts().resumes || signals.has_waiters())
        else {
            return Ok(false);
        };
        let (mut has_parked, awaits_all) = (false, signals.is_awaited(Signals::everyone()));
        for (owner, runner) in peers.runners().await? {
            if awaits_all || self.serves(&owner) || signals.is_awaited(&owner) {
                has_parked |= runner.is_none();
                runner.inspect(|runner| self.follow(runner));
            }
        }
        Ok(has_parked)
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
