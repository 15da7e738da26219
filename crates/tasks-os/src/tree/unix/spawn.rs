//! Starting a process in a session of its own, with `posix_spawn`.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    io,
    mem::{MaybeUninit, transmute},
    os::fd::{AsRawFd, RawFd},
    ptr,
    sync::LazyLock,
};

use super::{command::ExecArgs, fork::fork_session};
use crate::{open_files, streams::system::Stdio};

#[cfg(target_os = "linux")]
const SYSTEM_FLAGS: c_int = libc::POSIX_SPAWN_SETSID as c_int;
/// `POSIX_SPAWN_SETSID`, which `libc` lacks here. macOS cannot open a pipe and mark it close-on-exec
/// in one step, so the other flag closes those that another thread has only just opened.
#[cfg(target_os = "macos")]
const SYSTEM_FLAGS: c_int = 0x400 | libc::POSIX_SPAWN_CLOEXEC_DEFAULT;

type AddChdir = unsafe extern "C" fn(*mut libc::posix_spawn_file_actions_t, *const c_char) -> c_int;

/// It is looked up, so that one binary also runs on a glibc from before 2.29, which lacks it.
static ADD_CHDIR: LazyLock<Option<AddChdir>> = LazyLock::new(|| {
    let name = c"posix_spawn_file_actions_addchdir_np";
    // SAFETY: the result is null, or a function of this type.
    unsafe { transmute::<*mut c_void, _>(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())) }
});

/// Starts a process in a new Unix session, without forking this one. It has default signal
/// dispositions, an empty mask and no descriptors but `stdio`.
pub(super) fn spawn_session(args: &ExecArgs, stdio: &Stdio) -> io::Result<u32> {
    let Some(add_chdir) = *ADD_CHDIR else { return fork_session(args, stdio) };
    let (words, variables) = (pointers(args.words()), pointers(args.variables()));
    let opens_terminal = stdio.terminal && crate::uses_linux();
    let terminal = opens_terminal.then(|| rustix::termios::ttyname(&stdio.fds[0], []));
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
                let flags =
                    SYSTEM_FLAGS | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK;
                check(libc::posix_spawnattr_setflags(attributes, flags as _))?;
                check(libc::posix_spawnattr_setsigdefault(attributes, &signal_set(true)))?;
                check(libc::posix_spawnattr_setsigmask(attributes, &signal_set(false)))?;
                check(add_chdir(actions, args.folder().as_ptr()))?;
                for (fd, number) in stdio.fds.iter().zip(0..) {
                    check(libc::posix_spawn_file_actions_adddup2(actions, fd.as_raw_fd(), number))?;
                }
                if let Some(path) = &terminal {
                    // The first terminal that a session's leader opens becomes its controlling one.
                    let (path, mode) = (path.as_ptr(), libc::O_RDWR);
                    check(libc::posix_spawn_file_actions_addopen(actions, 0, path, mode, 0))?;
                }
                // glibc refuses a number above the limit, which only a lowered limit leaves open.
                let limit = open_files::limit();
                let leaks =
                    |&fd: &RawFd| (fd as u64) < limit && libc::fcntl(fd, libc::F_GETFD) == 0;
                let open = cfg!(target_os = "linux").then(open_files::descriptors);
                for fd in open.into_iter().flatten().filter(leaks) {
                    check(libc::posix_spawn_file_actions_addclose(actions, fd))?;
                }
                let (file, words, variables) = (args.file(), words.as_ptr(), variables.as_ptr());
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
        spawned.map(|()| pid.cast_unsigned())
    }
}

pub(super) fn pointers<'a>(strings: impl Iterator<Item = &'a CStr>) -> Vec<*mut c_char> {
    strings.map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
}

/// Every signal or none. `sigfillset` skips two that glibc would then leave ignored in a child.
pub(super) fn signal_set(full: bool) -> libc::sigset_t {
    let mut set = MaybeUninit::<libc::sigset_t>::uninit();
    // SAFETY: a signal set is a plain bit mask, and every byte of it is written.
    unsafe {
        set.as_mut_ptr().write_bytes(if full { 0xff } else { 0 }, 1);
        set.assume_init()
    }
}
