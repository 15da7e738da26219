//! A task's outcome as this program's exit code, by the shell's conventions.

use std::process::ExitCode;

use tasks_os::signals;
pub(crate) use tasks_os::signals::exit_code_of as code;

use crate::diagnostics;

/// The exit code that the `timeout` program uses when its time runs out.
pub(crate) const TIMED_OUT: i32 = 124;

/// Call it last, since on Windows it may end the process.
pub(crate) fn with(code: i32) -> ExitCode {
    diagnostics::flush();
    signals::exit_with(code)
}
