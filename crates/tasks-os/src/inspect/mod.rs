//! Looking at processes: which exist, what they run, what they use and what they wait for. Nothing
//! here signals one.
//!
//! ```
//! use tasks_os::inspect::{Process, State};
//!
//! let own = Process::find(std::process::id()).unwrap();
//! assert!(own.state != State::Ended && Process::find(own.parent).is_some());
//! ```

#[cfg(unix)]
mod activity;
#[cfg(any(test, target_os = "macos"))]
mod arguments;
mod guess;
#[cfg(target_os = "linux")]
mod locks;
mod out_of_memory;
pub(crate) mod procfs;
mod survey;
#[cfg(unix)]
mod syscall;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
pub(crate) mod system;
#[cfg(target_os = "linux")]
mod threads;
mod usage;
mod waiting;

use std::{path::PathBuf, time::Duration};

use tasks_core::Holder;

#[cfg(unix)]
pub use activity::activity;
pub use out_of_memory::{MemoryKill, MemoryKills};
pub use survey::{SURVEY_TIME, survey};
#[cfg(windows)]
pub use system::activity;
pub use usage::{Usage, proportional_bytes};

/// One process, as it was when it was looked up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// Its parent's id.
    pub parent: u32,
    /// Its short name. The process chooses that, so it is untrusted text.
    pub name: String,
    /// Whether it runs.
    pub state: State,
    /// When it started, in the system's own notation. This tells it from a later process with the
    /// same id. Other crates store it, so the notation must not change.
    pub started: String,
    #[cfg(unix)]
    pub(crate) group: u32,
    #[cfg(unix)]
    pub(crate) session: u32,
    /// The device number of its controlling terminal, or 0 where that is unknown.
    #[cfg(unix)]
    pub(crate) terminal: u64,
}

/// Whether a process runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It computes, or waits for a disk.
    Busy,
    /// It waits for an event.
    Sleeping,
    /// A signal or a debugger has paused it.
    Stopped,
    /// It has exited, and its parent has yet to collect it.
    Ended,
}

/// What a tree's processes are doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// One runs, or there is input that none has taken yet.
    Busy,
    /// All sleep, and none waits for the input.
    Idle,
    /// All sleep, and the system does not say what for.
    Unknown,
    /// All sleep, and one reads the input.
    Reads {
        /// Whether any of them listens on a TCP port.
        listens: bool,
    },
    /// All sleep, and one waits for the input among other things.
    Polls {
        /// Whether any of them listens on a TCP port.
        listens: bool,
    },
}

impl Process {
    /// The process with this id.
    pub fn find(pid: u32) -> Option<Self> {
        system::find(pid)
    }

    /// Every process.
    pub fn all() -> Vec<Self> {
        system::pids().into_iter().filter_map(Self::find).collect()
    }

    /// The processes for which `is_root` holds and all their descendants, parents first.
    pub fn with_descendants(is_root: impl Fn(&Self) -> bool) -> Vec<Self> {
        let (mut found, mut others): (Vec<_>, Vec<_>) = Self::all().into_iter().partition(is_root);
        let mut next = 0;
        while let Some(parent) = found.get(next).map(|it| it.pid) {
            found.extend(others.extract_if(.., |it| it.parent == parent));
            next += 1;
        }
        found
    }

    /// Whether both are one process, whenever each was looked up.
    #[cfg(unix)]
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.pid == other.pid && self.started == other.started
    }

    /// The process as the holder of a lock or a port.
    pub(crate) fn into_holder(self) -> Holder {
        Holder::new(tasks_core::Process::new(self.pid, self.name), None)
    }

    /// Its id and name, as an outcome lists a survivor.
    pub fn describe(&self) -> String {
        format!("{} {}", self.pid, self.name)
    }
}

/// A process's program and arguments, or nothing if it is gone.
pub fn command_line(pid: u32) -> Vec<String> {
    system::command_line(pid).unwrap_or_default()
}

/// The time that a process has spent on a CPU.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    system::cpu_time(pid)
}

/// The file that a process runs, where the system tells.
pub fn executable(pid: u32) -> Option<PathBuf> {
    system::executable(pid)
}

/// The folder in which a process works. Windows does not tell.
pub fn working_folder(pid: u32) -> Option<PathBuf> {
    system::working_folder(pid)
}
