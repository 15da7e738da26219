//! The host's say over what a model may run.

use std::{fmt, sync::Arc};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use tasks_core::{Control, Owner, Snapshot, TaskId, TaskSpec, async_trait};

use crate::text::visible;

/// Decides whether a request may go ahead. It may take as long as a person does.
///
/// A closure serves as a policy that needs no waiting:
///
/// ```
/// use tasks_core::{Kind, Owner};
/// use tool_tasks::{Approval, ApprovalRequest, Decision};
///
/// fn timers_only() -> impl Approval {
///     |_: &Owner, request: &ApprovalRequest| match request {
///         ApprovalRequest::Start(spec) if spec.kind == Kind::TIMER => Decision::Allow,
///         _ => Decision::Deny("only timers may run here".into()),
///     }
/// }
/// ```
#[async_trait]
pub trait Approval: Send + Sync + 'static {
    /// Judges a request made for `owner`. Exactly this request runs if it is allowed.
    async fn approve(&self, owner: &Owner, request: &ApprovalRequest) -> Decision;
}

/// What an [`Approval`] is asked.
///
/// It displays as a description for the person who decides, and serialises for their UI. Both are
/// complete, so they include environment values and typed text: show them, but do not log them.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "made once for a call, and passed by reference")]
pub enum ApprovalRequest {
    /// `start_task` would start this.
    Start(TaskSpec),
    /// `send_input` would act on a task. Typing into a shell is running a command.
    #[non_exhaustive]
    Input {
        /// The task.
        task: Snapshot,
        /// What would be done to it, in order.
        controls: Vec<Control>,
        /// The host's id for the call.
        call_id: Option<String>,
    },
    /// A subagent asks leave to use one of its own tools.
    Permission(Permission),
}

impl ApprovalRequest {
    /// An [`Input`](Self::Input).
    pub fn input(task: Snapshot, controls: Vec<Control>) -> Self {
        Self::Input { task, controls, call_id: None }
    }
}

/// A subagent's own request for permission.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Permission {
    /// The subagent's task.
    pub task_id: TaskId,
    /// The subagent's configured name.
    pub agent: String,
    /// What it wants to do, in its own words. Untrusted text.
    pub title: String,
    /// The request as the subagent sent it.
    pub details: Value,
}

impl Permission {
    /// A request without details.
    pub fn new(task_id: TaskId, agent: impl Into<String>, title: impl Into<String>) -> Self {
        Self { task_id, agent: agent.into(), title: title.into(), details: Value::Null }
    }

    /// Sets [`details`](Self::details).
    #[must_use]
    pub fn details(self, details: Value) -> Self {
        Self { details, ..self }
    }
}

/// An [`Approval`]'s answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Go ahead.
    Allow,
    /// Do nothing, and give the model this reason.
    Deny(String),
}

/// Allows everything: for a sandbox, or a host that has already asked its user.
#[derive(Clone, Copy, Debug)]
pub struct AllowAll;

/// Allows nothing. The model can still read, await and cancel the tasks that the host starts.
#[derive(Clone, Copy, Debug)]
pub struct DenyAll;

#[async_trait]
impl Approval for AllowAll {
    async fn approve(&self, _: &Owner, _: &ApprovalRequest) -> Decision {
        Decision::Allow
    }
}

#[async_trait]
impl Approval for DenyAll {
    async fn approve(&self, _: &Owner, _: &ApprovalRequest) -> Decision {
        Decision::Deny("this host allows no such requests".into())
    }
}

#[async_trait]
impl<T: Approval + ?Sized> Approval for Arc<T> {
    async fn approve(&self, owner: &Owner, request: &ApprovalRequest) -> Decision {
        T::approve(self, owner, request).await
    }
}

#[async_trait]
impl<F> Approval for F
where
    F: Fn(&Owner, &ApprovalRequest) -> Decision + Send + Sync + 'static,
{
    async fn approve(&self, owner: &Owner, request: &ApprovalRequest) -> Decision {
        self(owner, request)
    }
}

impl fmt::Display for ApprovalRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let description = match self {
            Self::Start(spec) => {
                let detached = if spec.detach { "detached " } else { "" };
                let stop = spec.replaces.as_ref().map(|old| format!("stop {old} and "));
                let stop = stop.unwrap_or_default();
                format!("{stop}start a {detached}{} task: {}", spec.kind, spec.args)
            }
            Self::Input { task, controls, .. } => {
                let steps: Vec<_> = controls.iter().flat_map(steps).collect();
                format!("send to {} ({}): {}", task.id, task.label, steps.join(", "))
            }
            Self::Permission(Permission { task_id, agent, title, details: Value::Null }) => {
                format!("let {agent} ({task_id}): {title}")
            }
            Self::Permission(Permission { task_id, agent, title, details }) => {
                format!("let {agent} ({task_id}): {title} {details}")
            }
        };
        f.write_str(&visible(&description))
    }
}

impl Serialize for ApprovalRequest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = match self {
            Self::Start(spec) => json!({
                "type": "start",
                "call_id": spec.call_id,
                "kind": spec.kind,
                "command": spec.args["command"].as_str(),
                "args": spec.args,
                "label": spec.label,
                "detached": spec.detach,
                "replaces": spec.replaces,
            }),
            Self::Input { task, controls, call_id } => json!({
                "type": "input",
                "call_id": call_id,
                "task": task,
                "inputs": Vec::from_iter(controls.iter().flat_map(steps)),
            }),
            Self::Permission(Permission { task_id, agent, title, details }) => json!({
                "type": "permission",
                "call_id": null,
                "task_id": task_id,
                "agent": agent,
                "title": title,
                "details": details,
            }),
        };
        object["description"] = self.to_string().into();
        object.serialize(serializer)
    }
}

fn steps(control: &Control) -> Vec<String> {
    match control {
        Control::Input(input) => {
            let text = (!input.text.is_empty()).then(|| format!("{:?}", input.text));
            let keys = input.keys.iter().map(|key| format!("{key:?}"));
            let enter = input.enter.then(|| "Enter".to_owned());
            let eof = input.eof.then(|| "end of input".to_owned());
            text.into_iter().chain(enter).chain(keys).chain(eof).collect()
        }
        Control::Signal(signal) => vec![format!("signal {signal}")],
        other => vec![format!("{other:?}")],
    }
}
