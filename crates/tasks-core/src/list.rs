//! Listing tasks.

use std::time::Duration;

use crate::{Snapshot, Status};

/// Which tasks to list. Live tasks come first, and within each group the newest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListQuery {
    /// Only tasks with this status.
    pub status: Option<Status>,
    /// Only [`live`](Snapshot::live) tasks.
    pub live: bool,
    /// Only tasks that changed after this [`Page::revision`]. New output is not a change.
    pub changed_since: Option<u64>,
    /// How long to wait while the page would be empty.
    pub wait: Duration,
    /// How many tasks to skip.
    pub offset: usize,
    /// The most tasks to return.
    pub limit: usize,
}

impl Default for ListQuery {
    /// The first 50 tasks.
    fn default() -> Self {
        Self {
            status: None,
            live: false,
            changed_since: None,
            wait: Duration::ZERO,
            offset: 0,
            limit: 50,
        }
    }
}

impl ListQuery {
    /// Every live task.
    pub fn live() -> Self {
        Self { live: true, limit: usize::MAX, ..Self::default() }
    }
}

/// The answer to a [`ListQuery`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Page {
    /// The tasks.
    pub tasks: Vec<Snapshot>,
    /// Whether more follow.
    pub more: bool,
    /// Grows with each change to the owner's tasks.
    pub revision: u64,
}
