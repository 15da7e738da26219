//! Which TCP ports are being listened on.
//!
//! On Linux this reads the kernel's table of listeners. That tells a new listener from one that
//! was there before, and does not use up a server that accepts a single client, as debuggers do.
//! Elsewhere it connects.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream},
    time::{Duration, SystemTime},
};

use procfs_core::{
    ExplicitSystemInfo, FromReadSI,
    net::{TcpNetEntries, TcpNetEntry},
};

use crate::inspect::{Process, procfs};

const CONNECT_TIMEOUT: Duration = Duration::from_millis(200);
/// `/proc` counts time in hundredths of a second.
const TICKS_PER_SECOND: u64 = 100;

/// Tells one listening socket from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListenerId(u64);

/// The sockets that accept loopback connections on this port.
pub fn loopback_listeners(port: u16) -> Vec<ListenerId> {
    let Some(listeners) = listeners("/proc/net") else { return connect(port) };
    let is_wanted = |listener: &TcpNetEntry| {
        let ip = listener.local_address.ip().to_canonical();
        listener.local_address.port() == port && (ip.is_unspecified() || ip.is_loopback())
    };
    listeners.into_iter().filter(is_wanted).map(|listener| ListenerId(listener.inode)).collect()
}

/// Those of `listeners` that are held by a process that started before `time`.
pub fn held_by_older_processes(listeners: &[ListenerId], time: SystemTime) -> Vec<ListenerId> {
    let uptime = procfs::read("/proc/uptime").filter(|_| !listeners.is_empty());
    let Some(uptime) = uptime.and_then(|it| it.split(' ').next()?.parse::<f64>().ok()) else {
        return Vec::new();
    };
    // The uptime and a start time are both rounded down to a tick, hence the margin.
    let seconds_after_boot = uptime - time.elapsed().unwrap_or_default().as_secs_f64() - 0.025;
    let tick = seconds_after_boot * TICKS_PER_SECOND as f64;
    let is_older = |it: &Process| it.started.parse::<f64>().is_ok_and(|started| started < tick);
    let older = Process::all().into_iter().filter(is_older);
    let held: Vec<_> = older.flat_map(|it| procfs::open_inodes(it.pid, "socket")).collect();
    listeners.iter().copied().filter(|listener| held.contains(&listener.0)).collect()
}

/// Whether a process has a listening TCP socket, in whichever network namespace it is.
pub(crate) fn is_listening(pid: u32) -> bool {
    let sockets = procfs::open_inodes(pid, "socket");
    let listeners = || listeners(&format!("/proc/{pid}/net")).unwrap_or_default();
    !sockets.is_empty() && listeners().iter().any(|listener| sockets.contains(&listener.inode))
}

/// The listeners in the tables of a `net` folder of `/proc`, or `None` if it has no table.
fn listeners(folder: &str) -> Option<Vec<TcpNetEntry>> {
    let read = |name| parse(BufReader::new(File::open(format!("{folder}/{name}")).ok()?));
    Some([read("tcp")?, read("tcp6").unwrap_or_default()].concat())
}

fn parse(table: impl BufRead) -> Option<Vec<TcpNetEntry>> {
    // Listeners come first, and the connections after them may be very many.
    let is_heading_or_listener =
        |row: &String| matches!(row.split_whitespace().nth(3), Some("st" | "0A"));
    let rows: Vec<_> =
        table.lines().map_while(Result::ok).take_while(is_heading_or_listener).collect();
    // Of these, the parser uses only the byte order.
    let system = ExplicitSystemInfo {
        boot_time_secs: 0,
        ticks_per_second: TICKS_PER_SECOND,
        page_size: 0,
        is_little_endian: cfg!(target_endian = "little"),
    };
    Some(TcpNetEntries::from_read(rows.join("\n").as_bytes(), &system).ok()?.0)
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
    #[cfg(target_os = "linux")]
    fn a_listener_is_older_than_a_time_only_if_its_process_is() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let found = loopback_listeners(listener.local_addr().unwrap().port());
        assert_eq!(found.len(), 1);
        assert_eq!(held_by_older_processes(&found, SystemTime::UNIX_EPOCH), []);
        let mut tries = (0..1000).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
        assert!(tries.any(|_| held_by_older_processes(&found, SystemTime::now()) == found));
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn listeners_of_both_tables_are_read_and_connections_are_not() {
        for (hex, address) in
            [("0100007F", "127.0.0.1:80"), ("00000000000000000000000001000000", "[::1]:80")]
        {
            let row = |state| format!("0: {hex}:0050 {hex}:0000 {state} 0:0 0:0 0 0 0 77 1\n");
            let table = format!("sl local_address rem_address st\n{}{}", row("0A"), row("01"));
            let [only] = &parse(table.as_bytes()).unwrap()[..] else { panic!("{table}") };
            assert_eq!((only.local_address.to_string(), only.inode), (address.into(), 77));
        }
    }
}
