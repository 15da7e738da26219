//! Installing the server and the hooks into a host, and seeing what is installed.

mod config;
mod program;
mod survey;
mod target;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tasks_core::Result;

use self::config::ConfigFile;
pub use self::{
    config::Standing,
    survey::{InstalledPart, Survey},
};
pub(crate) use self::{
    config::{Content, Format, Hook, Part, SIGNATURE, first_setting, read_settings},
    survey::hooks_run,
    target::{HOOK_TIMEOUT, Scope, Target},
};
use crate::{
    Host,
    places::{Places, find_program},
    unavailable,
};

/// Puts the running program into a host's files, as `PROGRAM mcp --host NAME` and
/// `PROGRAM hook NAME`, or takes it out. It never grants a permission, or marks a hook as trusted.
///
/// ```
/// use tasks_adapters::{Action, Setup};
///
/// let project = tempfile::tempdir().unwrap();
/// let setup = Setup::new("gemini".parse()?, Some(project.path()))?;
/// for change in setup.apply(Action::Install) {
///     assert!(change.changed? && change.path.exists());
/// }
/// # Ok::<(), tasks_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Setup {
    target: Target,
    dry_run: bool,
}

/// What a [`Setup`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Add our entries, or bring them up to date.
    Install,
    /// Take them out.
    Remove,
}

/// What a [`Setup`] did to one file.
#[derive(Debug)]
#[non_exhaustive]
pub struct FileChange {
    /// The file.
    pub path: PathBuf,
    /// What setup puts in it, such as `server and hooks`.
    pub what: String,
    /// What the file would hold if it held only that, for a person to paste.
    pub snippet: String,
    /// Whether it was changed, or would be. After an error it is as it was.
    pub changed: Result<bool>,
}

impl Setup {
    /// A setup for the `project` in this folder, or else for the user.
    pub fn new(host: Host, project: Option<&Path>) -> Result<Self> {
        let target = || {
            let mut places = Places::here()?;
            let Some(folder) = project else { return Target::new(host, Scope::User, places) };
            ensure!(folder.is_dir(), "{} is not a folder", folder.display());
            places.project = tasks_os::files::real_path(folder)?;
            Target::new(host, Scope::Project, places)
        };
        Ok(Self { target: target().map_err(unavailable)?, dry_run: false })
    }

    /// Names the variables that hold this program's settings, for a host that gives a server only
    /// those that it is asked for.
    #[must_use]
    pub fn variables(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.target.variables = names.into_iter().collect();
        self
    }

    /// With `true`, nothing is written.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Whether this user seems to have the host: its program is on the PATH, or it has settings.
    pub fn finds_host(&self) -> bool {
        let Target { host, places, .. } = &self.target;
        let for_user = Target::new(*host, Scope::User, places.clone());
        let is_there = |part: &Part| {
            part.path.exists()
                || part.path.parent().is_some_and(|it| it != places.home && it.is_dir())
        };
        find_program(host.name()).is_some()
            || for_user.is_ok_and(|it| host.0.parts(&it).iter().any(is_there))
    }

    /// Changes each of the host's files. One that cannot be changed does not stop the others.
    ///
    /// A program that runs from a cache, such as that of `uvx` or `npx`, is first copied to
    /// `~/.local/share/tasks/bin`. If that fails, no file is changed. The copy is never removed,
    /// since other hosts may use it.
    pub fn apply(&self, action: Action) -> Vec<FileChange> {
        let cached = self.target.cached.as_deref().filter(|_| action == Action::Install);
        let mut changes = Vec::from_iter(cached.map(|cached| {
            FileChange {
                path: PathBuf::from(&self.target.program),
                what: "program".into(),
                snippet: format!("a copy of {}\n", cached.display()),
                changed: program::copy(cached, self.target.program.as_ref(), self.dry_run)
                    .map_err(|error| unavailable(error.into())),
            }
        }));
        if changes.iter().any(|copy| copy.changed.is_err()) {
            return changes;
        }
        let parts = self.target.host.0.parts(&self.target);
        let change = |parts: &[Part]| {
            let snippet = parts.iter().try_fold(String::new(), |text, part| part.install(&text));
            FileChange {
                path: parts[0].path.components().collect(),
                what: parts.iter().map(|it| it.role().as_str()).collect::<Vec<_>>().join(" and "),
                snippet: snippet.unwrap_or_default(),
                changed: self.change_file(parts, action).map_err(unavailable),
            }
        };
        changes.extend(parts.chunk_by(|one, next| one.path == next.path).map(change));
        changes
    }

    /// What the user must know afterwards, such as the rules that would spare them prompts.
    pub fn advice(&self) -> String {
        self.target.host.0.advice()
    }

    /// Changes the one file that holds `parts`.
    fn change_file(&self, parts: &[Part], action: Action) -> anyhow::Result<bool> {
        let file = ConfigFile::read(&parts[0].path)?;
        let mut text = Some(file.text().to_string());
        for part in parts {
            let before = text.unwrap_or_default();
            text = match action {
                Action::Install => Some(part.install(&before)?),
                Action::Remove => part.remove(&before)?,
            };
        }
        let differs = text.as_deref() != Some(file.text());
        // The user's own files may come to hold keys. A project's are there to be shared.
        let private = self.target.scope == Scope::User;
        match text {
            _ if self.dry_run || !differs => {}
            Some(text) => file.write(&text, private)?,
            None => parts[0].delete_file().context("cannot remove it")?,
        }
        Ok(differs)
    }
}
