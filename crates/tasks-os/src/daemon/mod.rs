//! Starting a process that outlives this one or takes its place, and that process's side of it.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::{
    env, io,
    path::{Path, PathBuf},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio},
};

#[cfg(windows)]
pub(crate) use system::start_orphan_if_asked;
pub use system::{close_pipes, command, leave_terminal, run_instead, spawn, take_own_name};

/// On Linux this link reaches the running program even after an upgrade has replaced its file.
const OWN_PROGRAM: &str = "/proc/self/exe";

/// The pipes to a daemon's standard streams.
pub type Pipes = (ChildStdin, ChildStdout, ChildStderr);

/// A path with which [`spawn`] starts this very program. On Linux that holds even after its file has
/// been replaced or deleted.
pub fn own_program() -> io::Result<PathBuf> {
    let link = Path::new(OWN_PROGRAM);
    if crate::uses_linux() && link.exists() { Ok(link.into()) } else { env::current_exe() }
}

/// Gives a daemon its folder and its pipes.
fn prepare(command: &mut Command) {
    if let Some(folder) = crate::files::working_folder().ok().filter(|it| it.is_dir()) {
        command.current_dir(folder);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
}

fn take_pipes(child: &mut Child) -> io::Result<Pipes> {
    match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
        (Some(stdin), Some(stdout), Some(stderr)) => Ok((stdin, stdout, stderr)),
        _ => Err(io::Error::other("it has no pipes")),
    }
}
