//! Where a host's files and programs are.

use std::{
    env,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};
use tasks_os::tree::program_in;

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
#[doc(hidden)]
pub fn find_program(name: &str) -> Option<PathBuf> {
    if name.contains(path::is_separator) {
        return program_in(Path::new(""), name.as_ref());
    }
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders)
        .filter(|it| it.is_absolute())
        .find_map(|it| program_in(&it, name.as_ref()))
}
