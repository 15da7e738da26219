//! The servers that the parameters `host`, `hostaddr` and `port` list.

use std::{fmt, net::IpAddr};

use tasks_core::Result;
use tasks_os::postgres::default_host;

use super::parameters::Parameters;

const DEFAULT_PORT: u16 = 5432;

/// One server.
pub(super) struct Host {
    /// A name, an address, or the folder of a socket.
    pub(super) name: String,
    /// Where to go without looking the name up.
    pub(super) address: Option<IpAddr>,
    pub(super) port: u16,
}

impl Host {
    /// At least one, in the order given.
    pub(super) fn list(parameters: &Parameters) -> Result<Vec<Self>> {
        let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|it| parameters.list(it));
        let count = names.len().max(addresses.len()).max(1);
        if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
            return Err(parameters.wrong("hostaddr", "one address for each host"));
        }
        if ports.len() > 1 && ports.len() != count {
            return Err(parameters.wrong("port", "one port, or one for each host"));
        }
        if names.iter().any(|name| name.starts_with('@')) {
            return Err(parameters.wrong("host", "a name or a folder, not an abstract socket"));
        }
        let host = |index| {
            let address = entry(&addresses, index);
            // An address leads over TCP, where a socket's folder names nothing.
            let name = entry(&names, index).filter(|it| address.is_none() || !it.starts_with('/'));
            let name = name.or(address).unwrap_or_else(|| default_host());
            let address = address.map(str::parse).transpose();
            let port = entry(&ports, if ports.len() == 1 { 0 } else { index });
            let port = port.map_or(Ok(DEFAULT_PORT), |port| port.trim().parse());
            Ok(Self {
                name: name.to_owned(),
                address: address.map_err(|_| parameters.wrong("hostaddr", "an IP address"))?,
                port: port.map_err(|_| parameters.wrong("port", "a number below 65536"))?,
            })
        };
        (0..count).map(host).collect()
    }

    pub(super) fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }

    /// What a password file calls it.
    pub(super) fn name_in_password_file(&self) -> &str {
        if self.name == default_host() { "localhost" } else { &self.name }
    }
}

/// An empty entry asks for the default.
fn entry<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    list.get(index).copied().filter(|entry| !entry.is_empty())
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, port, .. } = self;
        if name.contains(':') { write!(f, "[{name}]:{port}") } else { write!(f, "{name}:{port}") }
    }
}
