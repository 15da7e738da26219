//! **Internal.** All that **tasks** asks of the operating system. No other crate makes a system
//! call, reads `/proc`, has `unsafe` code or asks which system it is on.
//!
//! Each module is one topic. Its public signatures name no type of one system, so a port changes
//! this crate alone. A function blocks unless it is `async`.
//!
//! | Subject | Modules |
//! |---|---|
//! | Processes that this one starts | [`tree`], [`streams`], [`daemon`] |
//! | Other processes and the machine | [`inspect`], [`ports`], [`machine`] |
//! | This process | [`stdio`], [`user_terminal`], [`signals`], [`open_files`], [`blocking`] |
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

pub mod blocking;
pub mod daemon;
pub mod files;
pub mod inspect;
pub mod lock;
pub mod machine;
pub mod open_files;
mod poll;
pub mod ports;
pub mod signals;
pub mod socket;
pub mod stdio;
pub mod streams;
pub mod tree;
pub mod user_terminal;
