//! What a task was started with, kept so that it can be started again.

use std::{ops::Not, path::Path, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasks_core::{TaskId, TaskSpec, Watch};

use super::{Millis, Record, Unknown, millis};

/// The parts of a request that the rest of the record lacks, or forgets as the task runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    /// Whether its label was given, and not made by its producer.
    #[serde(skip_serializing_if = "Not::not")]
    has_label: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    deadline: Option<Millis>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) watches: Vec<Watch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) after: Vec<TaskId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) after_ready: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    queue: Option<String>,
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) sandboxed: bool,
    /// The names of the arguments that are not stored. Adopted work has `None`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) withheld: Option<Vec<String>>,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Origin {
    pub(super) fn of(spec: &TaskSpec) -> Self {
        Self {
            has_label: spec.label.is_some(),
            deadline: spec.deadline.map(millis),
            watches: spec.watches.clone(),
            after: spec.after.clone(),
            after_ready: spec.after_ready.clone(),
            queue: spec.queue.clone(),
            ..Self::default()
        }
    }
}

impl Record {
    /// The request that restarts it, with those of its arguments that are stored.
    pub(crate) fn restart_spec(&self) -> TaskSpec {
        let origin = &self.origin;
        let mut spec = TaskSpec::new(self.kind.clone(), Value::Object((*self.fields).clone()));
        spec.label = origin.has_label.then(|| self.label.clone());
        spec.deadline = origin.deadline.map(Duration::from_millis);
        (spec.notify, spec.detach) = (self.notify, self.detached);
        (spec.watches, spec.queue) = (origin.watches.clone(), origin.queue.clone());
        spec.replaces = Some(self.id.clone());
        // If it ran, its predecessors have done their part.
        if self.started_at.is_none() {
            (spec.after, spec.after_ready) = (origin.after.clone(), origin.after_ready.clone());
        }
        spec
    }

    /// The folder to restart it in, if its arguments leave that to the process that starts it. A
    /// pool's workers each have their own.
    pub(crate) fn restart_folder(&self) -> Option<&str> {
        let given = self.fields.get("cwd").and_then(Value::as_str).unwrap_or_default();
        let folder = self.worktree.as_ref().map(|it| it.made_from.as_str()).or(self.cwd.as_deref());
        folder.filter(|_| self.pool.is_none() && !Path::new(given).is_absolute())
    }
}
