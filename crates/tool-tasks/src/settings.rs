//! What a host can tune.

use std::time::Duration;

/// Waits, budgets and wording. Change the fields of [`Settings::default`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// How long `start_task` and `send_input` wait unless the model says: 1 s.
    pub default_yield: Duration,
    /// How long `wait_for` waits unless the model says: 30 s.
    pub default_wait: Duration,
    /// The longest wait that a model may ask for: 10 minutes.
    pub max_wait: Duration,
    /// Bytes of output in one result, unless the model says: 8 KiB.
    pub output_bytes: usize,
    /// Lines of output in one result, unless the model says: 200.
    pub output_lines: usize,
    /// The most bytes of output that a model may ask for: 64 KiB.
    pub max_output_bytes: usize,
    /// The size of one message of notices: 4 KiB. The rest are counted and follow.
    pub notice_bytes: usize,
    /// How long a wake waits for more notices to share its turn: 100 ms.
    pub batch: Duration,
    /// Whether pending notices ride at the end of every result, for a host that cannot add a
    /// message between steps: no.
    pub notices_on_results: bool,
    /// Whether the host wakes an idle model for a notice: no. Only then is the model told that it
    /// may end its turn while it awaits a task.
    pub wakes: bool,
    /// Whether the host's own subagents read the same text although it never wakes them: no. The
    /// promise of a wake then names that exception.
    pub shared_with_subagents: bool,
    /// The size past which the host cuts a result: none. Output shrinks to fit, and a notice that
    /// does not fit stays pending.
    pub max_result_bytes: usize,
    /// The same in lines: none.
    pub max_result_lines: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            default_yield: Duration::from_secs(1),
            default_wait: Duration::from_secs(30),
            max_wait: Duration::from_secs(600),
            output_bytes: 8 << 10,
            output_lines: 200,
            max_output_bytes: 64 << 10,
            notice_bytes: 4 << 10,
            batch: Duration::from_millis(100),
            notices_on_results: false,
            wakes: false,
            shared_with_subagents: false,
            max_result_bytes: usize::MAX,
            max_result_lines: usize::MAX,
        }
    }
}
