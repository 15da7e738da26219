//! What is stored about one owner: its counts, its wake budget, and whether it is being closed.

use serde::{Deserialize, Serialize};
use tasks_core::Limits;

use super::{Millis, Queues, Unknown, millis};

/// One owner's row. Writers lock it, which orders all changes to that owner's tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// How many of its tasks are live.
    pub live: u64,
    /// How many of its finished tasks are kept.
    pub finished: u64,
    /// The size of their logs.
    pub log_bytes: u64,
    /// Grows with every change. It never lags the time in microseconds, so it also grows across
    /// the removal of an empty ledger.
    pub(crate) revision: u64,
    /// For each `close` under way, the time after which its process counts as dead.
    pub(crate) closing: Vec<Millis>,
    /// When the wake budget will be full again. Each wake moves it one refill period on.
    pub(crate) rested_at: Millis,
    /// Only the ledger of [`Queues::owner`] has any.
    #[serde(default, skip_serializing_if = "Queues::is_empty")]
    pub(crate) queues: Queues,
    #[serde(flatten)]
    pub(crate) unknown: Unknown,
}

impl Ledger {
    /// Whether the owner has no tasks and is not being closed, so that a store can drop its row.
    pub fn is_empty(&self) -> bool {
        self.live == 0 && self.finished == 0 && self.closing.is_empty() && self.queues.is_empty()
    }

    pub(crate) fn is_closing(&self, now: Millis) -> bool {
        self.closing.iter().any(|&until| until > now)
    }

    /// The earliest time at which the budget allows a wake.
    pub(crate) fn next_wake(&self, limits: &Limits) -> Millis {
        let Some(spare) = limits.max_wakes.checked_sub(1) else { return Millis::MAX };
        self.rested_at.saturating_sub(millis(limits.wake_refill.saturating_mul(spare)))
    }

    pub(crate) fn spend_wake(&mut self, limits: &Limits, now: Millis) {
        self.rested_at = self.rested_at.max(now) + millis(limits.wake_refill);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_wakes_are_free_and_then_one_comes_each_minute() {
        let (mut ledger, limits, mut now) = (Ledger::default(), Limits::default(), 1_000_000);
        let wakes = [(); 5].map(|()| {
            now = ledger.next_wake(&limits).max(now);
            ledger.spend_wake(&limits, now);
            (now - 1_000_000) / 1000
        });
        assert_eq!(wakes, [0, 0, 0, 60, 120]);
    }
}
