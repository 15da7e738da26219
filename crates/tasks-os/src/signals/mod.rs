//! Signals to this process, and the exit codes that stand for signals.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::process::{self, ExitCode};

#[cfg(unix)]
pub(crate) use system::NAMES;
pub use system::{ExitRequests, end_as_requested, exit_code, survive_file_size_limit};
use tasks_core::{Snapshot, Status};

/// A task's outcome as an exit code, by the shell's conventions. It is zero only if the task
/// completed: one that was stopped may well have exited with zero.
pub fn exit_code_of(task: &Snapshot) -> i32 {
    if task.status == Status::Completed {
        return 0;
    }
    let exited = task.exit_code.filter(|&code| code != 0);
    exited.or_else(|| exit_code(task.signal.as_ref()?).map(i32::from)).unwrap_or(1)
}

/// The exit code for `main` to return. An [`ExitCode`] holds a byte, and Windows has larger codes,
/// so for one of those this exits at once. Elsewhere it gives 1.
pub fn exit_with(code: i32) -> ExitCode {
    match u8::try_from(code) {
        Ok(code) => code.into(),
        Err(_) if cfg!(windows) => process::exit(code),
        Err(_) => ExitCode::FAILURE,
    }
}

/// What a shell reports for a program that wrote to a pipe with no reader: 128 and `SIGPIPE`.
pub const BROKEN_PIPE_EXIT_CODE: u8 = 141;
