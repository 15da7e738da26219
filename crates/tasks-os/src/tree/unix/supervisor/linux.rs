//! What a supervisor does in Linux's own way.

use std::{
    ffi::{CStr, c_int, c_void},
    io,
    os::fd::{BorrowedFd, OwnedFd, RawFd},
};

use rustix::{
    net::{RecvFlags, SendFlags},
    process::{Pid, PidfdFlags, getpid, pidfd_open, set_child_subreaper},
};

use super::sys;
use crate::uses_linux;

pub(super) const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
pub(super) const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;

/// Gives this process the name that `ps` shows, and makes it the parent of its descendants' orphans.
pub(super) fn become_supervisor(name: &CStr) -> io::Result<()> {
    let _ = rustix::thread::set_name(name);
    Ok(set_child_subreaper(uses_linux().then(getpid))?)
}

/// A descriptor that is readable once the process has exited.
pub(super) fn watch_exit(pid: Pid) -> Option<OwnedFd> {
    pidfd_open(pid, PidfdFlags::empty()).ok()
}

/// Closes the descriptors from `first` to `last`, and says whether it could. Linux can since 5.9.
///
/// # Safety
/// Their owners must never run again.
pub(super) unsafe fn close_range(first: RawFd, last: RawFd) -> bool {
    // SAFETY: the caller answers for the owners.
    uses_linux() && unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) == 0 }
}

/// As [`sys::fork_exec`], but the child borrows this process's memory until it has executed, which
/// is much cheaper. So `exec` should only make system calls.
pub(super) fn start_child(exec: impl Fn() -> io::Error) -> io::Result<u32> {
    const STACK: usize = 64 << 10;

    extern "C" fn enter(child: *mut c_void) -> c_int {
        // SAFETY: it points to the closure below, whose owner is suspended.
        unsafe { (*child.cast::<&mut dyn FnMut()>())() };
        127
    }

    if !uses_linux() {
        return sys::fork_exec(exec);
    }
    let mut failure = None;
    let mut child: &mut dyn FnMut() = &mut || failure = Some(exec());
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

/// The processes that a leader was seen to fork. Linux has the subreaper in its place.
pub(super) enum Descendants {}

impl Descendants {
    pub(super) fn follow(_: u32) -> Option<Self> {
        None
    }

    pub(super) fn events(&self) -> BorrowedFd<'_> {
        match *self {}
    }

    pub(super) fn update(&mut self) {}

    pub(super) fn contains(&self, _: u32) -> bool {
        match *self {}
    }
}
