//! One setup, and how a host's files name this program.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use tasks_os::shell::portable_word;

use super::{Content, Hook, config::WholeFile, program::Program};
use crate::{Host, places::Places};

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
    /// `program`, as shell text.
    word: String,
    /// What has to be copied to `program`, if anything.
    pub(super) cached: Option<PathBuf>,
    /// The variables that hold this program's settings.
    pub(crate) variables: Vec<String>,
}

impl Target {
    pub(crate) fn new(host: Host, scope: Scope, places: Places) -> Result<Self> {
        let Program { path, cached } = Program::find(scope, &places)?;
        let program = path.to_str().context("the path of this program is not UTF-8; move it")?;
        let word =
            portable_word(program).context("the path of this program has a $, % or `; move it")?;
        Ok(Self {
            host,
            scope,
            places,
            program: program.into(),
            word,
            cached,
            variables: Vec::new(),
        })
    }

    /// The arguments that start the server.
    pub(crate) fn mcp(&self) -> Vec<String> {
        vec!["mcp".into(), "--host".into(), self.host.to_string()]
    }

    /// The shell text that runs a hook.
    pub(crate) fn hook_command(&self) -> String {
        format!("{} hook {}", self.word, self.host)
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
