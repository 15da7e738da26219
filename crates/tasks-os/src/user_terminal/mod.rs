//! The terminal on this process's stdin, at which a person types.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::{UserTerminal, size};

/// What happened at the terminal.
#[derive(Debug)]
pub enum Event {
    /// Text, and keys as the escape sequences of a VT terminal.
    Typed(Vec<u8>),
    /// Its size changed.
    Resized,
    /// Its input ended.
    Closed,
}
