//! Starting a process, and keeping hold of it and all its descendants.
//!
//! Every tree has a *monitor*, which reports the exit of its first process, the *leader*, and
//! carries out stops.

mod command;
mod environment;
mod subtree;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

pub use command::{Command, SANDBOX_MARKER, cannot_start, find_program};
pub use environment::Environment;
pub use subtree::Subtree;
pub use system::{ProcessTree, TreeHandle, fatal_signal, program_in, sandbox_shell};
#[cfg(windows)]
pub(crate) use system::{Supervisor, leave_interrupts_to_children};

/// How long past its grace period a tree may take to die, before its survivors are named.
const KILL_TIMEOUT: Duration = Duration::from_secs(1);
/// How long the leader's exit is held back for processes that are about to follow it, such as the
/// `tee` of `> >(tee log)`. Those are no leftovers, and their output belongs before the outcome.
pub const EXIT_DELAY: Duration = Duration::from_millis(50);

/// This program, once it can be a supervisor.
static OWN_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// What keeps a tree's processes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// Linux: a supervisor, whose child every orphan becomes.
    Subreaper,
    /// macOS: a supervisor, which looks for orphans among all processes.
    Search,
    /// Windows: a job object.
    Job,
    /// A Unix session, with no supervisor.
    Session,
}

impl Hold {
    /// The hold on a tree with or without a supervisor.
    pub fn of(is_supervised: bool) -> Self {
        match is_supervised {
            _ if cfg!(windows) => Self::Job,
            true if crate::uses_linux() => Self::Subreaper,
            true => Self::Search,
            false => Self::Session,
        }
    }
}

/// Lets this program be the supervisor of its own trees. It never returns in a copy of the program
/// that was started for that purpose, so call it before any thread is started.
pub fn init_supervisor() {
    #[cfg(windows)]
    crate::daemon::start_orphan_if_asked();
    system::serve_if_asked();
    if let Ok(program) = crate::daemon::own_program() {
        let _ = OWN_PROGRAM.set(program);
    }
}

/// The program that supervises trees: `helper`, or else this one after [`init_supervisor`].
pub fn supervisor_program(helper: Option<&Path>) -> Option<&Path> {
    helper.or(OWN_PROGRAM.get().map(PathBuf::as_path))
}

/// The error of a helper program that has this `fault`.
fn not_a_supervisor(program: &Path, fault: &str) -> String {
    format!("the supervisor {program:?} {fault}; its main must call tasks_bash::init() first")
}
