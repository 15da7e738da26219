//! Waiting for descriptors without a runtime.

use std::{os::fd::BorrowedFd, time::Duration};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Blocks until one of `fds` is readable or `timeout` has passed, and says whether one is.
pub(crate) fn until_readable<'a>(
    fds: impl IntoIterator<Item = BorrowedFd<'a>>,
    timeout: Option<Duration>,
) -> bool {
    let readable = |fd| PollFd::from_borrowed_fd(fd, PollFlags::IN);
    let mut fds: Vec<_> = fds.into_iter().map(readable).collect();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    poll(&mut fds, timeout.as_ref()).is_ok_and(|count| count > 0)
}

pub(crate) fn is_readable(fd: BorrowedFd<'_>) -> bool {
    until_readable([fd], Some(Duration::ZERO))
}
