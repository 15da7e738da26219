//! The seven tools, bound to one owner.

use std::{fmt, sync::Arc};

use serde_json::Value;
use tasks_core::{Result, Sandbox, TaskId, Tasks};

use crate::{
    Approval, Definition, Inbox, Settings, ToolResult,
    calls::Call,
    catalog::{self, Tool},
    in_flight::InFlight,
};

/// One owner's tools. Cloning it is cheap.
///
/// Make one for each conversation and clone it, since only clones know of each other's calls. That
/// is what keeps a notice from repeating what a call in flight is about to say.
#[derive(Clone)]
pub struct Tools {
    pub(crate) tasks: Tasks,
    pub(crate) approval: Arc<dyn Approval>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) in_flight: Arc<InFlight>,
}

impl Tools {
    /// Tools for these tasks. `start_task` and `send_input` do only what `approval` allows.
    pub fn new(tasks: Tasks, approval: impl Approval) -> Self {
        Self {
            tasks,
            approval: Arc::new(approval),
            settings: Arc::default(),
            in_flight: Arc::default(),
        }
    }

    /// A clone with other settings.
    #[must_use]
    pub fn with_settings(&self, settings: Settings) -> Self {
        Self { settings: Arc::new(settings.fitted()), ..self.clone() }
    }

    /// A clone with another policy.
    // For the MCP server alone, and no part of the API.
    #[doc(hidden)]
    #[must_use]
    pub fn with_approval(&self, approval: impl Approval) -> Self {
        Self { approval: Arc::new(approval), ..self.clone() }
    }

    /// Tools for another owner, such as a subagent, with the same policy and settings.
    #[must_use]
    pub fn child(&self, tasks: Tasks) -> Self {
        Self { tasks, in_flight: Arc::default(), ..self.clone() }
    }

    /// The tasks that they act on.
    pub fn tasks(&self) -> &Tasks {
        &self.tasks
    }

    /// Their settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The owner's notices.
    pub fn inbox(&self) -> Inbox {
        Inbox { tools: self.clone() }
    }

    /// The tools to offer. `start_task` has the fields of the registry's producers.
    pub fn definitions(&self) -> Vec<Definition> {
        let offer = self.tasks.capabilities();
        Tool::ALL.map(|tool| Definition::new(tool, &offer, &self.settings)).into()
    }

    /// A short section for the system prompt, on when to use the tools and what a notice is.
    pub fn system_prompt(&self) -> String {
        catalog::system_prompt(&self.tasks.capabilities(), &self.settings)
    }

    /// Runs a model's call. Whatever goes wrong is a result too, which tells the model what to do.
    ///
    /// Calls may run at the same time. Dropping the future uses up no output and no notice, and does
    /// not undo what the call had done: a task that it started runs on, and sends its notices.
    pub async fn call(&self, name: &str, arguments: Value) -> ToolResult {
        self.call_with(name, arguments, CallOptions::default()).await
    }

    /// As [`call`](Self::call), with what the host knows about the call.
    pub async fn call_with(
        &self,
        name: &str,
        arguments: Value,
        options: CallOptions,
    ) -> ToolResult {
        let mut call = Call::new(self);
        let outcome = call.run(name, arguments, options).await;
        call.finish(outcome).await
    }

    /// A task's status with the head and tail of all its output, read or not: the result for a host
    /// that answers a call only when its task has ended.
    pub async fn outcome(&self, id: &TaskId) -> ToolResult {
        let mut call = Call::new(self);
        let outcome = call.outcome(id).await;
        call.finish(outcome).await
    }
}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tools").field(self.tasks.owner()).finish()
    }
}

/// What a host adds to a call. Most of it applies to the task that `start_task` starts.
#[derive(Clone, derive_more::Debug, Default)]
pub struct CallOptions {
    pub(crate) call_id: Option<String>,
    #[debug(skip)]
    pub(crate) key: Option<String>,
    pub(crate) transient: bool,
    pub(crate) by_subagent: bool,
    pub(crate) user_waiting: bool,
    pub(crate) sandbox: Option<Result<Sandbox>>,
}

impl CallOptions {
    /// The host's id for the call, kept as [`Snapshot::call_id`](tasks_core::Snapshot::call_id).
    /// The call's [`ApprovalRequest`](crate::ApprovalRequest) has it too.
    #[must_use]
    pub fn call_id(self, call_id: impl Into<String>) -> Self {
        Self { call_id: Some(call_id.into()), ..self }
    }

    /// Makes a retry safe: a second call with this key reports the first one's task. No result
    /// shows the key.
    #[must_use]
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Makes a task that the call starts [`transient`](tasks_core::TaskSpec::transient).
    #[must_use]
    pub fn transient(self) -> Self {
        Self { transient: true, ..self }
    }

    /// Says that the caller is one of the host's own subagents, which has not read the advice in
    /// earlier results and so gets it again.
    #[must_use]
    pub fn by_subagent(self) -> Self {
        Self { by_subagent: true, ..self }
    }

    /// Says that the user has sent a message which the model has yet to get, so the call hardly
    /// waits. [`Inbox::end_waits`] ends only the waits that have begun.
    #[must_use]
    pub fn user_waiting(self) -> Self {
        Self { user_waiting: true, ..self }
    }

    /// Runs the task's programs under this sandbox. Pass an error if one is due and cannot be had:
    /// a kind that runs programs is then refused with it.
    #[must_use]
    pub fn sandbox(self, sandbox: Result<Sandbox>) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }
}
