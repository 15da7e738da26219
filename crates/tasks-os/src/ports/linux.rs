//! A table of listeners like that of macOS, for which it stands in in tests.

use super::{Listener, net_files};
use crate::inspect::{procfs, system::pids};

pub(super) fn listeners() -> Option<Vec<Listener>> {
    let rows = net_files::listeners("/proc/net")?;
    let of_process = |pid| {
        let descriptors = procfs::list_numbers(&format!("/proc/{pid}/fd"));
        let sockets: Vec<_> =
            descriptors.filter_map(|fd| procfs::inode(pid, fd, "socket")).collect();
        let own = rows.iter().filter(move |row| sockets.contains(&row.inode));
        own.map(move |row| Listener { address: row.local_address, pid })
    };
    Some(pids().into_iter().flat_map(of_process).collect())
}
