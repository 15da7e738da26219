//! The sandbox that a host chooses for one task.

use serde::{Deserialize, Serialize};

use crate::Outcome;

/// A program that confines what one task runs. Only a host sets it, never a model's arguments.
///
/// It applies to the kinds that are [`sandboxed`](crate::ProducerInfo::sandboxed), and is passed
/// on to the tasks that such a task starts.
///
/// ```
/// use tasks_core::{Kind, Sandbox, TaskSpec};
///
/// let mut spec = TaskSpec::new(Kind::BASH, serde_json::json!({ "command": "make" }));
/// let words = ["bwrap", "--ro-bind", "/", "/", "--"];
/// spec.sandbox = Some(Sandbox::new(words, "it ran in a read-only sandbox"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sandbox {
    /// The program and its arguments, which the task's own command line follows.
    pub words: Vec<String>,
    /// Added to the detail of a failure, since the sandbox may be its cause.
    pub note: String,
}

impl Sandbox {
    /// A sandbox with these [`words`](Self::words) and this [`note`](Self::note).
    pub fn new(
        words: impl IntoIterator<Item = impl Into<String>>,
        note: impl Into<String>,
    ) -> Self {
        Self { words: words.into_iter().map(Into::into).collect(), note: note.into() }
    }

    /// `outcome` with the note, if it is a failure.
    pub(crate) fn annotate(&self, outcome: Outcome) -> Outcome {
        match &outcome.detail {
            _ if outcome.success => outcome,
            Some(cause) => Outcome { detail: Some(format!("{cause}; {}", self.note)), ..outcome },
            None => outcome.detail(&self.note),
        }
    }
}
