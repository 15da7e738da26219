//! The registry of **tasks** for many machines: front ends start tasks, workers run them, and one
//! PostgreSQL database is all that they share.
//!
//! Any front end can read, steer, await and announce any task. A worker that dies has its tasks
//! marked `lost`, and a restart of the database loses nothing.
//!
//! ```no_run
#![doc = include_str!("../examples/pool.rs")]
//! ```
//!
//! **Whoever can write to the database can run commands on every worker.** A task's arguments,
//! secrets included, are stored until a worker takes it, and the WAL keeps them for longer.
#![forbid(unsafe_code)]

mod batches;
mod changes;
mod commands;
mod connect;
mod database;
mod fault;
mod format;
mod hints;
mod lease;
mod logs;
mod peers;
mod queue;
mod registry;
mod select;
mod session;
mod statement;
mod store;
mod waiters;
mod worker;
mod write;

pub use connect::secret_variables;
pub use registry::{Builder, PostgresRegistry};
pub use worker::Worker;
