//! The standard streams of a new process: pipes, or a terminal.
//!
//! Each function here returns the host's ends, and last the [`ChildStreams`] to start it with.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
pub(crate) mod system;

pub use system::{
    ChildStreams, InputSource, InputWriter, OutputReader, PipeReader, PipeWriter, Terminal,
    merged_pipes, separate_pipes, terminal,
};
use tasks_core::{Error, ErrorKind, Result};

/// The most input that may wait for a program to read it. One input alone may be larger.
const MAX_QUEUED: usize = 2 << 20;

/// How a terminal treats what is typed. Programs change this as they go.
#[derive(Clone, Copy, Debug)]
pub struct TerminalModes {
    /// Whether the terminal shows typed text by itself.
    pub echo: bool,
    /// Whether it collects whole lines before the program gets them.
    pub whole_lines: bool,
    /// Whether Ctrl-C interrupts the program, and is not passed on as a key.
    pub ctrl_c_interrupts: bool,
}

/// Refuses `size` more bytes of input if they cannot follow those that are `waiting`.
fn check_room(is_closed: bool, waiting: usize, size: usize) -> Result<()> {
    if size > 0 && is_closed {
        Err(Error::invalid("this task's stdin is closed; start a new task to send more"))
    } else if size > 0 && waiting > 0 && waiting + size > MAX_QUEUED {
        let message = format!(
            "the program has yet to read {waiting} bytes of earlier input, and at most \
             {MAX_QUEUED} may wait; let it catch up, or cancel it"
        );
        Err(Error::new(ErrorKind::Limit, message))
    } else {
        Ok(())
    }
}
