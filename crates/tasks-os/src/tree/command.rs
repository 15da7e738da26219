//! What a new process runs, and the errors of starting it.

use std::{
    ffi::{OsStr, OsString},
    fmt, io,
    path::{self, Path, PathBuf},
};

use tasks_core::{Error, ErrorKind, Result};

use super::{Environment, program_in, system};

/// A word of the command line that we give to a sandbox. The sandbox's processes keep it among
/// their arguments, and the command, once it is executed, does not.
pub const SANDBOX_MARKER: &str = "tasks-sandbox";

/// A program to start. Nothing is looked up or inherited.
pub struct Command {
    /// The file to run.
    pub file: PathBuf,
    /// Its name, and then its arguments.
    pub words: Vec<OsString>,
    /// Its working folder.
    pub folder: PathBuf,
    /// Its whole environment.
    pub variables: Environment,
    /// Whether the file is a sandbox, with [`SANDBOX_MARKER`] among the
    /// words. Signals then go to the command inside it.
    pub sandboxed: bool,
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A variable may hold a secret.
        f.debug_struct("Command").field("words", &self.words).finish_non_exhaustive()
    }
}

impl Command {
    /// Every system ends a text at a NUL.
    pub(super) fn check_texts(&self) -> Result<()> {
        let paths = [self.file.as_os_str(), self.folder.as_os_str()];
        let variables = self.variables.iter().flat_map(|(name, value)| [name, value]);
        let mut texts = self.words.iter().chain(variables).map(OsString::as_os_str).chain(paths);
        match texts.any(|text| text.as_encoded_bytes().contains(&0)) {
            true => Err(Error::invalid("an argument or variable holds a NUL byte; remove it")),
            false => Ok(()),
        }
    }
}

/// The file that a program's name stands for, in `folders` or else in the system's own.
pub fn find_program(name: &OsStr, folders: impl Iterator<Item = PathBuf>) -> Result<PathBuf> {
    if name.to_string_lossy().contains(path::is_separator) {
        let path = Path::new(name);
        return Ok(program_in(Path::new(""), name).unwrap_or_else(|| path.into()));
    }
    // A relative entry would be looked up in the task's own folder.
    let folders = folders.filter(|folder| folder.is_absolute()).collect();
    system::search_path(name, folders).iter().find_map(|it| program_in(it, name)).ok_or_else(|| {
        Error::invalid(format!("{name:?} is not on the PATH; install it, or give its full path"))
    })
}

/// Says why `what` did not start, and the way out.
pub fn cannot_start(what: &str, error: &io::Error) -> Error {
    let is_in = |codes: &[i32]| error.raw_os_error().is_some_and(|code| codes.contains(&code));
    let (kind, advice) = if is_in(system::LIMIT_ERRORS) {
        (ErrorKind::Limit, "; a system limit was reached, so cancel some tasks and retry")
    } else if is_in(system::TOO_LONG_ERRORS) {
        (ErrorKind::Invalid, "; shorten the command or its env")
    } else if is_in(system::NO_PROGRAM_ERRORS) {
        (ErrorKind::Invalid, "; check that it is an executable file")
    } else {
        (ErrorKind::Unavailable, "")
    };
    Error::new(kind, format!("cannot start {what}: {error}{advice}"))
}
