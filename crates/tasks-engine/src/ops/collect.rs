//! Removing old tasks and their logs.

use std::{collections::BTreeMap, sync::atomic::Ordering, time::Duration};

use tasks_core::{Collected, Limits, Owner, Result, TaskId};

use crate::{
    Engine, Millis, Record, Scan, Select, Totals, now,
    state::{Draft, millis},
};

/// How many records one step of a collection reads at most.
const BATCH: usize = 256;

/// What a collection does with one finished task.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Remove,
    /// Its notice has yet to be delivered, so only its log goes.
    RemoveLog,
    Keep,
    /// It and all later tasks are within the limits.
    Stop,
}

/// One walk through the finished tasks, oldest first.
#[derive(Default)]
struct Pass {
    /// A task that ended by then is too old.
    cutoff: Millis,
    collected: Collected,
    /// How many of the records that were read are still in the store.
    kept: usize,
    /// What was collected, though the store failed to record that.
    unrecorded: Totals,
    failure: Option<tasks_core::Error>,
}

impl Engine {
    /// Keeps the limits after a task has finished, which left its owner with this many.
    pub(crate) async fn make_room(&self, record: &Record, finished: u64) -> Result<()> {
        const WHOLE: u64 = 1_000_000;
        let limits = self.limits();
        let by_count = WHOLE / (limits.keep_total as u64).max(1);
        let by_size = record.log_bytes() / (limits.max_total_log_bytes / WHOLE).max(1);
        let share = by_count.max(by_size).min(WHOLE);
        if self.0.growth.fetch_add(share, Ordering::Relaxed) + share >= WHOLE / 16 {
            self.0.growth.store(0, Ordering::Relaxed);
            self.0.store_grew.notify_one();
        }

        // A restart of a script looks for all its steps.
        let steps = record.script_owner.as_ref().map_or(1, |_| limits.max_steps);
        let keep = limits.keep_per_owner.max(steps) as u64;
        let excess = finished.saturating_sub(keep) as usize;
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

    /// Removes one batch of the tasks that are too old. Summing all owners' counts, to apply the
    /// other limits, is too slow for every start-up.
    pub(super) async fn collect_expired(&self) -> Result<()> {
        let mut pass = self.pass(None);
        for size in [1, BATCH] {
            let oldest = self.parts().store.oldest(0, size).await?;
            if !self.collect_batch(&mut pass, oldest, Totals::default()).await? {
                break;
            }
        }
        pass.failure.map_or(Ok(()), Err)
    }

    /// Removes finished tasks, oldest first, while they are too old, too many or too large.
    pub(crate) async fn collect_old(&self, older_than: Option<Duration>) -> Result<Collected> {
        let first = self.collect_all(older_than).await?;
        // On a full disk, the logs that have gone by now make room to remove their records.
        let failure = match first.failure {
            Some(_) => self.collect_all(older_than).await?.failure,
            None => None,
        };
        failure.map_or(Ok(first.collected), Err)
    }

    /// Removes the old logs that have no record, and returns their size.
    pub(crate) async fn collect_stray_logs(&self, older_than: Option<Duration>) -> Result<u64> {
        let (mut strays, mut bytes) = (Vec::new(), 0);
        for (id, size) in self.parts().logs.older_than(self.max_age(older_than)).await? {
            let records = self.parts().store.scan(Scan::Prefix(id.to_string(), 1)).await?;
            if records.is_empty() && self.running(&id).is_none() {
                strays.push(id);
                bytes += size;
            }
        }
        self.parts().logs.remove(strays).await.map(|()| bytes)
    }

    fn max_age(&self, older_than: Option<Duration>) -> Duration {
        older_than.unwrap_or(Duration::MAX).min(self.limits().keep_for)
    }

    fn pass(&self, older_than: Option<Duration>) -> Pass {
        Pass { cutoff: now().saturating_sub(millis(self.max_age(older_than))), ..Pass::default() }
    }

    async fn collect_all(&self, older_than: Option<Duration>) -> Result<Pass> {
        let (mut pass, mut size) = (self.pass(older_than), 1);
        loop {
            let oldest = self.parts().store.oldest(pass.kept, size).await?;
            // Read second, so that two collectors at once choose the same tasks and not twice as many.
            let mut totals = self.parts().store.totals().await?;
            totals.finished = totals.finished.saturating_sub(pass.unrecorded.finished);
            totals.log_bytes = totals.log_bytes.saturating_sub(pass.unrecorded.log_bytes);
            // A batch of one is also empty if not even that record's id can be read.
            let is_doubtful = oldest.is_empty() && size == 1;
            if !self.collect_batch(&mut pass, oldest, totals).await? && !is_doubtful {
                return Ok(pass);
            }
            size = BATCH;
        }
    }

    /// Returns whether later records may have to go too.
    async fn collect_batch(
        &self,
        pass: &mut Pass,
        oldest: Vec<Record>,
        mut totals: Totals,
    ) -> Result<bool> {
        let (mut chosen, mut goes_on) = (BTreeMap::<Owner, Vec<_>>::new(), !oldest.is_empty());
        for record in oldest {
            let verdict = judge(&record, pass, totals, self.limits());
            let (tasks, bytes) = (u64::from(verdict == Verdict::Remove), record.log_bytes());
            if verdict == Verdict::Stop {
                goes_on = false;
                break;
            }
            pass.kept += usize::from(verdict != Verdict::Remove);
            if verdict != Verdict::Keep {
                totals.finished = totals.finished.saturating_sub(tasks);
                totals.log_bytes = totals.log_bytes.saturating_sub(bytes);
                chosen.entry(record.owner).or_default().push((record.id, verdict, bytes));
            }
        }
        for (owner, chosen) in chosen {
            let ids: Vec<TaskId> = chosen.iter().map(|(id, ..)| id.clone()).collect();
            let bytes: u64 = chosen.iter().map(|(.., bytes)| bytes).sum();
            let whole = chosen.into_iter().filter(|(_, verdict, _)| *verdict == Verdict::Remove);
            let removed: Vec<_> = whole.map(|(id, ..)| id).collect();
            let tasks = removed.len();
            // Logs go first: on a full disk, that is what makes room for the write.
            self.parts().logs.remove(ids.clone()).await?;
            pass.collected.tasks += tasks;
            pass.collected.log_bytes += bytes;
            let record = move |draft: &mut Draft| {
                draft.records.iter_mut().for_each(|record| record.log_cap = 0);
                draft.removed = removed;
                Ok(())
            };
            if let Err(error) = self.edit(&owner, Select::ids(ids), record).await {
                pass.failure = Some(error);
                pass.kept += tasks;
                pass.unrecorded.finished += tasks as u64;
                pass.unrecorded.log_bytes += bytes;
            }
        }
        Ok(goes_on)
    }
}

/// Decides about the oldest finished task that is left, given what all owners keep.
///
/// Other owners' tasks must not cost a notice. So a task whose notice is undelivered loses only
/// its log to the limit on size, and only if that log is above its fair share. It goes for the
/// limit on the count only once such tasks fill half of that.
fn judge(record: &Record, pass: &Pass, totals: Totals, limits: &Limits) -> Verdict {
    let too_many = totals.finished > limits.keep_total as u64;
    let too_large = totals.log_bytes > limits.max_total_log_bytes;
    let fair_share = limits.max_total_log_bytes / totals.finished.max(1);
    let may_have_notices = record.is_noticed() || record.is_stand_in;
    if record.rank / 1000 <= pass.cutoff {
        Verdict::Remove
    } else if !too_many && !too_large {
        Verdict::Stop
    } else if !may_have_notices || too_many && pass.kept >= limits.keep_total.div_ceil(2) {
        Verdict::Remove
    } else if too_large && record.log_bytes() > fair_share && !record.is_stand_in {
        Verdict::RemoveLog
    } else {
        Verdict::Keep
    }
}
