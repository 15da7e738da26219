//! The stored types, and the pure functions that change them.
//!
//! The JSON of [`Record`], [`Ledger`] and [`StoredEvent`] is on users' disks. A new field needs a
//! default, and any other change needs a new format version in each durable backend.

mod draft;
mod history;
mod ledger;
mod notices;
mod record;
mod transition;

use std::time::{Duration, SystemTime};

pub(crate) use draft::Draft;
pub use history::StoredEvent;
pub(crate) use history::with_lifecycle;
pub use ledger::Ledger;
pub(crate) use notices::{Lease, acknowledge, due, give_back, next_chance};
pub use record::Record;
pub(crate) use record::{Halt, Marks};
pub(crate) use transition::{Change, one_line};

/// Milliseconds since the Unix epoch, or a duration in milliseconds.
pub type Millis = u64;

/// This machine's time, for [`Book::clock`](crate::Book::clock).
pub fn clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

pub(crate) fn now() -> Millis {
    clock() / 1000
}

pub(crate) fn millis(duration: Duration) -> Millis {
    // Far enough for any limit, and small enough to add without overflow.
    duration.as_millis().min(1 << 50) as Millis
}

fn time(at: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(at)
}
