//! What a sleeping thread waits for, read from its system call in `/proc`.

use std::{fs::File, os::unix::fs::FileExt};

use super::procfs;

/// The most descriptors of one wait that are examined.
const MAX_DESCRIPTORS: u64 = 1024;

/// What a thread is blocked on.
pub(super) enum Blocked {
    /// It woke meanwhile.
    Not,
    /// `/proc` denies it, as it does for a setuid program.
    Unknown,
    Reading(i32),
    /// It waits until one of these is readable.
    Polling(Vec<i32>),
    /// It waits for something other than input.
    Otherwise,
}

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
enum Call {
    Read,
    Select,
    Poll,
    Epoll,
}

/// `thread` is its folder in `/proc`.
pub(super) fn blocked_on(thread: &str) -> Blocked {
    let Some(line) = procfs::read(&format!("{thread}/syscall")) else { return Blocked::Unknown };
    let mut fields = line.split(' ');
    let Some(number) = fields.next().and_then(|it| it.parse().ok()) else { return Blocked::Not };
    let mut argument = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
    let [Some(first), Some(second), Some(third), _, Some(fifth)] = [(); 5].map(|()| argument())
    else {
        return Blocked::Otherwise;
    };
    let (fds, untimed) = match call(number) {
        None => return Blocked::Otherwise,
        Some(Call::Read) => return Blocked::Reading(first as i32),
        Some(Call::Select) => (selected(thread, second, first.min(MAX_DESCRIPTORS)), fifth == 0),
        // `poll` takes -1 for no timeout, and `ppoll` a null pointer.
        Some(Call::Poll) => {
            (polled(thread, first, second.min(MAX_DESCRIPTORS)), third == 0 || third as i32 == -1)
        }
        Some(Call::Epoll) => (epolled(thread, first), false),
    };
    match fds {
        // Waiting for one descriptor for ever, as readline does, is as good as reading it.
        Some(fds) if untimed && fds.len() == 1 => Blocked::Reading(fds[0]),
        Some(fds) => Blocked::Polling(fds),
        None => Blocked::Otherwise,
    }
}

fn call(number: libc::c_long) -> Option<Call> {
    match number {
        #[cfg(target_os = "linux")]
        libc::SYS_read | libc::SYS_readv | libc::SYS_splice => Some(Call::Read),
        #[cfg(target_os = "linux")]
        libc::SYS_pselect6 => Some(Call::Select),
        // A poll that a pause interrupted goes on under another number.
        #[cfg(target_os = "linux")]
        libc::SYS_ppoll | libc::SYS_restart_syscall => Some(Call::Poll),
        #[cfg(target_os = "linux")]
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => Some(Call::Epoll),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        libc::SYS_select => Some(Call::Select),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        libc::SYS_poll => Some(Call::Poll),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        libc::SYS_epoll_wait => Some(Call::Epoll),
        _ => None,
    }
}

/// The members of an `fd_set`, a bit each.
fn selected(thread: &str, set: u64, count: u64) -> Option<Vec<i32>> {
    let bytes = memory(thread, set, count.div_ceil(64) * 8)?;
    let words = bytes.as_chunks().0;
    let is_set = |fd: &u64| u64::from_ne_bytes(words[(fd / 64) as usize]) >> (fd % 64) & 1 == 1;
    Some((0..count).filter(is_set).map(|fd| fd as i32).collect())
}

/// The entries of a `pollfd` array that ask for input.
fn polled(thread: &str, array: u64, count: u64) -> Option<Vec<i32>> {
    let bytes = memory(thread, array, count * 8)?;
    let wanted = |&[a, b, c, d, e, f, _, _]: &[u8; 8]| {
        let input = i16::from_ne_bytes([e, f]) & (libc::POLLIN | libc::POLLRDNORM) != 0;
        input.then_some(i32::from_ne_bytes([a, b, c, d]))
    };
    Some(bytes.as_chunks().0.iter().filter_map(wanted).collect())
}

/// The same for an epoll instance, which lists each as `tfd: 5 events: 19 …`.
fn epolled(thread: &str, epoll: u64) -> Option<Vec<i32>> {
    let listing = procfs::read(&format!("{thread}/fdinfo/{epoll}"))?;
    let wanted = |line: &str| {
        let mut fields = line.strip_prefix("tfd:")?.split_whitespace();
        let (fd, events) = (fields.next()?, u32::from_str_radix(fields.nth(1)?, 16).ok()?);
        fd.parse().ok().filter(|_| events & libc::POLLIN as u32 != 0)
    };
    Some(listing.lines().filter_map(wanted).take(MAX_DESCRIPTORS as usize).collect())
}

fn memory(thread: &str, address: u64, size: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    File::open(format!("{thread}/mem")).ok()?.read_exact_at(&mut bytes, address).ok()?;
    Some(bytes)
}
