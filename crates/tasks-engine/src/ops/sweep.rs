//! The slow background work that no call would ever ask for: recovery and collection.

use std::{sync::Arc, time::Duration};

use tasks_core::Result;
use tokio::time::{Instant, timeout};

use crate::{Engine, engine::to_completion, run::STORE_TIMEOUT};

/// How often to look for dead runners, where there are other processes.
const RECOVER_EVERY: Duration = Duration::from_secs(2);
const COLLECT_EVERY: Duration = Duration::from_secs(60);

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
            let (shared, hurry) = (self.downgrade(), Arc::clone(&self.0.sweep_now));
            let period = if self.peers().is_some() { RECOVER_EVERY } else { COLLECT_EVERY };
            tokio::spawn(async move {
                let mut next_collection = Instant::now();
                loop {
                    let hurried = timeout(period, hurry.notified()).await.is_ok();
                    let Some(engine) = shared.upgrade() else { return };
                    let collect = hurried || Instant::now() >= next_collection;
                    if collect {
                        next_collection = Instant::now() + COLLECT_EVERY;
                    }
                    if let Err(error) = engine.sweep(collect).await {
                        tracing::debug!(%error, "the sweep failed");
                    }
                }
            });
        });
    }

    async fn sweep(&self, collect: bool) -> Result<()> {
        let repaired = match self.peers() {
            Some(peers) => peers.repair().await,
            None => Ok(()),
        };
        let checked = self.check_stored(None).await;
        self.try_recover().await;
        let resumed = self.resume_parked().await;
        if collect {
            self.forget_absent();
            // A process that died between a write and its signal has woken nobody.
            self.parts().signals.all_changed();
            let passed_on = self.check_turns(None).await;
            self.collect_old(None).await?;
            passed_on?;
        }
        repaired.and(checked).and(resumed)
    }
}
