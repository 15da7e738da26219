//! A shell command, as the arguments of a task.

use std::{fmt, path::Path, time::Duration};

use serde::Deserialize;
use serde_json::json;
use tasks_core::{Error, Kind, Result, TaskSpec};

/// A shell command to start as a task. [`Start`](tasks_core::Start) adds the common settings.
///
/// ```
/// use tasks_bash::Bash;
/// use tasks_core::{Kind, TaskSpec};
///
/// let spec = TaskSpec::from(Bash::new("gdb ./app").cwd("build").env("LANG", "C").pty());
/// assert_eq!(spec.kind, Kind::BASH);
/// ```
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Bash {
    pub(crate) command: String,
    cwd: Option<String>,
    env: Vec<String>,
    pub(crate) pty: bool,
    pub(crate) stdin: bool,
    pub(crate) until: Option<String>,
    pub(crate) every_ms: Option<u64>,
    pub(crate) worktree: bool,
}

impl Bash {
    /// This shell text, on pipes and with an empty stdin.
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), ..Self::default() }
    }

    /// Runs it in this folder. A relative one starts from the producer's folder.
    #[must_use]
    pub fn cwd(self, folder: impl AsRef<Path>) -> Self {
        Self { cwd: Some(folder.as_ref().to_string_lossy().into_owned()), ..self }
    }

    /// Sets a variable. Its value is kept out of snapshots, events and notices.
    #[must_use]
    pub fn env(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.env.push(format!("{}={}", name.as_ref(), value.as_ref()));
        self
    }

    /// Runs it on a terminal: `xterm-256color`, 120 columns by 40 rows.
    #[must_use]
    pub fn pty(self) -> Self {
        Self { pty: true, ..self }
    }

    /// Keeps its stdin open for input, as a pipe.
    #[must_use]
    pub fn stdin(self) -> Self {
        Self { stdin: true, ..self }
    }

    /// Runs it again and again, until a line of its output matches this
    /// [pattern](tasks_core::Pattern), or with `exit 0` until it succeeds.
    ///
    /// The task's output has a run only if that differs from the one before. The exit codes 126
    /// and 127 fail it at once, and its deadline is an hour unless it is given one.
    #[must_use]
    pub fn until(self, goal: impl Into<String>) -> Self {
        Self { until: Some(goal.into()), ..self }
    }

    /// Sets the pause between two runs of [`until`](Self::until): 5 s.
    #[must_use]
    pub fn every(self, pause: Duration) -> Self {
        Self { every_ms: Some(pause.as_millis().try_into().unwrap_or(u64::MAX)), ..self }
    }

    /// Runs it in a new git [worktree](tasks_core::Worktree), on a new branch from HEAD. Both are
    /// removed unless it leaves work in them.
    #[must_use]
    pub fn worktree(self) -> Self {
        Self { worktree: true, ..self }
    }

    pub(crate) fn folder(&self) -> &Path {
        Path::new(self.cwd.as_deref().unwrap_or_default())
    }

    /// Its variables. An error names an entry by its place, since its text may be a secret.
    pub(crate) fn variables(&self) -> Result<Vec<(&str, &str)>> {
        let entries = self.env.iter().zip(1..);
        entries
            .map(|(entry, place)| match entry.split_once('=') {
                _ if entry.contains('\0') => {
                    Err(Error::invalid(format!("env entry {place} holds a NUL byte; remove it")))
                }
                Some((name, value)) if !name.is_empty() => Ok((name, value)),
                _ => Err(Error::invalid(format!("env entry {place} must have the form KEY=value"))),
            })
            .collect()
    }
}

impl From<Bash> for TaskSpec {
    fn from(Bash { command, cwd, env, pty, stdin, until, every_ms, worktree }: Bash) -> Self {
        let mut args = json!({ "command": command, "pty": pty, "stdin": stdin });
        if let Some(cwd) = cwd {
            args["cwd"] = cwd.into();
        }
        if !env.is_empty() {
            args["env"] = env.into();
        }
        if let Some(until) = until {
            args["until"] = until.into();
        }
        if let Some(every_ms) = every_ms {
            args["every_ms"] = every_ms.into();
        }
        if worktree {
            args["worktree"] = true.into();
        }
        Self::new(Kind::BASH, args)
    }
}

impl fmt::Debug for Bash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bash = f.debug_struct("Bash");
        bash.field("command", &self.command).field("cwd", &self.cwd).finish_non_exhaustive()
    }
}
