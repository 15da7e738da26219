//! A request to start a subagent.

use serde::{Deserialize, Serialize};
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
}

impl Subagent {
    /// A subagent whose first message is `prompt`.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), agent: None, keep_open: false }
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
}

impl From<Subagent> for TaskSpec {
    fn from(subagent: Subagent) -> Self {
        Self::new(Kind::AGENT, serde_json::json!(subagent))
    }
}
