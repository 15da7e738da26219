//! **tasks**, the background-task runtime for AI agents, in one builder.
//!
//! ```
//! use serde_json::json;
//! use tasks_runtime::{Runtime, tasks_core::BoxError, tool_tasks::AllowAll};
//!
//! fn main() -> Result<(), BoxError> {
//!     Runtime::builder(AllowAll).run(async |runtime| {
//!         let tools = runtime.tools("conversation-1");
//!         let arguments = json!({ "command": "echo built", "yield_ms": 60_000 });
//!         let result = tools.call("start_task", arguments).await;
//!         assert!(result.text().contains("completed; exit code 0"));
//!         Ok(result.commit().await?)
//!     })
//! }
//! ```
//!
//! Commands, timers and a store in memory are always there.
//!
//! | Feature | Adds to [`Builder`] |
//! |---|---|
//! | `sqlite`, the default | `sqlite` and `detaching` |
//! | `postgres` | `postgres` and `open_worker` |
//! | `subagents` | `subagents`. With `acp`, an agent can be a program. |
//! | `mcp-client` | `servers`. With `http`, a server can be a URL. |
//!
//! The crates that it puts together are exported here, and each can also be used without it.
#![forbid(unsafe_code)]

mod builder;
#[cfg(feature = "postgres")]
mod postgres;
mod runtime;
#[cfg(feature = "sqlite")]
mod sqlite;

pub use builder::Builder;
pub use runtime::Runtime;
pub use tasks_bash;
pub use tasks_bash::init;
pub use tasks_core;
#[cfg(feature = "mcp-client")]
pub use tasks_mcp_client;
#[cfg(feature = "postgres")]
pub use tasks_postgres;
#[cfg(feature = "sqlite")]
#[doc(hidden)]
pub use tasks_sqlite::Glance;
#[cfg(feature = "subagents")]
pub use tasks_subagent;
pub use tasks_timer;
pub use tool_tasks;
