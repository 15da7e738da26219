//! Daemons on Windows.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::windows::{io::IntoRawHandle, process::CommandExt},
    process::{self, Command},
};

use windows_sys::Win32::{
    Foundation::{CloseHandle, ERROR_ACCESS_DENIED},
    System::{
        Console::{
            GetStdHandle, STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
        },
        Threading::{CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW, DETACHED_PROCESS},
    },
};

use super::{Pipes, prepare, take_pipes};
use crate::{
    open_files::withhold_inherited,
    tree::{leave_interrupts_to_children, supervisor_program},
    win32::{check, is_error},
};

/// Asks this program to start the program in its other arguments, and to exit.
const ORPHAN_FLAG: &str = "--tasks-start-orphan";

/// Starts a program that is in no console or job of this process, as far as that job allows. After
/// [`init_supervisor`](crate::tree::init_supervisor) it is no descendant either, so that it survives
/// when someone kills this process's tree. It gets this process's folder and variables.
pub fn spawn(program: &OsStr, args: &[OsString]) -> io::Result<Pipes> {
    withhold_inherited();
    let mut command = Command::new(program);
    if let Some(own) = supervisor_program(None) {
        command = Command::new(own);
        command.arg(ORPHAN_FLAG).arg(program);
    }
    prepare(command.args(args));
    let mut child =
        match command.creation_flags(DETACHED_PROCESS | CREATE_BREAKAWAY_FROM_JOB).spawn() {
            Err(error) if is_error(&error, ERROR_ACCESS_DENIED) => {
                command.creation_flags(DETACHED_PROCESS).spawn()
            }
            result => result,
        }?;
    take_pipes(&mut child)
}

pub(crate) fn start_orphan_if_asked() {
    let mut words = env::args_os().skip(1);
    let (Some(flag), Some(program)) = (words.next(), words.next()) else { return };
    if flag == ORPHAN_FLAG {
        withhold_inherited();
        // With no console at all, each program that it starts by other means would open a window.
        let started = Command::new(&program).args(words).creation_flags(CREATE_NO_WINDOW).spawn();
        process::exit(
            started
                .inspect_err(|error| eprintln!("cannot start {program:?}: {error}"))
                .is_err()
                .into(),
        );
    }
}

/// A command for `program`, which may be [`own_program`](super::own_program).
pub fn command(program: &OsStr) -> Command {
    Command::new(program)
}

/// Does nothing, since a process here always has its program's name.
pub fn take_own_name() {}

/// Runs `command` and exits as it does. It returns only if that cannot start.
pub fn run_instead(command: &mut Command) -> io::Error {
    leave_interrupts_to_children();
    match command.status() {
        Ok(status) => process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Does nothing, since [`spawn`] has kept the daemon out of its starter's console.
pub fn leave_terminal() {}

/// In a daemon: closes the pipes to the process that started it. From then on its stdin is empty,
/// and what it prints is discarded.
pub fn close_pipes() -> io::Result<()> {
    for stream in [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE] {
        let null = File::options().read(true).write(true).open("NUL")?;
        // SAFETY: the standard library looks a stream's handle up at each use, and keeps none.
        unsafe {
            let pipe = GetStdHandle(stream);
            check(SetStdHandle(stream, null.into_raw_handle()))?;
            CloseHandle(pipe);
        }
    }
    Ok(())
}
