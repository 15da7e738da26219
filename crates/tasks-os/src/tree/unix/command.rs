//! Finding a program, and putting a command in the form that `execve` takes.

use std::{
    ffi::{CStr, OsStr, OsString},
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use tasks_core::Result;

use crate::{files::is_executable, open_files, streams::system::Stdio, tree::Command};

pub(crate) const LIMIT_ERRORS: &[i32] =
    &[libc::EMFILE, libc::ENFILE, libc::ENOSPC, libc::EAGAIN, libc::ENOMEM];
pub(crate) const TOO_LONG_ERRORS: &[i32] = &[libc::E2BIG];
pub(crate) const NO_PROGRAM_ERRORS: &[i32] = &[libc::ENOENT, libc::EACCES, libc::ENOEXEC];

const SH: &str = "/bin/sh";

/// The shell that sets a task's variables inside a sandbox.
pub fn sandbox_shell() -> Result<&'static str> {
    Ok(SH)
}

/// The file that runs for `name` in this folder, if there is one.
pub fn program_in(folder: &Path, name: &OsStr) -> Option<PathBuf> {
    Some(folder.join(name)).filter(|file| is_executable(file))
}

/// `folders`, with the system's own.
pub(crate) fn search_path(_: &OsStr, folders: Vec<PathBuf>) -> Vec<PathBuf> {
    [folders, vec!["/usr/bin".into(), "/bin".into()]].concat()
}

impl Command {
    /// Has a shell do first what `posix_spawn` cannot: restore the limit on open files, and on macOS
    /// take the terminal. XNU opens files before it makes the session, so that one that
    /// `posix_spawn` opens does not become the controlling terminal.
    pub(super) fn for_posix_spawn(mut self, stdio: &Stdio) -> io::Result<Self> {
        let (limit, mut script, mut name) =
            (open_files::original_limit(), String::new(), "sh".into());
        if limit != open_files::limit() {
            script += &format!("ulimit -S -n {limit}; ");
        }
        if stdio.terminal && !crate::uses_linux() {
            script += r#"exec <>"$0"; "#;
            name = OsString::from_vec(rustix::termios::ttyname(&stdio.fds[0], [])?.into_bytes());
        }
        if !script.is_empty() {
            let file = std::mem::replace(&mut self.file, SH.into());
            let shell =
                [SH.into(), "-c".into(), (script + r#"exec "$@""#).into(), name, file.into()];
            self.words = shell.into_iter().chain(self.words.into_iter().skip(1)).collect();
        }
        Ok(self)
    }

    pub(super) fn pack(self) -> ExecArgs {
        let mut args = ExecArgs { strings: Vec::new(), word_count: self.words.len() };
        let paths = [self.file.as_os_str(), self.folder.as_os_str()];
        for text in paths.into_iter().chain(self.words.iter().map(OsString::as_os_str)) {
            args.push(&[text.as_bytes()]);
        }
        for (name, value) in self.variables.iter() {
            args.push(&[name.as_bytes(), b"=", value.as_bytes()]);
        }
        args
    }
}

/// A [`Command`] in the form that `execve` takes and a socket can carry.
pub(super) struct ExecArgs {
    /// The file, the folder, the words and the variables, each ending in NUL.
    pub(super) strings: Vec<u8>,
    pub(super) word_count: usize,
}

impl ExecArgs {
    /// Adds one string, which is made of these parts.
    pub(super) fn push(&mut self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.strings.extend_from_slice(part));
        self.strings.push(0);
    }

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
