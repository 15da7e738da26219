//! A request to start a subagent.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasks_core::{Kind, TaskSpec};

/// A subagent to start, for [`Tasks::start`](tasks_core::Tasks::start).
///
/// ```
/// use tasks_core::{Notify, Start};
/// use tasks_subagent::Subagent;
///
/// let teammate = Subagent::new("Review each diff that I send.").agent("reviewer").keep_open();
/// let upkeep = Subagent::new("Tidy the memory files.").notify(Notify::Never);
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subagent {
    #[serde(default)]
    pub(crate) prompt: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) agent: Option<String>,
    #[serde(default)]
    pub(crate) keep_open: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) worktree: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) schema: Option<Value>,
}

impl Subagent {
    /// A subagent whose first message is `prompt`.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self {
            prompt: prompt.into(),
            agent: None,
            keep_open: false,
            cwd: None,
            worktree: false,
            schema: None,
        }
    }

    /// Chooses the agent by name, which is needed if there are several.
    #[must_use]
    pub fn agent(self, name: impl Into<String>) -> Self {
        Self { agent: Some(name.into()), ..self }
    }

    /// Makes it a teammate: after each turn it waits for input, until the input ends.
    #[must_use]
    pub fn keep_open(self) -> Self {
        Self { keep_open: true, ..self }
    }

    /// Has it work in this folder. The producer must offer [folders](crate::SubagentProducer::folders).
    #[must_use]
    pub fn cwd(self, folder: impl AsRef<Path>) -> Self {
        Self { cwd: Some(folder.as_ref().to_string_lossy().into_owned()), ..self }
    }

    /// Has it work in a new git [worktree](tasks_core::Worktree), which needs folders too.
    #[must_use]
    pub fn worktree(self) -> Self {
        Self { worktree: true, ..self }
    }

    /// Asks for an answer that is JSON of this JSON Schema, and sends a mismatch back up to twice.
    /// If the task completes, the last line of its output is that JSON.
    #[must_use]
    pub fn schema(self, schema: Value) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// The folder that it names, which is empty if it only wants a worktree.
    pub(crate) fn folder(&self) -> Option<&Path> {
        self.cwd.as_deref().or(self.worktree.then_some("")).map(Path::new)
    }
}

impl From<Subagent> for TaskSpec {
    fn from(subagent: Subagent) -> Self {
        Self::new(Kind::AGENT, serde_json::json!(subagent))
    }
}
