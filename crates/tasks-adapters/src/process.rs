//! Telling which process is which. Nothing here signals one.

use std::{
    fs, iter,
    os::unix::process::parent_id,
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};

/// A process. The start time tells it from a later one with the same pid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) started: String,
}

impl Process {
    pub(crate) fn own() -> Option<Self> {
        Some(look_up(std::process::id())?.0)
    }

    /// The processes above this one, nearest first.
    pub(crate) fn ancestors() -> impl Iterator<Item = Self> {
        iter::successors(look_up(parent_id()), |&(_, parent)| look_up(parent))
            .map(|(process, _)| process)
            .take(64)
    }

    pub(crate) fn is_running(&self) -> bool {
        look_up(self.pid).is_some_and(|(now, _)| now == *self)
    }

    /// Whether it is the program of this name, run by itself or by an interpreter such as node.
    pub(crate) fn runs(&self, name: &str) -> bool {
        let mut words = self.words().into_iter().filter(|word| !word.starts_with('-')).take(2);
        words.any(|word| Path::new(&word).file_name() == Some(name.as_ref()))
    }

    /// Its command line, without the program.
    pub(crate) fn arguments(&self) -> Vec<String> {
        self.words().into_iter().skip(1).collect()
    }

    fn words(&self) -> Vec<String> {
        let (line, separator) = if cfg!(target_os = "linux") {
            let bytes = fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
            (String::from_utf8_lossy(&bytes).into_owned(), '\0')
        } else {
            (ps(self.pid, "args=").unwrap_or_default(), ' ')
        };
        line.split(separator).map(String::from).collect()
    }

    /// The file that it runs, where the system tells.
    pub(crate) fn program(&self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/exe", self.pid)).ok()
    }
}

/// The process that runs as `pid`, and its parent's pid.
fn look_up(pid: u32) -> Option<(Process, u32)> {
    let (state, parent, started) = if cfg!(target_os = "linux") {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before these fields may hold spaces and brackets.
        let mut fields = stat.rsplit_once(") ")?.1.split(' ').map(String::from);
        (fields.next()?, fields.next()?, fields.nth(17)?)
    } else {
        let line = ps(pid, "state=,ppid=,lstart=")?;
        let mut fields = line.split_whitespace().map(String::from);
        (fields.next()?, fields.next()?, fields.collect())
    };
    (!state.starts_with('Z')).then_some((Process { pid, started }, parent.parse().ok()?))
}

fn ps(pid: u32, columns: &str) -> Option<String> {
    let mut command = Command::new("/bin/ps");
    // The locale and time zone would change how a start time is spelled.
    let output = command.env_clear().args(["-o", columns, "-p", &pid.to_string()]).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

#[cfg(test)]
impl Process {
    pub(crate) fn imagined(pid: u32) -> Self {
        Self { pid, started: "never".into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_pid_is_another_process() {
        let own = Process::own().unwrap();
        assert!(own.is_running());
        assert!(!Process::imagined(own.pid).is_running());
    }
}
