//! The git worktree that was made for a task.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A git worktree that was made for one task. As text it is `PATH; branch NAME; 3 files changed`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Worktree {
    /// Its root.
    pub path: String,
    /// Its branch.
    pub branch: String,
    /// The folder that the task would otherwise have worked in.
    pub made_from: String,
    /// How many files there had uncommitted changes, which the worktree lacks.
    pub left_behind: usize,
    /// How many files the task changed, committed or not. They are counted when it ends, unless it
    /// is lost or git fails.
    pub files_changed: Option<usize>,
    /// Whether it is gone: it held no work or, if a replay reports it, someone has removed it.
    pub removed: bool,
}

impl Worktree {
    /// What its line does not tell, and a reader would otherwise get wrong.
    #[doc(hidden)]
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.left_behind > 0 {
            let files = files(self.left_behind);
            notes.push(format!(
                "uncommitted changes to {files} were left behind; it began from HEAD"
            ));
        }
        if let (true, Some(count @ 1..)) = (self.removed, self.files_changed) {
            let files = files(count);
            notes.push(format!("it had changed {files} in a worktree that has since been removed"));
        }
        notes
    }
}

impl fmt::Display for Worktree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; branch {}", self.path, self.branch)?;
        self.files_changed.map_or(Ok(()), |count| write!(f, "; {} changed", files(count)))
    }
}

fn files(count: usize) -> String {
    format!("{count} file{}", if count == 1 { "" } else { "s" })
}
