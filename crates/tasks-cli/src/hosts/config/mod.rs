//! Putting our entries into a host's files and taking them out, leaving the rest as it was.

mod file;
mod format;
mod hooks;
mod json;
mod server;
mod toml;
mod yaml;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde_json::Value;

use self::server::Server;
pub(crate) use self::{file::ConfigFile, format::Format, hooks::Hook};
use super::find_program;

/// Every file that is wholly ours says this, and no other is replaced or removed.
const SIGNATURE: &str = "Written by `tasks setup`";

/// One thing that setup installs, and the file that it goes in.
#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) path: PathBuf,
    content: Content,
    /// A folder of our own that the file is in. Removal leaves nothing empty behind in it.
    own_folder: Option<PathBuf>,
}

#[derive(Debug)]
pub(super) enum Content {
    Server(Server),
    Hooks(Vec<Hook>),
    /// A whole file.
    Plugin(String),
}

impl Content {
    /// The entry `tasks` in the table of MCP servers.
    pub(super) fn server(format: Format, table: &'static str, entry: Value) -> Self {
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

/// How a part stands in its file.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Absent,
    Installed,
    /// The user has switched it off.
    Disabled,
    /// It cannot work, for this reason.
    Broken(String),
}

impl Standing {
    /// Of a part that is all there, and runs `program`.
    fn running(program: &str) -> Self {
        // The host expands variables, and we cannot tell to what.
        if program.contains(['$', '~']) || find_program(program).is_some() {
            return Self::Installed;
        }
        Self::Broken(format!("it runs {program}, which is not there"))
    }
}

impl Part {
    pub(super) fn new(path: PathBuf, content: Content) -> Self {
        Self { path, content, own_folder: None }
    }

    /// A part at `path` inside a folder that only we use.
    pub(super) fn within(folder: &Path, path: &str, content: Content) -> Self {
        Self { path: folder.join(path), content, own_folder: Some(folder.into()) }
    }

    pub(crate) fn role(&self) -> Role {
        match self.content {
            Content::Server(_) => Role::Server,
            Content::Hooks(_) => Role::Hooks,
            Content::Plugin(_) => Role::Plugin,
        }
    }

    /// `text` with this part in it.
    pub(crate) fn install(&self, text: &str) -> Result<String> {
        match &self.content {
            Content::Server(server) => server.install(text),
            Content::Hooks(hooks) => hooks::install(hooks, text),
            Content::Plugin(code) => {
                ensure!(text.is_empty() || text.contains(SIGNATURE), "it is not a file of ours");
                Ok(code.clone())
            }
        }
    }

    /// `text` without this part, or `None` if the file should go.
    pub(crate) fn remove(&self, text: &str) -> Result<Option<String>> {
        let rest = match &self.content {
            Content::Server(server) => server.remove(text)?,
            Content::Hooks(hooks) => hooks::remove(hooks, text)?,
            Content::Plugin(_) if text.contains(SIGNATURE) => return Ok(None),
            Content::Plugin(_) => text.into(),
        };
        let is_litter =
            self.own_folder.is_some() && rest.split_whitespace().collect::<String>() == "{}";
        Ok((!is_litter).then_some(rest))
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
            Content::Plugin(_) if file.text().contains(SIGNATURE) => Ok(Standing::Installed),
            Content::Plugin(_) => Ok(Standing::Absent),
        });
        standing.unwrap_or_else(|error| Standing::Broken(format!("{error:#}")))
    }
}

/// A host's settings, or null if they cannot be read.
pub(super) fn peek(path: &Path, format: Format) -> Value {
    ConfigFile::read(path).and_then(|file| format.parse(file.text())).unwrap_or_default()
}

/// Whether a command names this program: as setup would now, or from another folder.
fn is_ours(program: &str, own: &str) -> bool {
    program == own || Path::new(program).file_name() == Some("tasks".as_ref())
}
