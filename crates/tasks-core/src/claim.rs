//! Taking notices so that each is told once: claim, record, commit.

use std::{ops::Range, time::Duration};

use crate::{Match, Notice, Notify, TaskId};

/// A request for an owner's pending notices. See [`Registry::claim`](crate::Registry::claim).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// How long to wait for something to deliver.
    pub wait: Duration,
    /// The most notices to deliver. With zero, the claim covers only [`shown`](Self::shown).
    pub limit: usize,
    /// Deliver nothing unless some notice is at least this urgent. The less urgent ride along.
    pub urgency: Notify,
    /// Whether this delivery would wake an idle host. It then needs a wake in the owner's budget,
    /// and spends it.
    pub wake: bool,
    /// Refill the wake budget first, and end the rest of repeating watches, because the user has
    /// spoken.
    pub refill: bool,
    /// Only look: lease nothing, and neither spend nor refill the budget.
    pub peek: bool,
    /// Tasks whose notices are held back.
    pub except: Vec<TaskId>,
    /// What the caller shows by itself. The receipt covers it, and it is not delivered.
    pub shown: Vec<Shown>,
}

impl Default for Claim {
    /// Up to 64 notices of any urgency, without waiting.
    fn default() -> Self {
        Self {
            wait: Duration::ZERO,
            limit: 64,
            urgency: Notify::Defer,
            wake: false,
            refill: false,
            peek: false,
            except: Vec::new(),
            shown: Vec::new(),
        }
    }
}

impl Claim {
    /// The default claim, waiting this long for a notice.
    pub fn within(wait: Duration) -> Self {
        Self { wait, ..Self::default() }
    }
}

/// What a result tells the model about one task.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shown {
    /// The task.
    pub task_id: TaskId,
    /// The [`Notice::number`] of each notice that it tells.
    pub notices: Vec<u64>,
    /// The model's read position moves forward to here.
    pub read_to: u64,
    /// The output before that which it leaves out, if any.
    pub left_out: Option<Range<u64>>,
    /// A match that it reports. Later searches for the same pattern start after it.
    pub matched: Option<Match>,
    /// Whether the model asked about this very task. That ends the rest of its repeating watch.
    pub attended: bool,
}

impl Shown {
    /// Nothing yet, about this task.
    pub fn new(task_id: TaskId) -> Self {
        Self {
            task_id,
            notices: Vec::new(),
            read_to: 0,
            left_out: None,
            matched: None,
            attended: false,
        }
    }
}

/// The answer to a [`Claim`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Delivery {
    /// The notices, oldest first.
    pub notices: Vec<Notice>,
    /// How many more were pending, beyond the claim's limit.
    pub more: usize,
    /// Commit this once the model's transcript holds the notices.
    pub receipt: Receipt,
}

/// What a claim leased. Committing it makes that told; releasing it gives it back.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Receipt {
    /// The backend's name for the lease.
    pub lease: u64,
    /// What a commit acknowledges. Other notices of these tasks under this lease are given back.
    pub covers: Vec<Shown>,
}
