//! Whether a task has opened a port on loopback.
//!
//! On Linux this reads the kernel's table of listeners. That tells a new listener from one that
//! was there before, and does not use up a server that accepts a single client, as debuggers do.
//! Elsewhere it connects.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpStream},
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, SystemTime},
};

use crate::{Reply, offload};

/// How many ports one task remembers.
const REMEMBERED: usize = 256;

/// How long to leave between looks at a port that has been awaited for this long.
pub(crate) fn probe_delay(waited: Duration) -> Duration {
    (waited / 20).clamp(Duration::from_millis(20), Duration::from_secs(2))
}

/// One task's view of ports.
#[derive(Debug)]
pub(super) struct Ports {
    started: SystemTime,
    /// For each port that has been looked at, the listeners that are not the task's doing.
    foreign: Mutex<HashMap<u16, Vec<u64>>>,
}

impl Ports {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self { started: SystemTime::now(), foreign: Mutex::default() })
    }

    /// Looks before the task starts, when no listener can be its doing.
    pub(super) async fn is_taken(self: &Arc<Self>, port: u16) -> bool {
        self.look(port, true).await == Reply::PortTaken
    }

    pub(super) async fn probe(self: &Arc<Self>, port: u16) -> Reply {
        self.look(port, false).await
    }

    async fn look(self: &Arc<Self>, port: u16, before_start: bool) -> Reply {
        let this = Arc::clone(self);
        let look = move || {
            let sockets = listeners(port).unwrap_or_else(|_| connect(port));
            let mut known = this.foreign.lock().unwrap_or_else(PoisonError::into_inner);
            if known.len() >= REMEMBERED && !known.contains_key(&port) {
                known.clear();
            }
            let foreign = known.entry(port).or_insert_with(|| match before_start {
                true => sockets.clone(),
                false => held_since(&sockets, this.started),
            });
            foreign.retain(|socket| sockets.contains(socket));
            match sockets.len() {
                0 => Reply::PortClosed,
                count if count == foreign.len() => Reply::PortTaken,
                _ => Reply::PortOpen,
            }
        };
        offload(look).await.unwrap_or(Reply::PortClosed)
    }
}

/// The inodes of the sockets that accept loopback connections on this port.
fn listeners(port: u16) -> io::Result<Vec<u64>> {
    let tables = [Some(File::open("/proc/net/tcp")?), File::open("/proc/net/tcp6").ok()];
    let rows = tables.into_iter().flatten().flat_map(|table| {
        // Listeners come first, and the connections after them may be very many.
        BufReader::new(table).lines().skip(1).map_while(|row| listener(&row.ok()?))
    });
    let reachable = |address: IpAddr| address.is_unspecified() || address.is_loopback();
    Ok(rows
        .filter(|row| row.1 == port && reachable(row.0.to_canonical()))
        .map(|row| row.2)
        .collect())
}

/// The address, port and inode in a row of the table, if it is a listener's.
fn listener(row: &str) -> Option<(IpAddr, u16, u64)> {
    let columns: Vec<_> = row.split_whitespace().collect();
    let [_, local, _, "0A", _, _, _, _, _, inode, ..] = columns[..] else { return None };
    let (address, port) = local.split_once(':')?;
    let word = |index: usize| u32::from_str_radix(address.get(index * 8..)?.get(..8)?, 16).ok();
    let bytes: Vec<_> = (0..4).map_while(word).flat_map(u32::to_ne_bytes).collect();
    let address = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(v4) => IpAddr::from(v4),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    Some((address, u16::from_str_radix(port, 16).ok()?, inode.parse().ok()?))
}

/// A number for each loopback address that accepts a connection.
fn connect(port: u16) -> Vec<u64> {
    let addresses = [(4, IpAddr::from(Ipv4Addr::LOCALHOST)), (6, Ipv6Addr::LOCALHOST.into())];
    let accepts = |ip| TcpStream::connect_timeout(&(ip, port).into(), Duration::from_millis(200));
    addresses.into_iter().filter(|(_, ip)| accepts(*ip).is_ok()).map(|(family, _)| family).collect()
}

/// Those of the sockets that a process older than `time` holds. This is the best guess about a
/// port that nobody looked at before the task started.
fn held_since(sockets: &[u64], time: SystemTime) -> Vec<u64> {
    // `/proc` counts in hundredths of a second, and both figures are rounded down.
    let age = time.elapsed().unwrap_or_default().as_secs_f64() + 0.025;
    let uptime = fs::read_to_string("/proc/uptime").unwrap_or_default();
    let uptime: f64 = uptime.split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0.0);
    let processes =
        fs::read_dir("/proc").into_iter().filter(|_| !sockets.is_empty()).flatten().flatten();
    let older =
        processes.filter(|it| boot_to_start(&it.path()).is_some_and(|at| uptime - at > age));
    let descriptors = older.flat_map(|it| fs::read_dir(it.path().join("fd"))).flatten().flatten();
    let held: Vec<_> = descriptors.flat_map(|it| fs::read_link(it.path())).collect();
    let is_held =
        |inode: &u64| held.iter().any(|it| *it == Path::new(&format!("socket:[{inode}]")));
    sockets.iter().copied().filter(is_held).collect()
}

fn boot_to_start(process: &Path) -> Option<f64> {
    let stat = fs::read_to_string(process.join("stat")).ok()?;
    Some(stat.rsplit_once(") ")?.1.split(' ').nth(19)?.parse::<f64>().ok()? / 100.0)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn connecting_finds_a_listener_where_there_is_no_table() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        assert_eq!(connect(listener.local_addr().unwrap().port()), [4]);
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn rows_of_both_tables_are_read() {
        let row = |local| listener(&format!("0: {local} 0:0 0A 0:0 0:0 0 0 0 77 1"));
        assert_eq!(row("0100007F:0050"), Some((Ipv4Addr::LOCALHOST.into(), 80, 77)));
        let v6 = "00000000000000000000000001000000:0050";
        assert_eq!(row(v6), Some((Ipv6Addr::LOCALHOST.into(), 80, 77)));
    }
}
