//! Whether another process's TCP connection is owed an answer, on Linux.

use std::os::fd::AsRawFd;

use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

/// The places of three fields of `struct tcp_info`, in words of four bytes. The first two count the
/// milliseconds since then. The C library's struct may lack the third.
const LAST_DATA_SENT: usize = 11;
const LAST_DATA_RECEIVED: usize = 13;
const DATA_SEGMENTS_IN: usize = 38;

/// Whether the last data on a process's socket came from its other end. If the system does not
/// tell, as in many containers, the answer is no.
pub(crate) fn was_answered(pid: u32, fd: i32) -> bool {
    tcp_info(pid, fd).is_some_and(|info| {
        info[DATA_SEGMENTS_IN] > 0 && info[LAST_DATA_RECEIVED] <= info[LAST_DATA_SENT]
    })
}

#[allow(unsafe_code, reason = "rustix cannot read TCP_INFO")]
fn tcp_info(pid: u32, fd: i32) -> Option<[u32; DATA_SEGMENTS_IN + 1]> {
    let process = pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty()).ok()?;
    let socket = pidfd_getfd(process, fd, PidfdGetfdFlags::empty()).ok()?;
    let mut info = [0; _];
    let (buffer, mut size) = (info.as_mut_ptr().cast(), size_of_val(&info) as libc::socklen_t);
    // SAFETY: the buffer has the size given.
    let result = unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, buffer, &mut size)
    };
    (result == 0).then_some(info)
}
