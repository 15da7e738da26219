//! Linux's tables of TCP sockets, in `/proc/net`. They name a socket by its inode.

use std::{
    fs::File,
    io::{BufRead, BufReader},
};

use procfs_core::{
    ExplicitSystemInfo, FromReadSI,
    net::{TcpNetEntries, TcpNetEntry},
};

use crate::inspect::{procfs, system::TICKS_PER_SECOND};

/// Whether a process has a listening TCP socket, in whichever network namespace it is.
pub(super) fn is_listening(pid: u32) -> bool {
    let sockets = procfs::open_inodes(pid, "socket");
    let listeners = || listeners(&format!("/proc/{pid}/net")).unwrap_or_default();
    !sockets.is_empty() && listeners().iter().any(|listener| sockets.contains(&listener.inode))
}

/// The listeners in the tables of a `net` folder of `/proc`, or `None` if it has no table.
pub(super) fn listeners(folder: &str) -> Option<Vec<TcpNetEntry>> {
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
            let [only] = &parse(table.as_bytes()).unwrap()[..] else { panic!("{table}") };
            assert_eq!((only.local_address.to_string(), only.inode), (address.into(), 77));
        }
    }
}
