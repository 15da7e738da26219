//! Where a host's files and programs are.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use tasks_os::files::is_executable;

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
    pub(crate) fn folder(&self, variable: &str, default: &str) -> PathBuf {
        let named = env::var_os(variable).filter(|value| !value.is_empty());
        named.map_or_else(|| self.home.join(default), PathBuf::from)
    }
}

/// The file that a host would run for the command `name`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    if name.contains('/') {
        return is_executable(name.as_ref()).then(|| name.into());
    }
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders)
        .map(|it| it.join(name))
        .find(|it| it.is_absolute() && is_executable(it))
}
