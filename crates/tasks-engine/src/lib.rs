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
//! | `run` | Running a task in this process: its producer, its copy in memory, and storing that |
//! | `work_tree` | The files that change in a git work tree while a task runs |
#![forbid(unsafe_code)]

mod engine;
mod file_logs;
mod log_file;
mod logs;
mod ops;
mod peers;
mod registry;
mod run;
mod search;
mod signals;
mod state;
mod store;
mod work_tree;

pub use engine::{Engine, IdSource, Parts, WeakEngine};
pub use file_logs::FileLogs;
pub use logs::{Batch, Log, LogWriter, Logs};
pub use peers::{Command, Look, Peers, Placement, Reply, Seen};
#[doc(hidden)]
pub use registry::{ChangeStream, PartStream};
pub use signals::{Changed, Signals};
pub(crate) use state::now;
pub use state::{Columns, Ledger, Millis, Record, StoredEvent, clock};
pub use store::{Changes, Edit, OwnerState, Scan, Select, Store, Totals, Window};

// These are functions and not re-exports, because the check of the API cannot follow a re-export
// into another crate.

/// See [`tasks_core::backend::offload`].
pub async fn offload<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> tasks_core::Result<T> {
    tasks_core::backend::offload(work).await
}

/// See [`tasks_os::files::create_private_folder`].
pub fn create_private_folder(path: &std::path::Path) -> std::io::Result<()> {
    tasks_os::files::create_private_folder(path)
}

/// The name that [`OwnerState`] had in release 1.
pub use store::OwnerState as Book;
