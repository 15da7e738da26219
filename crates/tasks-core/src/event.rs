//! A task's history.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One entry in a task's bounded history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// When it happened.
    pub at: SystemTime,
    /// What happened.
    pub event_type: EventType,
    /// For a person or a model to read. Backends keep the first 4 KiB.
    pub text: String,
    /// For a program to read. Backends drop it if its JSON exceeds 4 KiB.
    pub metadata: Value,
}

impl Event {
    /// An event that happens now.
    pub fn new(event_type: EventType, text: impl Into<String>) -> Self {
        Self { at: SystemTime::now(), event_type, text: text.into(), metadata: Value::Null }
    }

    /// Attaches metadata.
    #[must_use]
    pub fn metadata(mut self, metadata: Value) -> Self {
        self.metadata = metadata;
        self
    }
}

/// What an [`Event`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventType {
    /// The task began to run.
    Started,
    /// A watch matched.
    Matched,
    /// The task asked for input.
    Asked,
    /// Input was sent. The event never holds it.
    Input,
    /// A signal was sent.
    Signal,
    /// A timer ticked, or a watched thing changed.
    Tick,
    /// The task was told to stop.
    Stopping,
    /// The task got its outcome.
    Ended,
    /// The work reported progress.
    Progress,
    /// A subagent thought.
    Thought,
    /// A subagent called a tool.
    ToolCall,
    /// A subagent got a tool's result.
    Observation,
    /// Something went wrong that did not end the task.
    Error,
}

impl EventType {
    /// The name that models and people see.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Started => "started",
            Self::Matched => "matched",
            Self::Asked => "asked",
            Self::Input => "input",
            Self::Signal => "signal",
            Self::Tick => "tick",
            Self::Stopping => "stopping",
            Self::Ended => "ended",
            Self::Progress => "progress",
            Self::Thought => "thought",
            Self::ToolCall => "tool_call",
            Self::Observation => "observation",
            Self::Error => "error",
        }
    }
}
