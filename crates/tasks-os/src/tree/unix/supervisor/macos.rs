//! What a supervisor does in the way of macOS: it hears of forks and exits through a `kqueue`.

use std::{
    collections::BTreeSet,
    ffi::CStr,
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd},
    ptr,
};

use rustix::{
    event::kqueue::kqueue,
    net::{RecvFlags, SendFlags},
    process::Pid,
};

pub(super) use super::sys::fork_exec as start_child;
use crate::inspect::system::{children, unique_ids};

/// There is no flag against SIGPIPE here. A supervisor blocks it, and Rust hosts ignore it.
pub(super) const SEND_FLAGS: SendFlags = SendFlags::empty();
pub(super) const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

/// How many descendants are remembered. The oldest are forgotten first.
const MAX_REMEMBERED: usize = 1 << 16;

/// macOS has no subreaper, and names a process after its file.
pub(super) fn become_supervisor(_: &CStr) -> io::Result<()> {
    Ok(())
}

/// A descriptor that is readable once the process has exited.
pub(super) fn watch_exit(pid: Pid) -> Option<OwnedFd> {
    let queue = kqueue().ok()?;
    watch(&queue, pid.as_raw_pid().cast_unsigned(), libc::NOTE_EXIT).then_some(queue)
}

/// macOS has no such call.
pub(super) unsafe fn close_range(_: RawFd, _: RawFd) -> bool {
    false
}

/// The processes that a leader was seen to fork, and those that they were seen to fork.
///
/// `NOTE_TRACK` is not supported, and `NOTE_FORK` does not name the child, so that is looked up. A
/// child that has lost its parent by then still has that parent's unique id.
pub(super) struct Descendants {
    queue: OwnedFd,
    unique_ids: BTreeSet<u64>,
}

impl Descendants {
    pub(super) fn follow(leader: u32) -> Option<Self> {
        let mut this = Self { queue: kqueue().ok()?, unique_ids: BTreeSet::new() };
        this.add(vec![leader]);
        Some(this)
    }

    /// Readable when an [`update`](Self::update) is due.
    pub(super) fn events(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }

    pub(super) fn update(&mut self) {
        let (mut events, now) = ([event(0, 0); 64], libc::timespec { tv_sec: 0, tv_nsec: 0 });
        let (queue, room) = (self.queue.as_raw_fd(), events.len() as i32);
        // SAFETY: the array has the length given.
        let count = unsafe { libc::kevent(queue, ptr::null(), 0, events.as_mut_ptr(), room, &now) };
        for forked in &events[..count.try_into().unwrap_or(0)] {
            self.add(children(forked.ident as u32));
        }
    }

    pub(super) fn contains(&self, pid: u32) -> bool {
        unique_ids(pid)
            .is_some_and(|ids| [ids.own, ids.parent].iter().any(|id| self.unique_ids.contains(id)))
    }

    fn add(&mut self, mut pids: Vec<u32>) {
        while let Some(pid) = pids.pop() {
            if unique_ids(pid).is_some_and(|ids| self.unique_ids.insert(ids.own)) {
                watch(&self.queue, pid, libc::NOTE_FORK);
                pids.extend(children(pid));
            }
        }
        while self.unique_ids.len() > MAX_REMEMBERED {
            self.unique_ids.pop_first();
        }
    }
}

/// Asks for a process's events of one kind, and says whether that worked. The system drops the
/// request when the process exits.
fn watch(queue: &OwnedFd, pid: u32, kind: u32) -> bool {
    // SAFETY: it passes one change, and no room for events.
    unsafe {
        libc::kevent(queue.as_raw_fd(), &event(pid, kind), 1, ptr::null_mut(), 0, ptr::null()) == 0
    }
}

fn event(pid: u32, kind: u32) -> libc::kevent {
    libc::kevent {
        ident: pid as usize,
        filter: libc::EVFILT_PROC,
        flags: libc::EV_ADD | libc::EV_CLEAR,
        fflags: kind,
        data: 0,
        udata: ptr::null_mut(),
    }
}
