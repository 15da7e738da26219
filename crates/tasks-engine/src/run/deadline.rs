//! A running task's deadline, which stands still while the task is paused.

use std::{future::pending, time::Duration};

use tasks_core::Signal;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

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

/// Waits, through any pauses, until no more than this much time is `left` before a deadline.
pub(super) async fn until_left(mut deadline: watch::Receiver<Deadline>, left: Duration) {
    loop {
        let due = deadline.borrow_and_update().due();
        tokio::select! {
            biased;
            Ok(()) = deadline.changed() => {}
            () = at(due.map(|due| due.checked_sub(left).unwrap_or_else(Instant::now))) => return,
        }
    }
}

/// Waits until that moment, or for ever if there is none.
pub(super) async fn at(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => pending().await,
    }
}
