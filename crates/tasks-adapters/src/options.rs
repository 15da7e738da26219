//! What a server and its hooks are set to.

use std::{path::PathBuf, time::Duration};

use tasks_core::Owner;
use tasks_mcp_server::TaskHandles;

/// The settings of an [`Attachment`](crate::Attachment) or a [`Hook`](crate::Hook). Change the fields
/// of [`Options::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where a server and its hooks leave files for each other, below `hosts`.
    pub state_folder: PathBuf,
    /// The tools' budgets. Whether the model is promised a wake is decided here, not by these.
    pub tools: tool_tasks::Settings,
    /// The only owner to serve. A server gives it every task. A hook then runs inside one of that
    /// owner's tasks, and reaches another owner only if its host runs inside the same task.
    pub owner: Option<Owner>,
    /// A cap on a blocking wait, in place of the one that the host is known to allow.
    pub max_wait: Option<Duration>,
    /// Which clients get task handles. Under a named host, `Auto` gives none.
    pub task_handles: TaskHandles,
    /// Whether programs run under the sandbox that the host reports with each call, where it does.
    pub follow_sandbox: bool,
}

impl Options {
    /// The defaults, with this [`state_folder`](Self::state_folder).
    pub fn new(state_folder: impl Into<PathBuf>) -> Self {
        Self {
            state_folder: state_folder.into(),
            tools: tool_tasks::Settings::default(),
            owner: None,
            max_wait: None,
            task_handles: TaskHandles::Auto,
            follow_sandbox: false,
        }
    }
}
