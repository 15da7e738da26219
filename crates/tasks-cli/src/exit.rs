//! A task's outcome as this program's exit code, by the shell's conventions.

use std::process::ExitCode;

use tasks_core::{Snapshot, Status};
use tasks_os::signals;

use crate::diagnostics;

/// The exit code that the `timeout` program uses when its time runs out.
pub(crate) const TIMED_OUT: i32 = 124;

/// Zero only if the task completed: one that was stopped may well have exited with zero.
pub(crate) fn code(task: &Snapshot) -> i32 {
    if task.status == Status::Completed {
        return 0;
    }
    let exited = task.exit_code.filter(|&code| code != 0);
    exited.or_else(|| signals::exit_code(task.signal.as_ref()?).map(i32::from)).unwrap_or(1)
}

/// Call it last, since on Windows it may end the process.
pub(crate) fn with(code: i32) -> ExitCode {
    diagnostics::flush();
    signals::exit_with(code)
}
