//! Where a host's files are, and how they name this program.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{HostName, config::Hook};

/// When the host gives up on a hook. The hook gives up by itself before that.
const HOOK_TIMEOUT: Duration = Duration::from_secs(15);

/// For whom a host is set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    User,
    Project,
}

/// The folders under which hosts keep their settings.
#[derive(Clone, Debug)]
pub(crate) struct Places {
    pub(crate) home: PathBuf,
    pub(crate) project: PathBuf,
}

impl Places {
    /// The user's home, with the current folder as the project.
    pub(crate) fn here() -> Result<Self> {
        Ok(Self {
            home: env::home_dir().context("cannot find the home folder; set HOME")?,
            project: env::current_dir().context("cannot read the current folder")?,
        })
    }

    /// The folder that `variable` names, else `default` under the home folder.
    pub(super) fn folder(&self, variable: &str, default: &str) -> PathBuf {
        let named = env::var_os(variable).filter(|value| !value.is_empty());
        named.map_or_else(|| self.home.join(default), PathBuf::from)
    }
}

/// One setup: which host, for whom, and with which program.
#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) name: HostName,
    pub(crate) scope: Scope,
    pub(crate) places: Places,
    pub(crate) program: String,
}

impl Target {
    pub(crate) fn new(name: HostName, scope: Scope, places: Places) -> Result<Self> {
        let own = env::current_exe().and_then(fs::canonicalize).context("cannot find myself")?;
        let on_path =
            find_program("tasks").filter(|it| it.canonicalize().is_ok_and(|it| it == own));
        let program = match (scope, on_path) {
            // A project's files are shared with people whose folders differ.
            (Scope::Project, Some(_)) => "tasks".into(),
            // A package manager's link outlasts the upgrade that moves the file behind it.
            (_, on_path) => on_path.unwrap_or(own),
        };
        let program = program.to_str().context("the path of this program is not UTF-8; move it")?;
        Ok(Self { name, scope, places, program: program.into() })
    }

    /// The arguments that start the server.
    pub(super) fn mcp(&self) -> Vec<String> {
        vec!["mcp".into(), "--host".into(), self.name.to_string()]
    }

    /// The shell text that runs a hook.
    pub(super) fn hook_command(&self) -> String {
        // Only a NUL cannot be quoted, and no path holds one.
        format!("{} hook {}", shlex::try_quote(&self.program).unwrap_or_default(), self.name)
    }

    /// A hook for each of the host's events. `unit` gives a timeout as the host counts it.
    pub(super) fn hooks<T: serde::Serialize>(&self, unit: fn(&Duration) -> T) -> Vec<Hook> {
        let handler: Value = json!({
            "type": "command",
            "command": self.hook_command(),
            "timeout": unit(&HOOK_TIMEOUT),
        });
        let events = self.name.host().events().iter();
        events.map(|&(event, _)| Hook { event, handler: handler.clone() }).collect()
    }
}

/// The file that running `name` would run.
pub(crate) fn find_program(name: &str) -> Option<PathBuf> {
    let runs = |path: &Path| {
        path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    if name.contains('/') {
        return runs(name.as_ref()).then(|| name.into());
    }
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|it| it.join(name)).find(|it| it.is_absolute() && runs(it))
}
