//! A task's outcome as this program's exit code, by the shell's conventions.

use tasks_core::{Snapshot, Status};

/// The exit code that the `timeout` program uses when its time runs out.
pub(crate) const TIMED_OUT: u8 = 124;

/// Zero only if the task completed: one that was stopped may well have exited with zero.
pub(crate) fn code(task: &Snapshot) -> u8 {
    if task.status == Status::Completed {
        return 0;
    }
    let exited = task.exit_code.and_then(|code| u8::try_from(code).ok()).filter(|&code| code != 0);
    exited.or_else(|| tasks_os::signals::exit_code(task.signal.as_ref()?)).unwrap_or(1)
}
