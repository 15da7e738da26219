//! Linux's tables of sockets, in `/proc/net`. They name a socket by its inode.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{BufRead, BufReader},
};

use procfs_core::{
    ExplicitSystemInfo, FromReadSI,
    net::{TcpNetEntries, TcpNetEntry},
};

use crate::inspect::{Process, procfs, system::TICKS_PER_SECOND};

/// The listening TCP sockets of these processes, by their inodes.
pub(super) fn listeners_of(processes: &[Process]) -> HashMap<u64, TcpNetEntry> {
    held_by(processes, |folder, _| listeners(folder).unwrap_or_default())
}

/// All their TCP and UDP sockets. The table of UDP has the same columns.
pub(crate) fn sockets_of(processes: &[Process]) -> HashMap<u64, TcpNetEntry> {
    held_by(processes, |folder, inodes| {
        let is_wanted = |row: &String| {
            // The heading has no number there.
            let inode = row.split_whitespace().nth(9).and_then(|inode| inode.parse().ok());
            inode.is_none_or(|inode| inodes.contains(&inode))
        };
        let read = |name| parse(rows(folder, name)?.filter(is_wanted));
        ["tcp", "tcp6", "udp", "udp6"].into_iter().filter_map(read).flatten().collect()
    })
}

/// The sockets that these processes have open, of those that `read` finds in the `net` folder of
/// each network namespace that they are in.
fn held_by(
    processes: &[Process],
    read: impl Fn(&str, &HashSet<u64>) -> Vec<TcpNetEntry>,
) -> HashMap<u64, TcpNetEntry> {
    let (mut inodes, mut folders) = (HashSet::new(), HashMap::new());
    for &Process { pid, .. } in processes {
        for inode in procfs::open_inodes(pid, "socket") {
            inodes.insert(inode);
            let namespace = fs::read_link(format!("/proc/{pid}/ns/net")).ok();
            folders.entry(namespace).or_insert_with(|| format!("/proc/{pid}/net"));
        }
    }
    let rows = folders.values().flat_map(|folder| read(folder, &inodes));
    rows.filter(|row| inodes.contains(&row.inode)).map(|row| (row.inode, row)).collect()
}

/// The listeners in the tables of a `net` folder of `/proc`, or `None` if it has no table.
pub(super) fn listeners(folder: &str) -> Option<Vec<TcpNetEntry>> {
    let read = |name| parse_listeners(rows(folder, name)?);
    Some([read("tcp")?, read("tcp6").unwrap_or_default()].concat())
}

fn rows(folder: &str, table: &str) -> Option<impl Iterator<Item = String> + use<>> {
    let file = File::open(format!("{folder}/{table}")).ok()?;
    Some(BufReader::new(file).lines().map_while(Result::ok))
}

fn parse_listeners(rows: impl Iterator<Item = String>) -> Option<Vec<TcpNetEntry>> {
    // Listeners come first, and the connections after them may be very many.
    parse(rows.take_while(|row| matches!(row.split_whitespace().nth(3), Some("st" | "0A"))))
}

/// The first row is the heading.
fn parse(rows: impl Iterator<Item = String>) -> Option<Vec<TcpNetEntry>> {
    let rows: Vec<_> = rows.collect();
    // Of these, the parser uses only the byte order.
    let system = ExplicitSystemInfo {
        boot_time_secs: 0,
        ticks_per_second: TICKS_PER_SECOND,
        page_size: 0,
        is_little_endian: cfg!(target_endian = "little"),
    };
    Some(TcpNetEntries::from_read(rows.join("\n").as_bytes(), &system).ok()?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn listeners_of_both_tables_are_read_and_connections_are_not() {
        for (hex, address) in
            [("0100007F", "127.0.0.1:80"), ("00000000000000000000000001000000", "[::1]:80")]
        {
            let row = |state| format!("0: {hex}:0050 {hex}:0000 {state} 0:0 0:0 0 0 0 77 1\n");
            let table = format!("sl local_address rem_address st\n{}{}", row("0A"), row("01"));
            let [only] = &parse_listeners(table.lines().map(String::from)).unwrap()[..] else {
                panic!("{table}")
            };
            assert_eq!((only.local_address.to_string(), only.inode), (address.into(), 77));
        }
    }
}
