//! Finding a program, and putting a command in the form that `CreateProcessW` takes.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use tasks_core::{Error, Result};
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_BAD_EXE_FORMAT, ERROR_COMMITMENT_LIMIT, ERROR_FILE_NOT_FOUND,
    ERROR_FILENAME_EXCED_RANGE, ERROR_NO_SYSTEM_RESOURCES, ERROR_NOT_ENOUGH_MEMORY,
    ERROR_PATH_NOT_FOUND,
};

use crate::{
    files::is_executable,
    shell::{Dialect, command_line, installed, msys},
    tree::Command,
    win32::wide,
};

pub(crate) const LIMIT_ERRORS: &[i32] = &[
    ERROR_NOT_ENOUGH_MEMORY as i32,
    ERROR_NO_SYSTEM_RESOURCES as i32,
    ERROR_COMMITMENT_LIMIT as i32,
];
pub(crate) const TOO_LONG_ERRORS: &[i32] = &[ERROR_FILENAME_EXCED_RANGE as i32];
pub(crate) const NO_PROGRAM_ERRORS: &[i32] = &[
    ERROR_FILE_NOT_FOUND as i32,
    ERROR_PATH_NOT_FOUND as i32,
    ERROR_ACCESS_DENIED as i32,
    ERROR_BAD_EXE_FORMAT as i32,
];

/// Fails, since there is no shell to set a task's variables inside a sandbox.
pub fn sandbox_shell() -> Result<&'static str> {
    Err(Error::unsupported("commands cannot be run under a sandbox on Windows"))
}

/// The file that runs for `name` in this folder, if there is one. The name may lack its extension.
pub fn program_in(folder: &Path, name: &OsStr) -> Option<PathBuf> {
    let files = ["", ".com", ".exe", ".bat", ".cmd"]
        .map(|end| folder.join([name, end.as_ref()].join(OsStr::new(""))));
    files.into_iter().find(|file| is_executable(file))
}

/// `folders`, with the system's own. `bash` means Git Bash, and not the program of that name in the
/// system's folder, which runs a command in another system (WSL).
pub(crate) fn search_path(name: &OsStr, folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let is_bash = name.eq_ignore_ascii_case("bash") || name.eq_ignore_ascii_case("bash.exe");
    let git_bash = is_bash.then(|| installed::git_bash_folder(&folders)).flatten();
    let system = installed::system_folder();
    git_bash
        .into_iter()
        .chain(folders)
        .chain([system.join(r"WindowsPowerShell\v1.0"), system])
        .collect()
}

/// A program and its command line, each ending in NUL.
pub(super) struct Launch {
    pub(super) file: Vec<u16>,
    pub(super) line: Vec<u16>,
}

/// The leaders that treat Ctrl-C, Ctrl-Break or exit codes in a way of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LeaderKind {
    /// Without a terminal it ignores Ctrl-C, and has its children ignore it.
    Msys,
    /// It takes Ctrl-Break for a request to debug the script.
    PowerShell,
    Other,
}

impl Command {
    pub(super) fn prepare(&mut self) -> Result<(Launch, LeaderKind)> {
        // A relative path starts from the new process's folder, as it does on Unix.
        let file: PathBuf = self.folder.join(&self.file).components().collect();
        let file = msys::skip_launcher(&file, &mut self.variables).unwrap_or(file);
        let kind = match Dialect::of(&file) {
            Dialect::PowerShell => LeaderKind::PowerShell,
            _ if msys::is_program(&file) => LeaderKind::Msys,
            _ => LeaderKind::Other,
        };
        let mut words: Vec<_> =
            self.words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        words[0] = file.to_string_lossy().into_owned();
        let has_extension =
            |wanted| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(wanted));
        let is_script = has_extension("bat") || has_extension("cmd");
        let is_cmd = is_script || Dialect::of(&file) == Dialect::Cmd;
        if is_cmd && self.folder.to_string_lossy().starts_with(r"\\") {
            return Err(Error::invalid(
                "cmd cannot work in a folder on a network; map it to a drive letter",
            ));
        }
        let (file, line) = if is_script {
            let cmd = env::var_os("ComSpec")
                .map_or_else(|| installed::system_folder().join("cmd.exe"), PathBuf::from);
            (cmd, command_line::for_script(&words)?)
        } else if is_cmd {
            (file, command_line::for_cmd(&words))
        } else if kind == LeaderKind::Msys {
            (file, command_line::for_msys(&words))
        } else {
            (file, command_line::for_program(&words))
        };
        Ok((Launch { file: wide(file), line: wide(line) }, kind))
    }
}
