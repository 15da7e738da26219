//! Puts other MCP servers' work among your tasks.
//!
//! | Kind | Producer | Builder | What it does |
//! |---|---|---|---|
//! | `mcp_tool` | [`McpToolProducer`] | [`McpTool`] | Calls a tool, and follows its MCP task if it makes one |
//! | `mcp_resource` | [`McpResourceProducer`] | [`McpResource`] | Sends a notice whenever a resource changes |
//!
//! A model reaches only the [`Servers`] that the host names. None is started before it is used.
//!
//! ```
//! use tasks_bash::{BashProducer, Program};
//! use tasks_core::Producers;
//! use tasks_mcp_client::{McpResourceProducer, McpToolProducer, Remote, Servers};
//!
//! let program = Program::new("build-server").args(["--stdio"]);
//! let servers = Servers::new().with("builds", Remote::program(BashProducer::new(), program));
//! let producers = Producers::new()
//!     .with(McpToolProducer::new(servers.clone()))?
//!     .with(McpResourceProducer::new(servers))?;
//! assert_eq!(producers.infos().len(), 2);
//! # Ok::<(), tasks_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod connection;
mod content;
mod error;
mod form;
#[cfg(feature = "http")]
mod http;
mod incoming;
mod pipes;
mod process;
mod remote;
mod resource;
mod router;
mod servers;
mod tool;

pub use remote::Remote;
pub use resource::{McpResource, McpResourceProducer};
pub use router::MessageRouter;
/// The earlier name of [`MessageRouter`].
pub use router::MessageRouter as Relay;
pub use servers::Servers;
pub use tool::{McpTool, McpToolProducer};
