//! What a new process runs, and the errors of starting it.

use std::{
    collections::BTreeMap,
    ffi::{CStr, OsStr, OsString},
    fmt, io,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
};

use rustix::io::Errno;
use tasks_core::{Error, ErrorKind, Result};

use crate::{files::is_executable, open_files};

/// A program to start. Nothing is looked up or inherited.
pub struct Command {
    /// The file to run.
    pub file: PathBuf,
    /// Its name, and then its arguments.
    pub words: Vec<OsString>,
    /// Its working folder.
    pub folder: PathBuf,
    /// Its whole environment.
    pub variables: BTreeMap<OsString, OsString>,
    /// Whether the file is a sandbox, with [`SANDBOX_MARKER`](super::SANDBOX_MARKER) among the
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
    /// Has a shell restore the limit on open files first, since `posix_spawn` has no way to.
    pub(super) fn with_original_file_limit(mut self) -> Self {
        let limit = open_files::original_limit();
        if limit != open_files::limit() {
            let script = format!(r#"ulimit -S -n {limit}; exec "$@""#);
            let shell = ["/bin/sh", "-c", &script, "sh"].map(OsString::from);
            let file = std::mem::replace(&mut self.file, "/bin/sh".into());
            let arguments = self.words.into_iter().skip(1);
            self.words = shell.into_iter().chain([file.into()]).chain(arguments).collect();
        }
        self
    }

    pub(super) fn pack(self) -> Result<ExecArgs> {
        let mut strings = Vec::new();
        let paths = [self.file.as_os_str(), self.folder.as_os_str()];
        for text in paths.into_iter().chain(self.words.iter().map(OsString::as_os_str)) {
            strings.extend_from_slice(text.as_bytes());
            strings.push(0);
        }
        for (name, value) in &self.variables {
            for part in [name.as_bytes(), b"=", value.as_bytes(), b"\0"] {
                strings.extend_from_slice(part);
            }
        }
        let args = ExecArgs { strings, word_count: self.words.len() };
        if args.all().count() != paths.len() + self.words.len() + self.variables.len() {
            return Err(Error::invalid("an argument or variable holds a NUL byte; remove it"));
        }
        Ok(args)
    }
}

/// A [`Command`] in the form that `execve` takes and a socket can carry.
pub(super) struct ExecArgs {
    /// The file, the folder, the words and the variables, each ending in NUL.
    pub(super) strings: Vec<u8>,
    pub(super) word_count: usize,
}

impl ExecArgs {
    pub(super) fn file(&self) -> &CStr {
        self.all().next().unwrap_or_default()
    }

    pub(super) fn folder(&self) -> &CStr {
        self.all().nth(1).unwrap_or_default()
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &CStr> {
        self.all().skip(2).take(self.word_count)
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &CStr> {
        self.all().skip(2 + self.word_count)
    }

    fn all(&self) -> impl Iterator<Item = &CStr> {
        let mut rest = &self.strings[..];
        std::iter::from_fn(move || {
            let string = CStr::from_bytes_until_nul(rest).ok()?;
            rest = &rest[string.count_bytes() + 1..];
            Some(string)
        })
    }
}

/// The file that a program's name stands for, in `folders` or else in the system's own.
pub fn find_program(name: &OsStr, folders: impl Iterator<Item = PathBuf>) -> Result<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    // A relative entry would be looked up in the task's own folder.
    let folders = folders.filter(|folder| folder.is_absolute());
    let mut files = folders.chain(["/usr/bin".into(), "/bin".into()]).map(|it| it.join(name));
    files.find(|file| is_executable(file)).ok_or_else(|| {
        Error::invalid(format!("{name:?} is not on the PATH; install it, or give its full path"))
    })
}

/// Says why `what` did not start, and the way out.
pub fn cannot_start(what: &str, error: &io::Error) -> Error {
    let (kind, advice) = match Errno::from_io_error(error) {
        Some(Errno::MFILE | Errno::NFILE | Errno::NOSPC | Errno::AGAIN | Errno::NOMEM) => {
            (ErrorKind::Limit, "; a system limit was reached, so cancel some tasks and retry")
        }
        Some(Errno::TOOBIG) => (ErrorKind::Invalid, "; shorten the command or its env"),
        Some(Errno::NOENT | Errno::ACCESS | Errno::NOEXEC) => {
            (ErrorKind::Invalid, "; check that it is an executable file")
        }
        _ => (ErrorKind::Unavailable, ""),
    };
    Error::new(kind, format!("cannot start {what}: {error}{advice}"))
}
