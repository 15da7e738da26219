//! Looking at processes: which exist, what they run, what they use and what they wait for. Nothing
//! here signals one.
//!
//! ```
//! use tasks_os::inspect::{Process, State};
//!
//! let own = Process::find(std::process::id()).unwrap();
//! assert!(own.state != State::Ended && Process::find(own.parent).is_some());
//! ```

mod activity;
pub(crate) mod procfs;
mod ps;
mod syscall;
mod usage;

use std::path::PathBuf;

pub use activity::{Activity, activity};
pub use usage::{Usage, cpu_time, proportional_bytes};

const HAS_PROCFS: bool = cfg!(target_os = "linux");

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
    pub(crate) group: u32,
    pub(crate) session: u32,
    /// The device number of its controlling terminal, or 0 where that is unknown.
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

impl State {
    /// The state for the letter that `ps` shows.
    fn from_letter(letter: char) -> Self {
        match letter {
            'R' | 'D' | 'U' => Self::Busy,
            'T' | 't' => Self::Stopped,
            'Z' | 'X' => Self::Ended,
            _ => Self::Sleeping,
        }
    }
}

impl Process {
    /// The process with this id.
    pub fn find(pid: u32) -> Option<Self> {
        if HAS_PROCFS { procfs::stat(&format!("/proc/{pid}")) } else { ps::find(pid) }
    }

    /// Every process.
    pub fn all() -> Vec<Self> {
        let all: Vec<_> = procfs::numbered("/proc").filter_map(Self::find).collect();
        if all.is_empty() { ps::all() } else { all }
    }

    /// Its id and name, as an outcome lists a survivor.
    pub fn describe(&self) -> String {
        format!("{} {}", self.pid, self.name)
    }
}

/// A process's program and arguments, or nothing if it is gone.
pub fn command_line(pid: u32) -> Vec<String> {
    let (line, separator) = if HAS_PROCFS {
        (procfs::read(&format!("/proc/{pid}/cmdline")), '\0')
    } else {
        (ps::command_line(pid), ' ')
    };
    line.unwrap_or_default().split_terminator(separator).map(String::from).collect()
}

/// The file that a process runs, where the system tells.
pub fn executable(pid: u32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// The folder in which a process works, where the system tells.
pub fn working_folder(pid: u32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/cwd")).ok()
}
