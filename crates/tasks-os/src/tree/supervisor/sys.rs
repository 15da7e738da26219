//! System calls for the spawner and the supervisors alone, which have one thread and never return
//! to `main`.

use std::{
    ffi::{c_int, c_void},
    io,
    os::fd::{FromRawFd, OwnedFd, RawFd},
    panic::{AssertUnwindSafe, catch_unwind},
    ptr,
};

use crate::{
    open_files::descriptors,
    tree::{
        command::ExecArgs,
        spawn::{pointers, signal_set},
    },
};

/// Blocks every signal, and returns a descriptor that is readable when a child has changed.
pub(super) fn catch_signals() -> io::Result<OwnedFd> {
    let mut child = signal_set(false);
    // SAFETY: the sets are initialised, no handler is installed, and the descriptor is new.
    unsafe {
        libc::sigprocmask(libc::SIG_SETMASK, &signal_set(true), ptr::null_mut());
        // Rust's start-up code ignores this one, and tasks would inherit that.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        libc::sigaddset(&mut child, libc::SIGCHLD);
        match libc::signalfd(-1, &child, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd)),
        }
    }
}

/// Closes the descriptors above 2 that are not in `keep`. Their owners must never run again.
pub(super) fn close_all_except(keep: &mut [RawFd]) {
    keep.sort_unstable();
    let mut first = 3;
    for &kept in keep.iter().chain(&[RawFd::MAX]) {
        // SAFETY: both callers go on to code that knows only `keep`, and exit from there.
        unsafe {
            // Linux has had `close_range` since 5.9.
            if first < kept && libc::syscall(libc::SYS_close_range, first, kept - 1, 0) != 0 {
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

/// Starts a child that runs `prepare`, unblocks all signals and executes `args`.
///
/// Until then it borrows this process's memory, which makes it much cheaper than a fork. So
/// `prepare` should only make system calls.
pub(super) fn vfork_exec(args: &ExecArgs, prepare: impl Fn() -> io::Result<()>) -> io::Result<u32> {
    const STACK: usize = 64 << 10;

    extern "C" fn enter(child: *mut c_void) -> c_int {
        // SAFETY: it points to the closure below, whose owner is suspended.
        unsafe { (*child.cast::<&mut dyn FnMut()>())() };
        127
    }

    let (words, variables) = (pointers(args.words()), pointers(args.variables()));
    let mut failure = None;
    let mut child: &mut dyn FnMut() = &mut || {
        failure = Some(prepare().err().unwrap_or_else(|| {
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
        }));
    };
    let mut stack = Vec::<u128>::with_capacity(STACK / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the child has an aligned stack of its own, and the only thread of this process
    // is suspended until the child has executed or exited.
    match unsafe { libc::clone(enter, top, flags, (&raw mut child).cast()) } {
        -1 => Err(io::Error::last_os_error()),
        pid => failure.map_or(Ok(pid.cast_unsigned()), Err),
    }
}
