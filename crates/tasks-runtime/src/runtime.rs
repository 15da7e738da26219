//! An open store with its producers.

use std::{fmt, sync::Arc};

use tasks_core::{Operator, Owner, Registry, Result, Tasks};
use tool_tasks::{Approval, Settings, Tools};

use crate::Builder;

/// The tasks of all of a host's conversations. Cloning it is cheap.
#[derive(Clone)]
pub struct Runtime {
    registry: Arc<dyn Registry>,
    operator: Arc<dyn Operator>,
    approval: Arc<dyn Approval>,
    settings: Arc<Settings>,
}

impl Runtime {
    /// Commands and timers, kept in memory. The tools of every conversation and subagent start a
    /// task, or send it input, only if `approval` allows.
    pub fn builder(approval: impl Approval) -> Builder {
        Builder::new(Arc::new(approval))
    }

    pub(crate) fn new(backend: impl Registry + Operator, builder: Builder) -> Self {
        let (backend, settings) = (Arc::new(backend), Arc::new(builder.settings));
        Self { registry: backend.clone(), operator: backend, approval: builder.approval, settings }
    }

    /// A model's tools for one conversation. Call this once for each, and clone the result.
    pub fn tools(&self, owner: impl Into<Owner>) -> Tools {
        Tools::new(self.tasks(owner), Arc::clone(&self.approval))
            .with_settings(Settings::clone(&self.settings))
    }

    /// One conversation's tasks, for the host's own code. Nothing here asks for approval.
    pub fn tasks(&self, owner: impl Into<Owner>) -> Tasks {
        Tasks::new(self.registry(), owner)
    }

    /// The backend, as an MCP server takes it.
    pub fn registry(&self) -> Arc<dyn Registry> {
        Arc::clone(&self.registry)
    }

    /// The view across conversations.
    pub fn operator(&self) -> &dyn Operator {
        &*self.operator
    }

    /// Stops the tasks that this process runs, and waits for them.
    pub async fn shutdown(&self) -> Result<()> {
        self.registry.shutdown().await
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").finish_non_exhaustive()
    }
}
