//! The limit on open files, which the host raises for itself alone, and the files that it inherited.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

#[cfg(unix)]
pub(crate) use system::{descriptors, set_limit};
pub use system::{limit, original_limit, raise_limit, withhold_inherited};
