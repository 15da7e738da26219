//! Putting our entries into a host's files and taking them out, leaving the rest as it was.

mod file;
mod format;
mod hooks;
mod json;
mod server;
mod toml;
mod whole_file;
mod yaml;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde_json::Value;

use self::server::Server;
pub(crate) use self::{
    file::ConfigFile,
    format::Format,
    hooks::Hook,
    whole_file::{SIGNATURE, WholeFile},
};
use crate::places::find_program;

/// One thing that setup installs, and the file that it goes in.
#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) path: PathBuf,
    content: Content,
    /// A folder of our own that the file is in. Removal leaves nothing empty behind in it.
    own_folder: Option<PathBuf>,
}

#[derive(Debug)]
pub(crate) enum Content {
    Server(Server),
    Hooks(Vec<Hook>),
    WholeFile(WholeFile),
}

impl Content {
    /// The entry `tasks` in the table of MCP servers.
    pub(crate) fn server(format: Format, table: &'static str, entry: Value) -> Self {
        Self::Server(Server { format, table, entry })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Server,
    Hooks,
    Plugin,
}

impl Role {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Hooks => "hooks",
            Self::Plugin => "plugin",
        }
    }
}

/// How something that setup installs stands in its file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// It is not there.
    Absent,
    /// It is as setup would write it.
    Installed,
    /// It works, but an older setup wrote it, and a new one would fix this.
    Outdated(String),
    /// The user has switched it off.
    Disabled,
    /// It cannot work, for this reason.
    Broken(String),
}

impl Standing {
    pub(crate) fn works(&self) -> bool {
        matches!(self, Self::Installed | Self::Outdated(_))
    }

    /// The standing of a complete part that runs `program`.
    fn running(program: &str) -> Self {
        // The host expands variables, and we cannot tell to what.
        if program.contains(['$', '~']) || find_program(program).is_some() {
            return Self::Installed;
        }
        Self::Broken(format!("it runs {program}, which is not there"))
    }
}

impl Part {
    pub(crate) fn new(path: PathBuf, content: Content) -> Self {
        Self { path, content, own_folder: None }
    }

    /// A part at `path` inside a folder that only we use.
    pub(crate) fn within(folder: &Path, path: &str, content: Content) -> Self {
        Self { path: folder.join(path), content, own_folder: Some(folder.into()) }
    }

    pub(crate) fn role(&self) -> Role {
        match self.content {
            Content::Server(_) => Role::Server,
            Content::Hooks(_) => Role::Hooks,
            Content::WholeFile(_) => Role::Plugin,
        }
    }

    /// `text` with this part in it.
    pub(crate) fn install(&self, text: &str) -> Result<String> {
        match &self.content {
            Content::Server(server) => server.install(text),
            Content::Hooks(hooks) => hooks::install(hooks, text),
            Content::WholeFile(file) => file.install(text),
        }
    }

    /// `text` without this part, or `None` if the file should go.
    pub(crate) fn remove(&self, text: &str) -> Result<Option<String>> {
        let rest = match &self.content {
            Content::Server(server) => server.remove(text)?,
            Content::Hooks(hooks) => hooks::remove(hooks, text)?,
            Content::WholeFile(_) if text.contains(SIGNATURE) => return Ok(None),
            Content::WholeFile(_) => text.into(),
        };
        let is_empty_own_file =
            self.own_folder.is_some() && rest.split_whitespace().collect::<String>() == "{}";
        Ok((!is_empty_own_file).then_some(rest))
    }

    /// Deletes the file, and the folders of ours that this leaves empty.
    pub(crate) fn delete_file(&self) -> io::Result<()> {
        fs::remove_file(&self.path)?;
        let is_ours =
            |folder: &&Path| self.own_folder.as_ref().is_some_and(|it| folder.starts_with(it));
        let _ = self.path.ancestors().skip(1).take_while(is_ours).try_for_each(fs::remove_dir);
        Ok(())
    }

    pub(crate) fn standing(&self) -> Standing {
        let standing = ConfigFile::read(&self.path).and_then(|file| match &self.content {
            Content::Server(server) => server.standing(file.text()),
            Content::Hooks(hooks) => hooks::standing(hooks, file.text()),
            Content::WholeFile(whole) => Ok(whole.standing(file.text())),
        });
        standing.unwrap_or_else(|error| Standing::Broken(format!("{error:#}")))
    }
}

/// A host's settings, or null if they cannot be read.
pub(crate) fn read_settings(path: &Path, format: Format) -> Value {
    ConfigFile::read(path).and_then(|file| format.parse(file.text())).unwrap_or_default()
}

/// The value at a JSON pointer, in the first of a host's JSON files that has one.
pub(crate) fn first_setting(files: &[PathBuf], pointer: &str) -> Value {
    let mut values =
        files.iter().filter_map(|it| read_settings(it, Format::Json).pointer(pointer).cloned());
    values.next().unwrap_or_default()
}

/// Whether a command names this program: as setup would now, or from another folder.
fn is_ours(program: &str, own: &str) -> bool {
    program == own || tasks_os::shell::program_name(program.as_ref()) == "tasks"
}
