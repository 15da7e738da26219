//! The slow background work that no call would ever ask for: recovery and collection.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tasks_core::{Owner, Result};
use tokio::{
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep, timeout},
};

use crate::{
    Engine, Peers, Signals,
    engine::{lock, to_completion},
    run::STORE_TIMEOUT,
};

/// The pause before the first sweep, and between sweeps that have to look for dead runners.
const QUICK_SWEEP: Duration = Duration::from_secs(2);
/// The pause where a runner's death starts a sweep. Every process on a store pays for it when idle.
const IDLE_SWEEP: Duration = Duration::from_secs(5);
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

/// A part of the sweep that is not needed every time.
struct Chore {
    every: Duration,
    due: Instant,
}

impl Chore {
    /// Whether to do it now.
    fn take(&mut self, is_urgent: bool) -> bool {
        let is_due = is_urgent || Instant::now() >= self.due;
        if is_due {
            self.due = Instant::now() + self.every;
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
            let (shared, grown) = (self.downgrade(), Arc::clone(&self.0.store_grew));
            let died = Arc::clone(&self.0.runner_died);
            let (mut pause, period, recover_every) = match self.peers().map(Peers::sees_deaths) {
                Some(true) => (QUICK_SWEEP, IDLE_SWEEP, COLLECT_EVERY),
                Some(false) => (QUICK_SWEEP, QUICK_SWEEP, QUICK_SWEEP),
                None => (COLLECT_EVERY, COLLECT_EVERY, COLLECT_EVERY),
            };
            let [mut recovery, mut collection] =
                [recover_every, COLLECT_EVERY].map(|every| Chore { every, due: Instant::now() });
            tokio::spawn(async move {
                loop {
                    let (has_grown, has_died) = tokio::select! {
                        () = sleep(pause) => (false, false),
                        () = grown.notified() => (true, false),
                        () = died.notified() => (false, true),
                    };
                    let Some(engine) = shared.upgrade() else { return };
                    let sweep = engine.sweep(recovery.take(has_died), collection.take(has_grown));
                    if let Err(error) = sweep.await {
                        tracing::debug!(%error, "the sweep failed");
                        recovery.due = Instant::now();
                    }
                    pause = period;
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
