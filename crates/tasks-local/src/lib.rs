//! The process-local registry of **tasks**: records in memory, and logs in a private temporary
//! folder. Nothing outlasts the process. For that, swap in `tasks-sqlite`.
//!
//! ```
//! use std::{sync::Arc, time::Duration};
//!
//! use tasks_core::{Producers, Status, Tasks};
//! use tasks_local::LocalRegistry;
//! use tasks_testkit::{Script, ScriptProducer};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> tasks_core::Result<()> {
//! let registry = LocalRegistry::new(Producers::new().with(ScriptProducer::new())?)?;
//! let tasks = Tasks::new(Arc::new(registry), "conversation-1");
//!
//! let task = tasks.start(Script::new().write("hello\n")).await?;
//! assert_eq!(task.wait(Duration::from_secs(30)).await?.status, Status::Completed);
//! assert_eq!(task.output().await?, "hello\n");
//! # Ok(()) }
//! ```
#![forbid(unsafe_code)]

mod registry;
mod store;
#[cfg(test)]
mod tests;

pub use registry::{Builder, LocalRegistry};
