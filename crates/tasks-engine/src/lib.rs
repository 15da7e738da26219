//! **Internal.** What the backends of `tasks` share. They rely on how it behaves in detail, so they
//! pin it with `=`. To write a backend outside this project, implement [`tasks_core::Registry`].
//!
//! A backend supplies a [`Store`] for records, [`Logs`] for output and, if other processes share
//! them, [`Peers`]. The [`Engine`] does the rest:
//!
//! | Module | Job |
//! |---|---|
//! | `state` | The stored types, and the pure functions that change them |
//! | `ops` | One file for each thing that a caller asks of a registry |
//! | `run` | The runner: one tokio task that drives one producer |
#![forbid(unsafe_code)]

mod engine;
mod file_logs;
mod log_file;
mod logs;
mod offload;
mod ops;
mod peers;
mod registry;
mod run;
mod search;
mod signals;
mod state;
mod store;

pub use engine::{Engine, IdSource, Parts, WeakEngine};
pub use file_logs::FileLogs;
pub use log_file::create_private_folder;
pub use logs::{Batch, Log, LogWriter, Logs};
pub use offload::offload;
pub use peers::{Command, Peers, Placement, Reply};
pub use signals::Signals;
pub(crate) use state::now;
pub use state::{Ledger, Millis, Record, StoredEvent, clock};
pub use store::{Book, Changes, Edit, Scan, Select, Store, Totals, Window};
