//! The bounds that a registry keeps.

use std::time::Duration;

use crate::Queue;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The bounds that a registry keeps. Change the fields of [`Limits::default`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Live tasks per owner: 64.
    pub max_tasks: usize,
    /// Finished tasks kept per owner: 1,000.
    pub keep_per_owner: usize,
    /// Finished tasks kept in all: 100,000.
    pub keep_total: usize,
    /// How long a finished task is kept: 7 days.
    pub keep_for: Duration,
    /// The deadline of a detached task that names none: 7 days.
    pub detached_deadline: Duration,
    /// The size of one log: 256 MiB, and at least 4 KiB. Past it, the head and a tail are kept.
    pub max_log_bytes: u64,
    /// The size of all finished tasks' logs: 4 GiB. Past it, the oldest tasks are collected, but
    /// never an undelivered notice.
    pub max_total_log_bytes: u64,
    /// The size of one input: 1 MiB.
    pub max_input_bytes: usize,
    /// The size of one pattern: 4 KiB.
    pub max_pattern_bytes: usize,
    /// Events kept per task: 1,000.
    pub max_events: usize,
    /// Levels of subagents and steps: 3.
    pub max_depth: usize,
    /// The [steps](crate::Step) of one script, with their own steps: 1,000.
    pub max_steps: usize,
    /// The longest that any one call waits: 1 day.
    pub max_wait: Duration,
    /// The time between asking a task to stop and killing it: 3 s.
    pub grace: Duration,
    /// The same, when the host is leaving: 1 s.
    pub leaving_grace: Duration,
    /// How long a claim holds its notices without a commit: 60 s.
    pub notice_lease: Duration,
    /// Wakes in a full budget: 3.
    pub max_wakes: u32,
    /// The time in which the budget regains one wake: 60 s.
    pub wake_refill: Duration,
    /// Notices in a row from a [repeating watch](crate::Watch::Every): 20. It then rests, and only
    /// collects its matches, until the model [attends](crate::Shown::attended) to the task or the
    /// [user speaks](crate::Claim::refill).
    pub max_watch_notices: usize,
    /// The queues that have settings: none.
    pub queues: Vec<Queue>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_tasks: 64,
            keep_per_owner: 1_000,
            keep_total: 100_000,
            keep_for: 7 * DAY,
            detached_deadline: 7 * DAY,
            max_log_bytes: 256 << 20,
            max_total_log_bytes: 4 << 30,
            max_input_bytes: 1 << 20,
            max_pattern_bytes: 4 << 10,
            max_events: 1_000,
            max_depth: 3,
            max_steps: 1_000,
            max_wait: DAY,
            grace: Duration::from_secs(3),
            leaving_grace: Duration::from_secs(1),
            notice_lease: Duration::from_secs(60),
            max_wakes: 3,
            wake_refill: Duration::from_secs(60),
            max_watch_notices: 20,
            queues: Vec::new(),
        }
    }
}
