//! The durable registry of **tasks**: one folder, shared by all of one user's processes on one
//! machine, with no daemon.
//!
//! History, output, read positions and undelivered notices survive a crash. Commands that were
//! running are then `lost`, and timers resume when their owner returns.
//!
//! ```
//! use std::{sync::Arc, time::Duration};
//!
//! use tasks_core::{Producers, Tasks};
//! use tasks_sqlite::SqliteRegistry;
//! use tasks_testkit::{Script, ScriptProducer};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> tasks_core::Result<()> {
//! # let scratch = tempfile::tempdir().unwrap();
//! # let folder = scratch.path();
//! let producers = Producers::new().with(ScriptProducer::new())?;
//! let registry = SqliteRegistry::open(folder, producers.clone()).await?;
//! let task = Tasks::new(Arc::new(registry), "me").start(Script::new().write("kept")).await?;
//! task.wait(Duration::from_secs(30)).await?;
//!
//! // Another process, or this one after a restart.
//! let later = Tasks::new(Arc::new(SqliteRegistry::open(folder, producers).await?), "me");
//! assert_eq!(later.handle(task.id().clone()).output().await?, "kept");
//! # Ok(()) }
//! ```
//!
//! | In the folder | Holds |
//! |---|---|
//! | `tasks.db` | Records, events and notices, in WAL mode |
//! | `logs/<id>.log` | Output |
//! | `run/<name>.lock` | A lock that each process holds for as long as it lives |
//! | `run/<name>.sock` | The socket on which that process takes wake-ups, input and stops |
//!
//! The folder must be on a local file system, since SQLite's WAL needs shared memory.
#![forbid(unsafe_code)]

mod database;
mod detach;
mod glance;
mod listeners;
mod open;
mod peers;
mod presence;
mod registry;
mod socket;
mod store;
mod transaction;

#[doc(hidden)]
pub use glance::Glance;
pub use registry::{Builder, SqliteRegistry};
