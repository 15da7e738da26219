//! System calls for the spawner and the supervisors alone, which have one thread and never return
//! to `main`.

use std::{
    ffi::c_int,
    io::{self, Read, Write},
    os::fd::{IntoRawFd, OwnedFd, RawFd},
    panic::{AssertUnwindSafe, catch_unwind},
    ptr,
    sync::atomic::{AtomicI32, Ordering},
};

use super::native;
use crate::{
    open_files::descriptors,
    tree::system::{
        command::ExecArgs,
        spawn::{pointers, signal_set},
    },
};

/// Where the handler of SIGCHLD writes.
static SIGNAL_PIPE: AtomicI32 = AtomicI32::new(-1);

/// Blocks every signal but SIGCHLD, and returns a pipe that is readable when a child has changed.
pub(super) fn catch_signals() -> io::Result<OwnedFd> {
    extern "C" fn note_change(_: c_int) {
        // SAFETY: `write` may be called in a handler. It fails, and so changes `errno`, only if the
        // pipe is full, and the reader empties that after every wait.
        unsafe { libc::write(SIGNAL_PIPE.load(Ordering::Relaxed), [0_u8].as_ptr().cast(), 1) };
    }

    let (reader, writer) = nonblocking_pipe()?;
    SIGNAL_PIPE.store(writer.into_raw_fd(), Ordering::Relaxed);
    let mut blocked = signal_set(true);
    // SAFETY: the set is initialised, and the handler makes one system call. On Linux and macOS
    // `signal` keeps a handler in place, and restarts the calls that it interrupts.
    unsafe {
        libc::sigdelset(&mut blocked, libc::SIGCHLD);
        libc::sigprocmask(libc::SIG_SETMASK, &blocked, ptr::null_mut());
        libc::signal(libc::SIGCHLD, note_change as *const () as libc::sighandler_t);
        // Rust's start-up code ignores this one, and tasks would inherit that.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
    }
    Ok(reader)
}

pub(super) fn nonblocking_pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    Ok((reader.into(), writer.into()))
}

/// Closes the descriptors above 2 that are not in `keep`. Their owners must never run again.
pub(super) fn close_all_except(keep: &mut [RawFd]) {
    keep.sort_unstable();
    SIGNAL_PIPE.store(-1, Ordering::Relaxed);
    let mut first = 3;
    for &kept in keep.iter().chain(&[RawFd::MAX]) {
        // SAFETY: both callers go on to code that knows only `keep`, and exit from there.
        unsafe {
            if first < kept && !native::close_range(first, kept - 1) {
                for fd in descriptors().into_iter().filter(|fd| (first..kept).contains(fd)) {
                    libc::close(fd);
                }
            }
        }
        first = first.max(kept.saturating_add(1));
    }
}

/// Runs `child` in a copy of this process, which then exits. Returns the copy's pid.
pub(super) fn fork(child: impl FnOnce()) -> io::Result<u32> {
    // SAFETY: the only thread holds no lock, and the copy never returns to the caller.
    unsafe {
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => libc::_exit(catch_unwind(AssertUnwindSafe(child)).is_err().into()),
            pid => Ok(pid.cast_unsigned()),
        }
    }
}

/// Starts a child that runs `prepare`, unblocks all signals and executes `args`. `prepare` should
/// only make system calls.
pub(super) fn spawn(args: &ExecArgs, prepare: impl Fn() -> io::Result<()>) -> io::Result<u32> {
    let (words, variables) = (pointers(args.words()), pointers(args.variables()));
    native::start_child(|| {
        prepare().err().unwrap_or_else(|| {
            // SAFETY: the strings and the null-terminated arrays outlive the call.
            unsafe {
                libc::sigprocmask(libc::SIG_SETMASK, &signal_set(false), ptr::null_mut());
                libc::execve(
                    args.file().as_ptr(),
                    words.as_ptr().cast(),
                    variables.as_ptr().cast(),
                );
            }
            io::Error::last_os_error()
        })
    })
}

/// Forks a child that calls `exec`, which returns only if it fails. Gives that error, or the pid.
pub(super) fn fork_exec(exec: impl Fn() -> io::Error) -> io::Result<u32> {
    // A successful exec closes the pipe.
    let (mut reader, mut writer) = io::pipe()?;
    let pid = fork(move || {
        let _ = writer.write_all(&exec().raw_os_error().unwrap_or(libc::EIO).to_ne_bytes());
    })?;
    let mut errno = [0; 4];
    match reader.read_exact(&mut errno) {
        Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(errno))),
        Err(_) => Ok(pid),
    }
}
