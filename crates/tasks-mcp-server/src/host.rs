//! What a server can be told about the program at its other end.

use std::fmt;

use serde_json::{Map, Value};
use tasks_core::{Owner, Result, Sandbox, async_trait};

/// Knowledge of a server's clients that MCP cannot express. `tasks-adapters` has it for the
/// common agent hosts. Give it to [`Server::host`](crate::Server::host).
#[async_trait]
pub trait Host: Send + Sync + 'static {
    /// The names of the experimental capabilities that the server declares.
    fn capabilities(&self) -> Vec<String> {
        Vec::new()
    }

    /// How to treat the client that gives this name, which may be empty.
    fn client(&self, _name: &str) -> Client {
        Client::default()
    }

    /// Who sends a request. An error refuses it, and a tool's caller reads the error as the result.
    async fn caller(&self, _request: Request<'_>) -> Result<Caller> {
        Ok(Caller::default())
    }
}

/// The host of a server that was given none.
pub(crate) struct UnknownHost;

impl Host for UnknownHost {}

/// How to treat one kind of client. Change the fields of [`Client::default`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Client {
    /// Whether it declares MCP Tasks, and then blocks on a handle or rejects it.
    pub misuses_handles: bool,
    /// The `_meta` of every tool in `tools/list`.
    pub tool_meta: Map<String, Value>,
    /// The size past which it cuts a result. A limit in the tools' settings overrides this.
    pub max_result_bytes: Option<usize>,
    /// The same in lines.
    pub max_result_lines: Option<usize>,
}

/// A request that concerns tasks.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// Its `_meta`, which the client writes and no model can.
    pub meta: &'a Map<String, Value>,
    /// The name and the arguments of the tool, if it calls one.
    pub call: Option<(&'a str, &'a Value)>,
}

impl fmt::Debug for Request<'_> {
    /// Leaves out `_meta` and the arguments, which may hold a handle or another secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tool = self.call.map(|(name, _)| name);
        f.debug_struct("Request").field("tool", &tool).finish_non_exhaustive()
    }
}

/// Who sends a [`Request`]. The default says that nothing is known.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Caller {
    /// The owner for its conversation, in place of the one that `_meta.threadId` names.
    pub owner: Option<Owner>,
    /// Whether it is one of the host's own subagents, which is never promised a wake.
    pub is_subagent: Option<bool>,
    /// See [`CallOptions::sandbox`](tool_tasks::CallOptions::sandbox).
    pub sandbox: Option<Result<Sandbox>>,
}

/// Which clients get a handle for a task that runs on, if they declare MCP Tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskHandles {
    /// All but those that the [`Host`] knows to [misuse](Client::misuses_handles) them.
    #[default]
    Auto,
    /// All.
    Always,
    /// None, and the server does not declare the extension.
    Never,
}
