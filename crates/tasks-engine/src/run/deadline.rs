//! A running task's deadline, which stands still while the task is paused.

use std::time::Duration;

use tasks_core::Signal;
use tokio::time::Instant;

use crate::{Millis, Record};

#[derive(Clone, Copy)]
pub(super) enum Deadline {
    None,
    At(Instant),
    /// With this much time left.
    Paused(Duration),
}

impl Deadline {
    pub(super) fn of(record: &Record, now: Millis) -> Self {
        match record.time_left(now) {
            Some(left) if record.paused_at.is_some() => Self::Paused(left),
            Some(left) => Self::after(left),
            None => Self::None,
        }
    }

    /// What it is once the task has taken this signal.
    pub(super) fn signalled(self, signal: Signal) -> Self {
        match (self, signal) {
            (Self::At(due), Signal::Stop) => Self::Paused(due - Instant::now()),
            (Self::Paused(left), Signal::Cont) => Self::after(left),
            (unchanged, _) => unchanged,
        }
    }

    pub(super) fn due(self) -> Option<Instant> {
        if let Self::At(due) = self { Some(due) } else { None }
    }

    fn after(left: Duration) -> Self {
        Instant::now().checked_add(left).map_or(Self::None, Self::At)
    }
}
