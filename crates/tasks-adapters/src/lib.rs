//! What **tasks** knows about each agent host: Claude Code, Codex, Gemini CLI, opencode, goose,
//! Qwen Code and Copilot CLI.
//!
//! No host shows an MCP notification to its model, so notices travel by the host's hooks. This crate
//! installs those, answers them, and keeps each conversation's tasks apart.
//!
//! ```
//! use std::sync::Arc;
//!
//! use tasks_adapters::{Attachment, Host, Options};
//! use tasks_mcp_server::Server;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> tasks_core::Result<()> {
//! # let state_folder = tempfile::tempdir().unwrap();
//! let registry = Arc::new(tasks_local::LocalRegistry::new(tasks_core::Producers::new())?);
//! let (host, options): (Host, _) = ("claude".parse()?, Options::new(state_folder.path()));
//! let attachment = Attachment::new(Some(host), registry.clone(), options).await;
//! let server = attachment.configure(Server::new(registry));
//! // A real server calls `server.serve_stdio(stop)`.
//! server.serve(tokio::io::empty(), tokio::io::sink(), std::future::pending()).await?;
//! attachment.leave();
//! server.shutdown().await
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | put the server and the hooks in a host's files | [`Setup`] |
//! | serve the host that started this process | [`Attachment`] |
//! | serve clients over HTTP | [`KnownClients`] |
//! | answer a hook | [`Hook`] |
#![forbid(unsafe_code)]

mod adapter;
mod hook;
mod hosts;
mod mailbox;
mod options;
mod places;
mod process;
mod server;
mod setup;
mod state;

pub use hook::Hook;
pub use hosts::Host;
pub use options::Options;
pub use places::find_program;
pub use server::{Attachment, KnownClients};
pub use setup::{Action, FileChange, Setup};
// For `tasks doctor` alone, and no part of the API.
#[doc(hidden)]
pub use setup::{InstalledPart, Standing, Survey};

/// An error of this crate's own work, with all of its causes, as its callers get it.
fn unavailable(error: anyhow::Error) -> tasks_core::Error {
    tasks_core::Error::unavailable(format!("{error:#}").trim_end())
}
