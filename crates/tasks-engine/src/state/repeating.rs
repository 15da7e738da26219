//! A task's repeating watch, and when it rests.

use serde::{Deserialize, Serialize};
use tasks_core::Pattern;

use super::Record;

/// Both counts only grow, so that two copies can be [merged](super::merge).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Repeating {
    pub(crate) pattern: Pattern,
    /// After this many notices in a row, it rests.
    max_notices: u64,
    /// How many of its notices have been told.
    told: u64,
    /// How many had been told when the model last asked about the task, or the user spoke.
    attended: u64,
}

impl Repeating {
    pub(crate) fn new(pattern: Pattern, max_notices: usize) -> Self {
        Self { pattern, max_notices: max_notices.max(1) as u64, told: 0, attended: 0 }
    }

    pub(super) fn count_told(&mut self, notices: usize) {
        self.told += notices as u64;
    }

    pub(super) fn catch_up(&mut self, other: &Self) {
        (self.told, self.attended) = (self.told.max(other.told), self.attended.max(other.attended));
    }

    fn in_a_row(&self) -> u64 {
        self.told.saturating_sub(self.attended)
    }
}

impl Record {
    /// How many more notices its repeating watch may send. Once nothing of the task runs, its last
    /// matches are told whatever came before.
    pub(super) fn watch_notices_left(&self) -> Option<u64> {
        let watch = self.repeating.as_ref().filter(|_| self.live)?;
        Some(watch.max_notices.saturating_sub(watch.in_a_row()))
    }

    /// Whether [`attend`](Self::attend) would change it.
    pub(crate) fn is_unattended(&self) -> bool {
        self.repeating.as_ref().is_some_and(|watch| watch.in_a_row() > 0)
    }

    /// Gives its repeating watch all its notices again.
    pub(crate) fn attend(&mut self) {
        if let Some(watch) = &mut self.repeating {
            watch.attended = watch.told;
        }
    }
}
