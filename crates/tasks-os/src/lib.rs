//! **Internal.** All that **tasks** asks of the operating system. No other crate makes a system
//! call, reads `/proc`, has `unsafe` code or asks which system it is on.
//!
//! Each module is one topic, with the same public signatures on Linux, macOS and Windows. What
//! differs is in its submodule `system`, whose file is named after the system. A function blocks
//! unless it is `async`.
//!
//! | Subject | Modules |
//! |---|---|
//! | Processes that this one starts | [`tree`], [`streams`], [`shell`], [`daemon`] |
//! | Other processes and the machine | [`inspect`], [`ports`], [`machine`], [`postgres`] |
//! | This process | [`stdio`], [`user_terminal`], [`signals`], [`open_files`], [`blocking`], [`allocator`] |
//! | What processes share | [`files`], [`lock`], [`socket`] |
//!
//! ```
//! use tasks_os::{files, lock};
//!
//! # fn main() -> std::io::Result<()> {
//! let folder = files::private_temp_folder(&std::env::temp_dir(), "example-")?;
//! let path = folder.path().join("run/server.lock");
//! let held = lock::FileLock::acquire(&path)?;
//! assert!(lock::is_held(&path)?);
//! drop(held);
//! assert!(!lock::is_held(&path)?);
//! # Ok(()) }
//! ```
#![cfg_attr(
    not(target_os = "linux"),
    allow(unsafe_code, reason = "rustix covers only Linux fully")
)]

pub mod allocator;
pub mod blocking;
pub mod daemon;
pub mod files;
pub mod inspect;
pub mod lock;
pub mod machine;
pub mod open_files;
#[cfg(unix)]
mod poll;
pub mod ports;
pub mod postgres;
pub mod shell;
pub mod signals;
pub mod socket;
pub mod stdio;
pub mod streams;
pub mod tree;
pub mod user_terminal;
#[cfg(windows)]
mod win32;

use std::{env, sync::LazyLock};

/// In a debug build on Linux, this variable turns off all that macOS lacks, so that tests can run
/// the code for macOS.
const LIKE_MACOS: &str = "TASKS_LIKE_MACOS";

/// Whether `/proc`, the subreaper and Linux's other own features are in use.
fn uses_linux() -> bool {
    static IS_OFF: LazyLock<bool> = LazyLock::new(|| env::var_os(LIKE_MACOS).is_some());
    cfg!(target_os = "linux") && !(cfg!(debug_assertions) && *IS_OFF)
}
