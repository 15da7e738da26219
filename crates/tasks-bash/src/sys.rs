//! The system calls that have no safe wrapper. This is the only module with `unsafe` code.

use std::{
    ffi::{CStr, c_char, c_int},
    fs, io,
    mem::MaybeUninit,
    os::fd::{AsRawFd, RawFd},
    ptr,
};

use crate::image::{Image, Stdio};

#[cfg(target_os = "linux")]
pub(crate) use linux::{catch_signals, close_all_except, fork, vfork_exec};

#[cfg(target_os = "linux")]
const SETSID: c_int = libc::POSIX_SPAWN_SETSID as c_int;
#[cfg(not(target_os = "linux"))]
const SETSID: c_int = 0x400;

unsafe extern "C" {
    fn posix_spawn_file_actions_addchdir_np(
        actions: *mut libc::posix_spawn_file_actions_t,
        path: *const c_char,
    ) -> c_int;
}

/// Starts a process in a new Unix session, without forking this one. It has default signal
/// dispositions, an empty mask and no descriptors but `stdio`.
pub(crate) fn spawn_session(image: &Image, stdio: &Stdio) -> io::Result<i32> {
    let (words, variables) = (pointers(image.words()), pointers(image.variables()));
    let terminal = stdio.terminal.then(|| rustix::termios::ttyname(&stdio.fds[0], []));
    let terminal = terminal.transpose()?;
    let (mut actions, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (actions, attributes, mut pid) = (actions.as_mut_ptr(), attributes.as_mut_ptr(), 0);
    let check = |code| if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) };
    // SAFETY: both objects are initialised before use and destroyed once. The strings and the
    // null-terminated arrays outlive the call. `F_GETFD` is harmless on any number.
    unsafe {
        check(libc::posix_spawn_file_actions_init(actions))?;
        let spawned = check(libc::posix_spawnattr_init(attributes)).and_then(|()| {
            let mut spawn = || {
                let flags = SETSID | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK;
                check(libc::posix_spawnattr_setflags(attributes, flags as _))?;
                check(libc::posix_spawnattr_setsigdefault(attributes, &signal_set(true)))?;
                check(libc::posix_spawnattr_setsigmask(attributes, &signal_set(false)))?;
                check(posix_spawn_file_actions_addchdir_np(actions, image.folder().as_ptr()))?;
                for (fd, number) in stdio.fds.iter().zip(0..) {
                    check(libc::posix_spawn_file_actions_adddup2(actions, fd.as_raw_fd(), number))?;
                }
                if let Some(path) = &terminal {
                    // The first terminal that a session's leader opens becomes its controlling one.
                    let (path, mode) = (path.as_ptr(), libc::O_RDWR);
                    check(libc::posix_spawn_file_actions_addopen(actions, 0, path, mode, 0))?;
                }
                // glibc refuses a number above the limit, which only a lowered limit leaves open.
                let limit = crate::open_files::current();
                let leaks =
                    |&fd: &RawFd| (fd as u64) < limit && libc::fcntl(fd, libc::F_GETFD) == 0;
                for fd in descriptors().into_iter().filter(leaks) {
                    check(libc::posix_spawn_file_actions_addclose(actions, fd))?;
                }
                let (file, words, variables) = (image.file(), words.as_ptr(), variables.as_ptr());
                check(libc::posix_spawn(
                    &mut pid,
                    file.as_ptr(),
                    actions,
                    attributes,
                    words,
                    variables,
                ))
            };
            let spawned = spawn();
            libc::posix_spawnattr_destroy(attributes);
            spawned
        });
        libc::posix_spawn_file_actions_destroy(actions);
        spawned.map(|()| pid)
    }
}

/// This process's group. It is 0 if its leader is outside our pid namespace, which rustix's
/// wrapper does not allow for.
pub(crate) fn own_group() -> i32 {
    // SAFETY: it takes nothing and cannot fail.
    unsafe { libc::getpgrp() }
}

/// A process's Unix session, unless the process is gone. As with a group, it can be 0.
pub(crate) fn session_of(pid: i32) -> Option<i32> {
    // SAFETY: it takes a plain number.
    (pid > 0).then(|| unsafe { libc::getsid(pid) }).filter(|&session| session >= 0)
}

fn pointers<'a>(strings: impl Iterator<Item = &'a CStr>) -> Vec<*mut c_char> {
    strings.map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
}

/// Every signal or none. `sigfillset` skips two that glibc would then leave ignored in a child.
fn signal_set(full: bool) -> libc::sigset_t {
    let mut set = MaybeUninit::<libc::sigset_t>::uninit();
    // SAFETY: a signal set is a plain bit mask, and every byte of it is written.
    unsafe {
        set.as_mut_ptr().write_bytes(if full { 0xff } else { 0 }, 1);
        set.assume_init()
    }
}

/// Keeps the descriptors that this process inherited, above 2, from the programs that it starts.
///
/// Tasks never get them. This is for a host that starts a long-lived process by other means, which
/// would otherwise hold its caller's pipes and locks.
pub fn withhold_inherited_descriptors() {
    for fd in descriptors() {
        // SAFETY: it only sets a flag, and is harmless on a number that is not open.
        unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// This process's open descriptors above 2.
fn descriptors() -> Vec<RawFd> {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).filter(|&fd| fd > 2).collect()
}

/// For the spawner and the supervisors alone, which have one thread and never return to `main`.
#[cfg(target_os = "linux")]
mod linux {
    use std::{
        ffi::c_void,
        os::fd::{FromRawFd, OwnedFd},
        panic::{AssertUnwindSafe, catch_unwind},
    };

    use super::*;

    /// Blocks every signal, and returns a descriptor that is readable when a child has changed.
    pub(crate) fn catch_signals() -> io::Result<OwnedFd> {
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
    pub(crate) fn close_all_except(keep: &mut [RawFd]) {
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
    pub(crate) fn fork(child: impl FnOnce()) -> io::Result<i32> {
        // SAFETY: the only thread holds no lock, and the copy never returns to the caller.
        unsafe {
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => libc::_exit(catch_unwind(AssertUnwindSafe(child)).is_err().into()),
                pid => Ok(pid),
            }
        }
    }

    /// Starts a child that runs `prepare`, unblocks all signals and executes `image`.
    ///
    /// Until then it borrows this process's memory, which makes it much cheaper than a fork. So
    /// `prepare` should only make system calls.
    pub(crate) fn vfork_exec(
        image: &Image,
        prepare: impl Fn() -> io::Result<()>,
    ) -> io::Result<i32> {
        const STACK: usize = 64 << 10;

        extern "C" fn enter(child: *mut c_void) -> c_int {
            // SAFETY: it points to the closure below, whose owner is suspended.
            unsafe { (*child.cast::<&mut dyn FnMut()>())() };
            127
        }

        let (words, variables) = (pointers(image.words()), pointers(image.variables()));
        let mut failure = None;
        let mut child: &mut dyn FnMut() = &mut || {
            failure = Some(prepare().err().unwrap_or_else(|| {
                // SAFETY: the strings and the null-terminated arrays outlive the call.
                unsafe {
                    libc::sigprocmask(libc::SIG_SETMASK, &signal_set(false), ptr::null_mut());
                    libc::execve(
                        image.file().as_ptr(),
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
            pid => failure.map_or(Ok(pid), Err),
        }
    }
}
