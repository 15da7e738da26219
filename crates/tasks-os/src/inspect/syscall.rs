//! What a sleeping thread waits for, read from its system call in `/proc`.

use std::{
    ffi::OsStr,
    fs::File,
    os::unix::{ffi::OsStrExt, fs::FileExt},
    path::PathBuf,
};

use super::procfs;

/// The most descriptors of one wait that are examined.
const MAX_DESCRIPTORS: u64 = 1024;
const MAX_PATH: usize = 4096;

/// What a thread is blocked on. Each number is a descriptor.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(super) enum Blocked {
    /// It woke meanwhile.
    Not,
    /// `/proc` denies it, as it does for a setuid program.
    Unknown,
    Reading(i32),
    /// It writes, or connects.
    Writing(i32),
    /// It waits until one of these is ready.
    Polling {
        to_read: Vec<i32>,
        to_write: Vec<i32>,
        /// Whether they are an event loop's, which keeps them from one wait to the next.
        are_kept: bool,
    },
    Locking(i32),
    /// It opens the file that has this path in `/proc`.
    Opening(PathBuf),
    /// It waits for a time to pass, and for nothing else.
    Sleeping,
    /// It waits for a child to exit.
    OnChild,
    Otherwise,
}

/// `thread` is its folder in `/proc`.
pub(super) fn blocked_on(thread: &str) -> Blocked {
    let Some(line) = procfs::read(&format!("{thread}/syscall")) else { return Blocked::Unknown };
    let mut fields = line.split(' ');
    let Some(number) = fields.next().and_then(|it| it.parse().ok()) else { return Blocked::Not };
    let mut argument = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
    let mut arguments = || Some([argument()?, argument()?, argument()?, argument()?, argument()?]);
    arguments().and_then(|it| in_call(thread, number, it)).unwrap_or(Blocked::Otherwise)
}

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
enum Call {
    Read,
    Write,
    Select,
    Poll,
    Epoll,
    Lock,
    Open,
    Sleep,
    Wait,
}

fn in_call(thread: &str, number: libc::c_long, arguments: [u64; 5]) -> Option<Blocked> {
    let [first, second, third, _, fifth] = arguments;
    let fd = first as i32;
    let (to_read, to_write, untimed) = match call(number)? {
        Call::Read => return Some(Blocked::Reading(fd)),
        Call::Write => return Some(Blocked::Writing(fd)),
        Call::Lock => return Some(Blocked::Locking(fd)),
        Call::Open => return opened(thread, fd, second).map(Blocked::Opening),
        Call::Sleep => return Some(Blocked::Sleeping),
        Call::Wait => return Some(Blocked::OnChild),
        Call::Select => {
            let members = |set| selected(thread, set, first.min(MAX_DESCRIPTORS));
            (members(second)?, members(third)?, fifth == 0)
        }
        Call::Poll => {
            let (to_read, to_write) = by_event(polled(thread, first, second.min(MAX_DESCRIPTORS))?);
            // `poll` takes -1 for no timeout, and `ppoll` a null pointer.
            (to_read, to_write, third == 0 || third as i32 == -1)
        }
        Call::Epoll => {
            let (to_read, to_write) = by_event(epolled(thread, fd)?);
            return Some(Blocked::Polling { to_read, to_write, are_kept: true });
        }
    };
    Some(match (&to_read[..], &to_write[..]) {
        ([], []) => Blocked::Sleeping,
        // Waiting for one descriptor for ever, as readline does, is as good as reading it.
        (&[fd], _) if untimed => Blocked::Reading(fd),
        _ => Blocked::Polling { to_read, to_write, are_kept: false },
    })
}

#[cfg(not(target_os = "linux"))]
fn call(_: libc::c_long) -> Option<Call> {
    None
}

#[cfg(target_os = "linux")]
fn call(number: libc::c_long) -> Option<Call> {
    Some(match number {
        libc::SYS_read
        | libc::SYS_readv
        | libc::SYS_splice
        | libc::SYS_recvfrom
        | libc::SYS_recvmsg => Call::Read,
        libc::SYS_write
        | libc::SYS_writev
        | libc::SYS_sendto
        | libc::SYS_sendmsg
        | libc::SYS_connect => Call::Write,
        libc::SYS_pselect6 => Call::Select,
        // A poll that a pause interrupted goes on under another number.
        libc::SYS_ppoll | libc::SYS_restart_syscall => Call::Poll,
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => Call::Epoll,
        // The only commands of `fcntl` that block are those that wait for a lock.
        libc::SYS_flock | libc::SYS_fcntl => Call::Lock,
        libc::SYS_openat => Call::Open,
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Call::Sleep,
        libc::SYS_wait4 | libc::SYS_waitid => Call::Wait,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => Call::Select,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => Call::Poll,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => Call::Epoll,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_pause => Call::Sleep,
        _ => return None,
    })
}

/// The path at this address, as `openat` takes it.
fn opened(thread: &str, folder: i32, address: u64) -> Option<PathBuf> {
    let mut bytes = [0; MAX_PATH];
    let length = File::open(format!("{thread}/mem")).ok()?.read_at(&mut bytes, address).ok()?;
    let path = bytes[..length].split(|&byte| byte == 0).next()?;
    let (start, path) = match path.strip_prefix(b"/") {
        Some(path) => ("root".to_owned(), path),
        None if folder == libc::AT_FDCWD => ("cwd".to_owned(), path),
        None => (format!("fd/{folder}"), path),
    };
    Some(PathBuf::from(format!("{thread}/{start}")).join(OsStr::from_bytes(path)))
}

/// The members of an `fd_set`, a bit each.
fn selected(thread: &str, set: u64, count: u64) -> Option<Vec<i32>> {
    let count = if set == 0 { 0 } else { count };
    let bytes = memory(thread, set, count.div_ceil(64) * 8)?;
    let words = bytes.as_chunks().0;
    let is_set = |fd: &u64| u64::from_ne_bytes(words[(fd / 64) as usize]) >> (fd % 64) & 1 == 1;
    Some((0..count).filter(is_set).map(|fd| fd as i32).collect())
}

/// The entries of a `pollfd` array: descriptors, and the events that are awaited of each.
fn polled(thread: &str, array: u64, count: u64) -> Option<Vec<(i32, i16)>> {
    let bytes = memory(thread, array, count * 8)?;
    let entry = |&[a, b, c, d, e, f, _, _]: &[u8; 8]| {
        (i32::from_ne_bytes([a, b, c, d]), i16::from_ne_bytes([e, f]))
    };
    Some(bytes.as_chunks().0.iter().map(entry).collect())
}

/// The same for an epoll instance, which lists each as `tfd: 5 events: 19 …`.
fn epolled(thread: &str, epoll: i32) -> Option<Vec<(i32, i16)>> {
    let listing = procfs::read(&format!("{thread}/fdinfo/{epoll}"))?;
    let entry = |line: &str| {
        let mut fields = line.strip_prefix("tfd:")?.split_whitespace();
        let (fd, events) = (fields.next()?, u32::from_str_radix(fields.nth(1)?, 16).ok()?);
        Some((fd.parse().ok()?, events as i16))
    };
    Some(listing.lines().filter_map(entry).take(MAX_DESCRIPTORS as usize).collect())
}

/// The descriptors that are awaited to read, and those to write.
fn by_event(entries: Vec<(i32, i16)>) -> (Vec<i32>, Vec<i32>) {
    let with = |events| entries.iter().filter(|it| it.1 & events != 0).map(|it| it.0).collect();
    (with(libc::POLLIN | libc::POLLRDNORM), with(libc::POLLOUT | libc::POLLWRNORM))
}

fn memory(thread: &str, address: u64, size: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    File::open(format!("{thread}/mem")).ok()?.read_exact_at(&mut bytes, address).ok()?;
    Some(bytes)
}
