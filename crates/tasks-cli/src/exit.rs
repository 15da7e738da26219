//! A task's outcome as this program's exit code, by the shell's conventions.

use rustix::process::Signal;
use tasks_core::{Snapshot, Status};

/// What `timeout` exits with.
pub(crate) const TIMED_OUT: u8 = 124;

const SIGNALS: &[(&str, Signal)] = &[
    ("ABRT", Signal::ABORT),
    ("ALRM", Signal::ALARM),
    ("BUS", Signal::BUS),
    ("FPE", Signal::FPE),
    ("HUP", Signal::HUP),
    ("ILL", Signal::ILL),
    ("INT", Signal::INT),
    ("KILL", Signal::KILL),
    ("PIPE", Signal::PIPE),
    ("PROF", Signal::PROF),
    ("QUIT", Signal::QUIT),
    ("SEGV", Signal::SEGV),
    ("SYS", Signal::SYS),
    ("TERM", Signal::TERM),
    ("TRAP", Signal::TRAP),
    ("USR1", Signal::USR1),
    ("USR2", Signal::USR2),
    ("VTALRM", Signal::VTALARM),
    ("XCPU", Signal::XCPU),
    ("XFSZ", Signal::XFSZ),
];

/// Zero only if the task completed: one that was stopped may well have exited with zero.
pub(crate) fn code(task: &Snapshot) -> u8 {
    if task.status == Status::Completed {
        return 0;
    }
    let signal = SIGNALS.iter().find(|(name, _)| task.signal.as_deref() == Some(name));
    let exited = task.exit_code.and_then(|code| u8::try_from(code).ok()).filter(|&code| code != 0);
    // A signal with no common name goes by its number.
    let numbered = || task.signal.as_ref()?.parse::<u8>().ok()?.checked_add(128);
    exited.or(signal.map(|&(_, signal)| of_signal(signal))).or_else(numbered).unwrap_or(1)
}

pub(crate) fn of_signal(signal: Signal) -> u8 {
    128 + signal.as_raw() as u8
}
