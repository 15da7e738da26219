//! The listeners of macOS, which are found among the descriptors of this user's processes.

use listeners::{Protocol, SocketState};

use super::Listener;

pub(super) fn listeners() -> Option<Vec<Listener>> {
    let sockets = listeners::get_all().ok()?.into_iter();
    let tcp = sockets.filter(|it| it.protocol == Protocol::TCP && it.state == SocketState::Listen);
    Some(tcp.map(|it| Listener { address: it.socket, pid: it.process.pid }).collect())
}
