//! The stored types, and the pure functions that change them.
//!
//! The JSON of [`Record`], [`Ledger`] and [`StoredEvent`] is on users' disks, and other releases
//! read and rewrite it at the same time. So:
//!
//! - A new field needs a default, and losing it must be harmless: release 1 drops the fields that
//!   it does not know. Later releases keep them.
//! - An enum gets no new variant, since release 1 could not read the record.
//! - Any other change needs a new format version in each durable backend.

mod draft;
mod history;
mod ledger;
mod merge;
mod notices;
mod origin;
mod predecessors;
mod queues;
mod record;
mod repeating;
mod snapshot;
mod transition;
mod unreadable;

use std::time::{Duration, SystemTime};

pub(crate) use draft::Draft;
pub use history::StoredEvent;
pub(crate) use history::with_lifecycle;
pub use ledger::Ledger;
pub(crate) use merge::{merge, merge_to_store, was_removed};
pub(crate) use notices::{Lease, acknowledge, due, first_expiry, give_back, join_ticks};
pub(crate) use predecessors::Need;
pub(crate) use queues::{Membership, Queues};
pub use record::Record;
pub(crate) use record::{ChangedFiles, Halt, Marks};
pub(crate) use repeating::Repeating;
pub(crate) use transition::{Change, clip, listed, one_line};
pub use unreadable::Columns;

/// The fields of a stored object that this release does not know. A rewrite keeps them.
type Unknown = serde_json::Map<String, serde_json::Value>;

/// Milliseconds since the Unix epoch, or a duration in milliseconds.
pub type Millis = u64;

/// This machine's time, for [`OwnerState::clock`](crate::OwnerState::clock).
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
