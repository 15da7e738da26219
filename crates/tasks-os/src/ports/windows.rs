//! The tables of listeners on Windows.

use std::{
    net::{IpAddr, SocketAddr},
    slice,
};

use windows_sys::Win32::{
    Foundation::{ERROR_INSUFFICIENT_BUFFER, NO_ERROR},
    NetworkManagement::IpHelper::{
        GetExtendedTcpTable, MIB_TCP6ROW_OWNER_PID, MIB_TCPROW_OWNER_PID,
        TCP_TABLE_OWNER_PID_LISTENER,
    },
    Networking::WinSock::{AF_INET, AF_INET6},
};

use super::Listener;

pub(super) fn listeners() -> Option<Vec<Listener>> {
    let listener = |ip: IpAddr, port: u32, pid| Listener {
        address: SocketAddr::new(ip, u16::from_be(port as u16)),
        pid,
    };
    // SAFETY: each type is its family's.
    let (v4, v6) = unsafe {
        (table::<MIB_TCPROW_OWNER_PID>(AF_INET)?, table::<MIB_TCP6ROW_OWNER_PID>(AF_INET6))
    };
    let v4 = v4
        .into_iter()
        .map(|it| listener(it.dwLocalAddr.to_ne_bytes().into(), it.dwLocalPort, it.dwOwningPid));
    let v6 = v6
        .into_iter()
        .flatten()
        .map(|it| listener(it.ucLocalAddr.into(), it.dwLocalPort, it.dwOwningPid));
    Some(v4.chain(v6).collect())
}

/// # Safety
/// `Row` must be the row of this address family.
unsafe fn table<Row: Copy>(family: u16) -> Option<Vec<Row>> {
    let mut size = 4096;
    // The table may grow between the call that gives its size and the next.
    for _ in 0..8 {
        let mut table = vec![0_u32; (size as usize).div_ceil(4)];
        // SAFETY: the buffer has the size given. A table is a count, and then that many rows.
        unsafe {
            match GetExtendedTcpTable(
                table.as_mut_ptr().cast(),
                &mut size,
                0,
                family.into(),
                TCP_TABLE_OWNER_PID_LISTENER,
                0,
            ) {
                NO_ERROR => {
                    return Some(
                        slice::from_raw_parts(table[1..].as_ptr().cast(), table[0] as usize)
                            .to_vec(),
                    );
                }
                ERROR_INSUFFICIENT_BUFFER => {}
                _ => break,
            }
        }
    }
    None
}
