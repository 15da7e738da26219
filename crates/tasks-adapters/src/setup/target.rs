//! One setup, and how a host's files name this program.

use std::{env, fs, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;

use super::{Content, Hook, config::WholeFile};
use crate::{
    Host,
    places::{Places, find_program},
};

/// When the host gives up on a hook. The hook gives up by itself before that.
pub(crate) const HOOK_TIMEOUT: Duration = Duration::from_secs(15);

/// For whom a host is set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    User,
    Project,
}

/// One setup: which host, for whom, and with which program.
#[derive(Debug)]
pub(crate) struct Target {
    pub(crate) host: Host,
    pub(crate) scope: Scope,
    pub(crate) places: Places,
    pub(crate) program: String,
    /// The variables that hold this program's settings.
    pub(crate) variables: Vec<String>,
}

impl Target {
    pub(crate) fn new(host: Host, scope: Scope, places: Places) -> Result<Self> {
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
        Ok(Self { host, scope, places, program: program.into(), variables: Vec::new() })
    }

    /// The arguments that start the server.
    pub(crate) fn mcp(&self) -> Vec<String> {
        vec!["mcp".into(), "--host".into(), self.host.to_string()]
    }

    /// The shell text that runs a hook.
    pub(crate) fn hook_command(&self) -> String {
        // Only a NUL cannot be quoted, and no path holds one.
        format!("{} hook {}", shlex::try_quote(&self.program).unwrap_or_default(), self.host)
    }

    /// A hook for each of the host's events. `unit` gives a timeout as the host counts it.
    pub(crate) fn hooks<T: serde::Serialize>(&self, unit: fn(&Duration) -> T) -> Vec<Hook> {
        let handler = json!({
            "type": "command",
            "command": self.hook_command(),
            "timeout": unit(&HOOK_TIMEOUT),
        });
        let events = self.host.profile().events.iter();
        events.map(|&listener| Hook { listener, handler: handler.clone() }).collect()
    }

    /// A file that is wholly ours. In `template`, the strings `"{program}"` and `"{hook}"` stand for
    /// this program and for the shell text that runs a hook.
    pub(crate) fn whole_file(&self, template: &str) -> Content {
        let values = [("program", self.program.clone()), ("hook", self.hook_command())];
        Content::WholeFile(WholeFile::new(template, &values))
    }
}
