//! What the threads of a tree's processes do, on Linux.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashMap},
    fs,
    net::SocketAddr,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
};

use procfs_core::net::{TcpNetEntry, TcpState};

use super::{
    Process, locks, procfs,
    syscall::{Blocked, blocked_on},
    waiting::{Pipe, Wait},
    working_folder,
};
use crate::ports::{net_files, was_answered};

/// The most threads of one process that are looked at.
const MAX_THREADS: usize = 256;

/// The letters of a process's threads' states, such as `R` for running.
pub(super) fn states(pid: u32) -> Vec<char> {
    let state = |thread| {
        let stat = procfs::read(&format!("/proc/{pid}/task/{thread}/stat"))?;
        stat.rsplit_once(") ")?.1.chars().next()
    };
    threads(pid).filter_map(state).collect()
}

/// What each of a tree's processes waits for. `asks` says that the tree shows a question.
pub(super) fn waits(members: &[Process], asks: bool) -> Vec<Wait> {
    let sockets = LazyCell::new(|| net_files::sockets_of(members));
    let of_member = |member: &Process| {
        Waiter { pid: member.pid, members, asks, sockets: &|| &*sockets }.wait_of_process()
    };
    members.iter().map(of_member).collect()
}

fn threads(pid: u32) -> impl Iterator<Item = u32> {
    procfs::numbered(&format!("/proc/{pid}/task")).take(MAX_THREADS)
}

/// One process, and what is known of its tree.
struct Waiter<'a> {
    pid: u32,
    members: &'a [Process],
    asks: bool,
    /// The tree's Internet sockets by their inodes. They are slow to read.
    sockets: &'a dyn Fn() -> &'a HashMap<u64, TcpNetEntry>,
}

impl Waiter<'_> {
    fn wait_of_process(&self) -> Wait {
        let of_thread = |thread| {
            let wait = self.wait_of_thread(thread);
            (thread == self.pid || wait.counts_in_any_thread()).then_some(wait)
        };
        let waits: Vec<_> = threads(self.pid).filter_map(of_thread).collect();
        let addresses = waits.iter().filter_map(|wait| match wait {
            Wait::Network(addresses) => Some(addresses.clone()),
            _ => None,
        });
        match waits.iter().min().cloned().unwrap_or(Wait::Runs) {
            Wait::Network(_) => Wait::Network(list(addresses)),
            Wait::Other if self.is_server() => Wait::Serving,
            wait => wait,
        }
    }

    fn wait_of_thread(&self, id: u32) -> Wait {
        let thread = &format!("/proc/{}/task/{id}", self.pid);
        let wait = match blocked_on(thread) {
            Blocked::Not => Some(Wait::Runs),
            Blocked::Unknown => Some(Wait::Hidden),
            Blocked::Reading(fd) => self.transfer(fd, false),
            Blocked::Writing(fd) => self.transfer(fd, true),
            Blocked::Polling { to_read, to_write, are_kept } => {
                self.poll(&to_read, &to_write, are_kept)
            }
            Blocked::Locking(fd) => self
                .link(fd)
                .map(|file| Wait::Lock(self.name_of(&file), locks::holder(self.pid, fd, &file))),
            Blocked::Opening(path) => self.open(&path),
            Blocked::Sleeping => Some(Wait::Time),
            Blocked::OnChild => Some(Wait::Child),
            Blocked::Otherwise => None,
        };
        wait.unwrap_or(Wait::Other)
    }

    fn poll(&self, to_read: &[i32], to_write: &[i32], are_kept: bool) -> Option<Wait> {
        if self.asks && to_read.iter().any(|&fd| self.is_input(fd)) {
            return Some(Wait::Input);
        }
        let all = BTreeSet::from_iter(to_read.iter().chain(to_write).copied());
        // A timeout makes a poll of a plain read. But a program that polls for keys between other
        // work does not wait for them, nor an event loop for the pipe that wakes it.
        if let (Some(&fd), 1) = (all.first(), all.len()) {
            let wait = self.transfer(fd, to_read.is_empty());
            return wait.filter(|wait| !matches!(wait, Wait::Input | Wait::InnerPipe(_)));
        }
        // An event loop also watches the connections that it keeps for later.
        if self.is_server() {
            return None;
        }
        let peers = all.into_iter().filter_map(|fd| Some((fd, self.peer(self.socket(fd)?)?)));
        let (kept, awaited): (Vec<_>, Vec<_>) =
            peers.partition(|&(fd, _)| are_kept && was_answered(self.pid, fd));
        let addresses = |peers: Vec<(i32, String)>| list(peers.into_iter().map(|it| it.1));
        match (awaited.is_empty(), kept.is_empty()) {
            (false, _) => Some(Wait::Network(addresses(awaited))),
            (_, false) => Some(Wait::Connected(addresses(kept))),
            _ => None,
        }
    }

    fn is_server(&self) -> bool {
        let is_listener = |inode| (self.sockets)().get(inode).is_some_and(is_listener);
        procfs::open_inodes(self.pid, "socket").iter().any(is_listener)
    }

    /// The wait of a read or a write.
    fn transfer(&self, fd: i32, writes: bool) -> Option<Wait> {
        if !writes && self.is_input(fd) {
            return Some(Wait::Input);
        }
        if let Some(inode) = self.socket(fd) {
            let pipe = Pipe { name: Some("a Unix socket".into()), writes };
            let is_internet = (self.sockets)().contains_key(&inode);
            return if is_internet {
                self.peer(inode).map(Wait::Network)
            } else {
                self.unix_socket(inode, pipe)
            };
        }
        let link = self.link(fd).filter(|_| is_fifo(Path::new(&self.descriptor(fd))))?;
        let pipe = Pipe { name: link.is_absolute().then(|| self.name_of(&link)), writes };
        let is_inner = self.members.iter().any(|it| has_end(it.pid, &link, !writes));
        Some(match (is_inner, writes) {
            (false, _) => Wait::OuterPipe(pipe),
            (true, true) => Wait::FullPipe(pipe),
            (true, false) => Wait::InnerPipe(pipe),
        })
    }

    /// The system does not say who has its other end, which is often a parent.
    fn unix_socket(&self, inode: u64, pipe: Pipe) -> Option<Wait> {
        let table = procfs::read(&format!("/proc/{}/net/unix", self.pid))?;
        let is_connected = |row: &str| {
            let mut fields = row.split_whitespace().skip(5);
            fields.next() == Some("03") && fields.next() == Some(&inode.to_string())
        };
        table.lines().any(is_connected).then_some(Wait::InnerPipe(pipe))
    }

    fn open(&self, path: &Path) -> Option<Wait> {
        let name = self.name_of(&fs::canonicalize(path).ok().filter(|_| is_fifo(path))?);
        Some(Wait::OuterPipe(Pipe { name: Some(name), writes: false }))
    }

    /// The other end of a connection that the tree made. One that it accepted is a client's, which
    /// may be silent for good.
    fn peer(&self, inode: u64) -> Option<String> {
        let sockets = (self.sockets)();
        let socket = sockets.get(&inode).filter(|it| it.remote_address.port() != 0)?;
        let accepted_it = |other: &TcpNetEntry| {
            is_listener(other) && other.local_address.port() == socket.local_address.port()
        };
        let peer = socket.remote_address;
        let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
        (!sockets.values().any(accepted_it)).then(|| peer.to_string())
    }

    /// Whether it is the terminal of the tree's first process, or a pipe that this process writes
    /// to.
    fn is_input(&self, fd: i32) -> bool {
        let (Some(link), Some(first)) = (self.link(fd), self.members.first()) else { return false };
        if link.starts_with("/dev/pts") {
            fs::metadata(self.descriptor(fd)).is_ok_and(|it| it.rdev() == first.terminal)
        } else if link == Path::new("/dev/tty") {
            self.members.iter().any(|it| it.pid == self.pid && it.terminal == first.terminal)
        } else {
            procfs::inode(self.pid, fd.cast_unsigned(), "pipe").is_some()
                && has_end(std::process::id(), &link, true)
        }
    }

    fn socket(&self, fd: i32) -> Option<u64> {
        procfs::inode(self.pid, fd.cast_unsigned(), "socket")
    }

    fn descriptor(&self, fd: i32) -> String {
        format!("/proc/{}/fd/{fd}", self.pid)
    }

    fn link(&self, fd: i32) -> Option<PathBuf> {
        fs::read_link(self.descriptor(fd)).ok()
    }

    /// A path, from the process's folder if it lies in that.
    fn name_of(&self, path: &Path) -> String {
        let folder = working_folder(self.pid).filter(|folder| folder.parent().is_some());
        folder.and_then(|it| path.strip_prefix(it).ok()).unwrap_or(path).to_string_lossy().into()
    }
}

/// Up to two of these addresses, and a sign if there are more.
fn list(addresses: impl Iterator<Item = String>) -> String {
    let addresses = BTreeSet::from_iter(addresses);
    let more = (addresses.len() > 2).then(|| "…".to_owned());
    Vec::from_iter(addresses.into_iter().take(2).chain(more)).join(", ")
}

fn is_listener(socket: &TcpNetEntry) -> bool {
    socket.state == TcpState::Listen
}

fn is_fifo(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.file_type().is_fifo())
}

/// Whether a process has this pipe open to write, or else to read. The mode of a descriptor's link
/// tells which.
fn has_end(pid: u32, pipe: &Path, writes: bool) -> bool {
    let mode = if writes { 0o200 } else { 0o400 };
    procfs::descriptors_of(pid, pipe).any(|fd| {
        fs::symlink_metadata(format!("/proc/{pid}/fd/{fd}")).is_ok_and(|it| it.mode() & mode != 0)
    })
}
