//! A request to start a task, as data.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Kind, Notify, Pattern, Sandbox, Step, TaskId, Watch};

/// Everything needed to start a task. It is data, so that another process can run it.
///
/// Producers offer typed builders that convert into this, and [`Start`] sets the common fields.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskSpec {
    /// Which producer runs it.
    pub kind: Kind,
    /// That producer's arguments. They may hold secrets, so the `Debug` form hides them.
    pub args: Value,
    /// Replaces the label that the producer would give it.
    pub label: Option<String>,
    /// How long it may run before it is stopped and fails. Time pending or paused does not count.
    pub deadline: Option<Duration>,
    /// How its notices are delivered.
    pub notify: Notify,
    /// Tasks that must complete first. If one ends otherwise, this one is cancelled.
    pub after: Vec<TaskId>,
    /// Whether it outlives its host.
    pub detach: bool,
    /// Whether its owner never returns to another host. It then ends with this one, even if its
    /// kind is [`resumable`](crate::ProducerInfo::resumable).
    pub transient: bool,
    /// What to send notices about while it runs.
    pub watches: Vec<Watch>,
    /// The host's id for the tool call that asks for it.
    pub call_id: Option<String>,
    /// Makes a retry safe: the owner's second start with this key returns the first task.
    pub key: Option<String>,
    /// What its programs run under. Set it only if the registry
    /// [offers that](crate::Capabilities::sandbox).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// How long its starter waits for it, and so edits nothing. A task that ends sooner is not
    /// checked for [changed files](crate::Snapshot::changed_files). The default and the most is 1
    /// s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub foreground: Option<Duration>,
    /// Tasks that must be [ready](crate::Snapshot::ready) first. If one ends before that, this one
    /// is cancelled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after_ready: Vec<TaskId>,
    /// The [queue](crate::Queue) in which it waits for its turn, once its predecessors allow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    /// The task that it takes the place of. Once this one is accepted, that one is stopped and
    /// sends no more notices. This one runs when nothing of it is left. See [`Restart`](crate::Restart).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<TaskId>,
    /// Makes it a step of the task that starts it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Step>,
}

impl TaskSpec {
    /// A task of this kind with these arguments.
    pub fn new(kind: Kind, args: Value) -> Self {
        Self {
            kind,
            args,
            label: None,
            deadline: None,
            notify: Notify::default(),
            after: Vec::new(),
            detach: false,
            transient: false,
            watches: Vec::new(),
            call_id: None,
            key: None,
            sandbox: None,
            foreground: None,
            after_ready: Vec::new(),
            queue: None,
            replaces: None,
            step: None,
        }
    }

    /// Adds a watch, in place of any others of its sort: pattern, port, any port or repeating.
    #[doc(hidden)]
    pub fn set_watch(&mut self, watch: Watch) {
        self.watches.retain(|other| !other.is_like(&watch));
        self.watches.push(watch);
    }
}

impl fmt::Debug for TaskSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut spec = f.debug_struct("TaskSpec");
        spec.field("kind", &self.kind).field("label", &self.label).finish_non_exhaustive()
    }
}

/// Sets the fields that all kinds share, on a [`TaskSpec`] or on any builder that converts to one.
///
/// ```
/// use tasks_core::{Kind, Notify, Start, TaskSpec};
///
/// let spec = TaskSpec::new(Kind::BASH, serde_json::json!({ "command": "npm run dev" }))
///     .watch("listening on")
///     .notify(Notify::Defer);
/// assert_eq!(spec.watches.len(), 1);
/// ```
pub trait Start: Into<TaskSpec> {
    /// Sets [`TaskSpec::label`].
    fn label(self, label: impl Into<String>) -> TaskSpec {
        TaskSpec { label: Some(label.into()), ..self.into() }
    }

    /// Sets [`TaskSpec::deadline`].
    fn deadline(self, deadline: Duration) -> TaskSpec {
        TaskSpec { deadline: Some(deadline), ..self.into() }
    }

    /// Sets [`TaskSpec::notify`].
    fn notify(self, notify: Notify) -> TaskSpec {
        TaskSpec { notify, ..self.into() }
    }

    /// Adds to [`TaskSpec::after`].
    fn after(self, predecessor: &TaskId) -> TaskSpec {
        let mut spec = self.into();
        spec.after.push(predecessor.clone());
        spec
    }

    /// Adds to [`TaskSpec::after_ready`].
    fn after_ready(self, predecessor: &TaskId) -> TaskSpec {
        let mut spec = self.into();
        spec.after_ready.push(predecessor.clone());
        spec
    }

    /// Sets [`TaskSpec::queue`].
    fn queue(self, name: impl Into<String>) -> TaskSpec {
        TaskSpec { queue: Some(name.into()), ..self.into() }
    }

    /// Sets [`TaskSpec::detach`].
    fn detach(self) -> TaskSpec {
        TaskSpec { detach: true, ..self.into() }
    }

    /// Adds a watch for a line of output.
    fn watch(self, pattern: impl Into<Pattern>) -> TaskSpec {
        let mut spec = self.into();
        spec.watches.push(Watch::Pattern(pattern.into()));
        spec
    }

    /// Adds a watch for a port.
    fn watch_port(self, port: u16) -> TaskSpec {
        let mut spec = self.into();
        spec.watches.push(Watch::Port(port));
        spec
    }

    /// Adds a watch for [any port](Watch::ANY_PORT) that the task opens.
    fn watch_listen(self) -> TaskSpec {
        self.watch_port(0)
    }

    /// Sets the watch that reports [every](Watch::Every) line that matches.
    fn watch_every(self, pattern: impl Into<Pattern>) -> TaskSpec {
        let mut spec = self.into();
        spec.set_watch(Watch::Every(pattern.into()));
        spec
    }

    /// Sets [`TaskSpec::key`].
    fn key(self, key: impl Into<String>) -> TaskSpec {
        TaskSpec { key: Some(key.into()), ..self.into() }
    }
}

impl<T: Into<TaskSpec>> Start for T {}
