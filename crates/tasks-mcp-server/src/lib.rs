//! Serves the tools of **tasks** over the Model Context Protocol, versions 2025-03-26 to
//! 2026-07-28, with the MCP Tasks extension and a protocol for hosts that run their own model loop.
//!
//! A [`Server`] runs on stdio, on any byte stream, or, with the feature `http`, on Streamable HTTP.
//!
//! ```
//! use std::{future::pending, sync::Arc};
//!
//! use tasks_core::Producers;
//! use tasks_local::LocalRegistry;
//! use tasks_mcp_server::{OwnerSource, Server};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> tasks_core::Result<()> {
//! let server = Server::new(Arc::new(LocalRegistry::new(Producers::new())?));
//! // A real server calls `server.serve_stdio(stop)`.
//! server.serve(tokio::io::empty(), tokio::io::sink(), pending()).await?;
//! server.shutdown().await?;
//! # Ok(())
//! # }
//! ```
#![forbid(unsafe_code)]

mod extension;
mod handler;
mod host;
mod hosting;
#[cfg(feature = "http")]
mod http;
mod identity;
mod message;
mod owners;
mod request_state;
mod secret;
mod server;
mod stream;

pub use host::{Caller, Client, Host, Request, TaskHandles};
#[cfg(feature = "http")]
pub use http::Http;
pub use server::{OwnerSource, Server};
