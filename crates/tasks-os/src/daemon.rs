//! Starting a process that outlives this one, and that process's side of it.

use std::{
    env,
    ffi::{CString, OsStr, OsString},
    fs::File,
    io,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{ChildStderr, ChildStdin, ChildStdout, Command, Stdio},
};

/// This link reaches the running program even after an upgrade has replaced its file.
pub(crate) const OWN_PROGRAM: &str = "/proc/self/exe";

/// The pipes to a daemon's standard streams.
pub type Pipes = (ChildStdin, ChildStdout, ChildStderr);

/// A path with which [`spawn`] starts this very program. On Linux that holds even after its file has
/// been replaced or deleted.
pub fn own_program() -> io::Result<PathBuf> {
    let link = Path::new(OWN_PROGRAM);
    if link.exists() { Ok(link.into()) } else { env::current_exe() }
}

/// Starts a program that is no descendant of this process, so that it survives when someone kills
/// this process's tree. It gets this process's folder and variables, and the limit on open files
/// that this process began with.
pub fn spawn(program: &OsStr, args: &[OsString]) -> io::Result<Pipes> {
    let mut command = Command::new(program);
    command.args(args).process_group(0);
    if let Some(folder) = crate::files::working_folder().ok().filter(|it| it.is_dir()) {
        command.current_dir(folder);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    if own_program().is_ok_and(|own| own == program) {
        // Otherwise `ps` would show the link in `/proc`.
        command.arg0(env::args_os().next().unwrap_or_default());
    }
    let limit = crate::open_files::original_limit();
    // The child forks again and exits, which leaves its own child an orphan. That one goes on to
    // execute the program, and a failure to do so still comes back from `spawn`.
    #[allow(unsafe_code, reason = "the standard library cannot start an orphan")]
    // SAFETY: between the fork and the exec this only makes system calls, and allocates nothing.
    unsafe {
        command.pre_exec(move || match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => crate::open_files::set_limit(limit),
            _ => libc::_exit(0),
        });
    }
    let mut child = command.spawn()?;
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    child.wait()?;
    let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
        return Err(io::Error::other("it has no pipes"));
    };
    Ok((stdin, stdout, stderr))
}

/// In a daemon: leaves the terminal of the process that started it.
pub fn leave_terminal() {
    // This fails only in a process that leads its group, which `spawn` never makes.
    let _ = rustix::process::setsid();
    // Linux names a process after the path that was executed, which may have been `/proc/self/exe`.
    #[cfg(target_os = "linux")]
    if let Some(program) = env::args_os().next()
        && let Some(Ok(name)) =
            Path::new(&program).file_name().map(|it| CString::new(it.as_bytes()))
    {
        let _ = rustix::thread::set_name(&name);
    }
}

/// In a daemon: closes the pipes to the process that started it. From then on its stdin is empty,
/// and what it prints is discarded.
pub fn close_pipes() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}
