//! Daemons on Linux and macOS.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::unix::process::CommandExt,
    process::Command,
};

use super::{Pipes, own_program, prepare, take_pipes};

/// Starts a program that is no descendant of this process, so that it survives when someone kills
/// this process's tree. It gets this process's folder and variables, and the limit on open files
/// that this process began with.
pub fn spawn(program: &OsStr, args: &[OsString]) -> io::Result<Pipes> {
    let mut command = command(program);
    prepare(command.args(args).process_group(0));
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
    let pipes = take_pipes(&mut child);
    child.wait().and(pipes)
}

/// A command for `program`, which may be [`own_program`].
pub fn command(program: &OsStr) -> Command {
    let mut command = Command::new(program);
    if own_program().is_ok_and(|own| own == program) {
        // Otherwise `ps` would show the link in `/proc`.
        command.arg0(env::args_os().next().unwrap_or_default());
    }
    command
}

/// Turns this process into `command`. It returns only if that cannot start.
pub fn run_instead(command: &mut Command) -> io::Error {
    command.exec()
}

/// In a daemon: leaves the terminal of the process that started it.
pub fn leave_terminal() {
    // This fails only in a process that leads its group, which `spawn` never makes.
    let _ = rustix::process::setsid();
    take_own_name();
}

/// Names this process after its program. Linux names it after the path that was executed, which
/// may have been [`own_program`].
pub fn take_own_name() {
    #[cfg(target_os = "linux")]
    if let Some(program) = env::args_os().next()
        && let Some(name) = std::path::Path::new(&program).file_name()
        && let Ok(name) = std::ffi::CString::new(name.as_encoded_bytes())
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
