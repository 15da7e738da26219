//! Removing old tasks, and the slow sweep that does so for owners who never come back.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tasks_core::{Collected, Owner, Result};
use tokio::time::{Instant, timeout};

use crate::{
    Engine, Ledger, Record, Scan, Select, Totals, now,
    state::{Draft, millis},
};

/// How many records one step of a collection removes at most.
const BATCH: usize = 256;
/// How often to look for dead runners, where there are others.
const RECOVER_EVERY: Duration = Duration::from_secs(2);
const COLLECT_EVERY: Duration = Duration::from_secs(60);

/// Which tasks a collection removes. Summing all owners' counts is too slow for every start-up.
enum Over {
    Age,
    AnyLimit,
}

impl Engine {
    /// What opening a shared store does: recovery, and one step of expiry.
    pub async fn tidy(&self) -> Result<()> {
        self.recover().await?;
        if self.collect_batch(1, None, Over::Age).await?.tasks > 0 {
            self.collect_batch(BATCH, None, Over::Age).await?;
        }
        Ok(())
    }

    /// Starts the slow sweep, unless it runs. It ends with the engine.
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
        self.try_recover().await;
        let tended = self.tend_parked().await;
        if collect {
            self.forget_absent();
            // A process that died between a write and its signal has woken nobody.
            self.parts().signals.all_changed();
            self.collect_old(None).await?;
        }
        tended
    }

    /// Keeps the limits after a task has finished.
    pub(crate) async fn make_room(&self, record: &Record, ledger: &Ledger) -> Result<()> {
        const WHOLE: u64 = 1_000_000;
        let limits = self.limits();
        let by_count = WHOLE / (limits.keep_total as u64).max(1);
        let by_size = record.log_bytes() / (limits.max_total_log_bytes / WHOLE).max(1);
        let share = by_count.max(by_size).min(WHOLE);
        if self.0.growth.fetch_add(share, Ordering::Relaxed) + share >= WHOLE / 16 {
            self.0.growth.store(0, Ordering::Relaxed);
            self.0.sweep_now.notify_one();
        }

        let keep = limits.keep_per_owner.max(1) as u64;
        let excess = ledger.finished.saturating_sub(keep) as usize;
        if excess == 0 {
            return Ok(());
        }
        let oldest = self.edit(&record.owner, Select::Oldest(excess.min(BATCH)), move |draft| {
            let excess = draft.ledger.finished.saturating_sub(keep) as usize;
            draft.removed = draft.records.iter().take(excess).map(|it| it.id.clone()).collect();
            Ok(draft.removed.clone())
        });
        self.parts().logs.remove(oldest.await?).await
    }

    /// Removes finished tasks, oldest first, while they are too old or too many.
    pub(crate) async fn collect_old(&self, older_than: Option<Duration>) -> Result<Collected> {
        let (mut all, mut size) = (Collected::default(), 1);
        loop {
            let batch = self.collect_batch(size, older_than, Over::AnyLimit).await?;
            all.tasks += batch.tasks;
            all.log_bytes += batch.log_bytes;
            if batch.tasks < size {
                return Ok(all);
            }
            size = BATCH;
        }
    }

    async fn collect_batch(
        &self,
        size: usize,
        older_than: Option<Duration>,
        over: Over,
    ) -> Result<Collected> {
        let limits = self.limits();
        let age = older_than.map_or(limits.keep_for, |age| age.min(limits.keep_for));
        let cutoff = now().saturating_sub(millis(age));
        let (mut collected, mut doomed) = (Collected::default(), BTreeMap::<Owner, Vec<_>>::new());
        let oldest = self.parts().store.scan(Scan::Oldest(size)).await?;
        // Read second, so that two collectors at once choose the same tasks and not twice as many.
        let mut totals = match over {
            Over::Age => Totals::default(),
            Over::AnyLimit => self.parts().store.totals().await?,
        };
        for record in oldest {
            if record.rank / 1000 > cutoff
                && totals.finished <= limits.keep_total as u64
                && totals.log_bytes <= limits.max_total_log_bytes
            {
                break;
            }
            totals.finished = totals.finished.saturating_sub(1);
            totals.log_bytes = totals.log_bytes.saturating_sub(record.log_bytes());
            collected.tasks += 1;
            collected.log_bytes += record.log_bytes();
            doomed.entry(record.owner).or_default().push(record.id);
        }
        for (owner, ids) in doomed {
            // Logs go first: on a full disk, that is what makes room for the write.
            self.parts().logs.remove(ids.clone()).await?;
            let select = Select::ids(ids.clone());
            let remove = move |draft: &mut Draft| {
                draft.removed = ids;
                Ok(())
            };
            self.edit(&owner, select, remove).await?;
        }
        Ok(collected)
    }
}
