//! `tasks mcp` as a process: on stdio, on HTTP, and with other people's clients and servers.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod extension;
#[cfg(feature = "http")]
mod hosting;
#[cfg(feature = "http")]
mod http;
#[cfg(all(target_os = "linux", feature = "http", feature = "mcp-client", feature = "agents"))]
mod memory;
mod official;
#[cfg(all(feature = "http", feature = "mcp-client"))]
mod remotes;
mod stdio;
#[cfg(feature = "http")]
mod web;
