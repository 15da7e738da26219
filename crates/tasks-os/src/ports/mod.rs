//! Which TCP ports are being listened on.
//!
//! This reads the system's table of listeners. That tells a new listener from one that was there
//! before, and does not use up a server that accepts a single client, as debuggers do. Where there
//! is no table, it connects.

#[cfg(target_os = "linux")]
mod connection;
#[cfg(target_os = "linux")]
pub(crate) mod net_files;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream},
    slice,
    time::{Duration, SystemTime},
};

use tasks_core::Holder;

#[cfg(target_os = "linux")]
pub(crate) use self::connection::was_answered;
use crate::inspect::{self, Process};

const CONNECT_TIMEOUT: Duration = Duration::from_millis(200);

/// Tells one listening socket from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListenerId(u64);

/// A row of the table of listeners, as macOS and Windows have it.
#[derive(Debug, Hash)]
struct Listener {
    address: SocketAddr,
    pid: u32,
}

impl Listener {
    fn id(&self) -> ListenerId {
        ListenerId(BuildHasherDefault::<DefaultHasher>::new().hash_one(self))
    }
}

/// The sockets that accept loopback connections on this port. macOS shows only this user's.
pub fn loopback_listeners(port: u16) -> Vec<ListenerId> {
    let Some(listeners) = all_listeners() else { return connect(port) };
    let is_wanted = |address: &SocketAddr| {
        let ip = address.ip().to_canonical();
        address.port() == port && (ip.is_unspecified() || ip.is_loopback())
    };
    listeners.into_iter().filter(|(address, _)| is_wanted(address)).map(|(_, id)| id).collect()
}

fn all_listeners() -> Option<Vec<(SocketAddr, ListenerId)>> {
    #[cfg(target_os = "linux")]
    if crate::uses_linux() {
        let rows = net_files::listeners("/proc/net")?.into_iter();
        return Some(rows.map(|row| (row.local_address, ListenerId(row.inode))).collect());
    }
    Some(system::listeners()?.iter().map(|it| (it.address, it.id())).collect())
}

/// Those of `listeners` that are held by a process that started before `time`.
pub fn held_by_older_processes(listeners: &[ListenerId], time: SystemTime) -> Vec<ListenerId> {
    if listeners.is_empty() {
        return Vec::new();
    }
    let mut older = Process::all();
    older.retain(|it| inspect::system::started_before(it, time) == Some(true));
    let held = held_by(&older);
    listeners.iter().copied().filter(|listener| held.contains(listener)).collect()
}

/// The process that holds one of these listeners. Of a server with workers, that is the parent.
pub fn holder(listeners: &[ListenerId]) -> Option<Holder> {
    let mut holders = Process::all();
    let holds = holds_one_of(listeners);
    holders.retain(|it| holds(it));
    let is_first = |it: &&Process| holders.iter().all(|other| other.pid != it.parent);
    holders.iter().find(is_first).cloned().map(Process::into_holder)
}

fn holds_one_of(wanted: &[ListenerId]) -> Box<dyn Fn(&Process) -> bool + '_> {
    if crate::uses_linux() {
        return Box::new(|it| held_by(slice::from_ref(it)).iter().any(|id| wanted.contains(id)));
    }
    let table = system::listeners().unwrap_or_default();
    Box::new(move |it| table.iter().any(|row| row.pid == it.pid && wanted.contains(&row.id())))
}

/// The first 16 addresses on which the processes with these ids accept TCP connections.
pub fn opened_by(pids: &[u32]) -> Vec<SocketAddr> {
    let mut addresses = listening(&Vec::from_iter(pids.iter().copied().filter_map(Process::find)));
    addresses.truncate(16);
    addresses
}

/// The addresses on which these processes accept TCP connections, in order.
pub(crate) fn listening(processes: &[Process]) -> Vec<SocketAddr> {
    #[cfg(target_os = "linux")]
    if crate::uses_linux() {
        return sorted(net_files::listeners_of(processes).into_values().map(|it| it.local_address));
    }
    let table = system::listeners().unwrap_or_default().into_iter();
    sorted(table.filter(|row| processes.iter().any(|it| it.pid == row.pid)).map(|row| row.address))
}

fn sorted(addresses: impl Iterator<Item = SocketAddr>) -> Vec<SocketAddr> {
    BTreeSet::from_iter(addresses).into_iter().collect()
}

/// The ids of these processes' listeners, and on Linux of their other sockets too.
fn held_by(processes: &[Process]) -> Vec<ListenerId> {
    #[cfg(target_os = "linux")]
    if crate::uses_linux() {
        let sockets =
            processes.iter().flat_map(|it| inspect::procfs::open_inodes(it.pid, "socket"));
        return sockets.map(ListenerId).collect();
    }
    let is_theirs = |listener: &&Listener| processes.iter().any(|it| it.pid == listener.pid);
    system::listeners().unwrap_or_default().iter().filter(is_theirs).map(Listener::id).collect()
}

/// An id for each loopback address that accepts a connection.
fn connect(port: u16) -> Vec<ListenerId> {
    let addresses = [(4, IpAddr::from(Ipv4Addr::LOCALHOST)), (6, Ipv6Addr::LOCALHOST.into())];
    let accepts = |ip| TcpStream::connect_timeout(&(ip, port).into(), CONNECT_TIMEOUT).is_ok();
    addresses.into_iter().filter(|&(_, ip)| accepts(ip)).map(|(id, _)| ListenerId(id)).collect()
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn connecting_finds_a_listener_where_there_is_no_table() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        assert_eq!(connect(listener.local_addr().unwrap().port()), [ListenerId(4)]);
    }

    #[test]
    fn a_listener_is_older_than_a_time_only_if_its_process_is() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        // Wine learns whose a socket is only when an option of it is read.
        listener.ttl().unwrap();
        let found = loopback_listeners(listener.local_addr().unwrap().port());
        assert_eq!(found.len(), 1);
        assert_eq!(held_by_older_processes(&found, SystemTime::UNIX_EPOCH), []);
        let mut tries = (0..1000).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
        assert!(tries.any(|_| held_by_older_processes(&found, SystemTime::now()) == found));
    }
}
