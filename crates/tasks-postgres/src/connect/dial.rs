//! Making one connection: each host in turn, each of its addresses, with TLS or without.

use std::{error::Error as _, io, net::IpAddr, sync::Arc};

use tasks_core::{Error, backend::offload};
use tokio::{net::lookup_host, time::timeout};
use tokio_postgres::{
    Client, Config, Socket, config::SslMode, error::SqlState, tls::MakeTlsConnect,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Address, Setting, hosts::Host, password_file};
use crate::fault::Fault;

/// The half of a connection that must be polled for its [`Client`] to work.
type Connection =
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

impl Address {
    /// A session with these settings, on the first host that gives one. Each step has a time limit.
    pub(crate) async fn connect(
        self: &Arc<Self>,
        settings: &[Setting],
    ) -> Result<(Client, Connection), Fault> {
        let address = Arc::clone(self);
        let reading = timeout(self.timeout, offload(move || Credentials::read(&address)));
        let read = reading.await.map_err(|_| "its password file or key took too long to read");
        let read = read.map_err(Error::unavailable).flatten().flatten();
        // The certificate was good at first, so it may be halfway through being replaced.
        let credentials = read.map_err(|error| Fault::Temporary(error.to_string()))?;
        let dialer = Dialer { address: self, settings, credentials };
        let mut failures = Vec::new();
        for host in self.in_order(self.hosts.iter().collect()) {
            match dialer.try_host(host).await {
                Ok(connected) => return Ok(connected),
                Err(fault) if self.hosts.len() == 1 => return Err(fault),
                Err(fault) => failures.push(reworded(fault, |why| format!("{host}: {why}"))),
            }
        }
        Err(combined(failures))
    }

    fn in_order<T>(&self, mut items: Vec<T>) -> Vec<T> {
        if self.shuffles {
            fastrand::shuffle(&mut items);
        }
        items
    }
}

/// What is read anew for each connection, so that it can be replaced while the process runs.
struct Credentials {
    tls: MakeRustlsConnect,
    /// The password file's contents, or why it is not used.
    passwords: Result<Vec<u8>, &'static str>,
}

impl Credentials {
    fn read(address: &Address) -> Result<Self, Error> {
        let tls = address.tls.connector()?;
        let passwords =
            address.password_file.as_deref().map_or(Ok(Vec::new()), password_file::read);
        Ok(Self { tls, passwords })
    }
}

struct Dialer<'a> {
    address: &'a Address,
    settings: &'a [Setting],
    credentials: Credentials,
}

impl Dialer<'_> {
    async fn try_host(&self, host: &Host) -> Result<(Client, Connection), Fault> {
        let mut config = self.address.config.clone();
        config.host(&host.name).port(host.port);
        if let Some(password) = self.password_from_file(host) {
            config.password(password);
        }
        if host.is_socket() {
            return self.try_server(config, (SslMode::Disable, None)).await;
        }
        config.ssl_negotiation(self.address.tls.negotiation);
        let mut failures = Vec::new();
        for address in self.look_up(host).await? {
            let mut config = config.clone();
            config.hostaddr(address);
            match self.try_server(config, self.address.tls.mode.tries()).await {
                Ok(connected) => return Ok(connected),
                Err(fault) => failures.push(fault),
            }
        }
        Err(combined(failures))
    }

    fn password_from_file(&self, host: &Host) -> Option<Vec<u8>> {
        let (config, port) = (&self.address.config, host.port.to_string());
        let wanted =
            [host.name_in_password_file(), &port, config.get_dbname()?, config.get_user()?];
        password_file::find(self.credentials.passwords.as_ref().ok()?, wanted)
    }

    async fn look_up(&self, host: &Host) -> Result<Vec<IpAddr>, Fault> {
        if let Some(address) = host.address {
            return Ok(vec![address]);
        }
        match timeout(self.address.timeout, lookup_host((&*host.name, host.port))).await {
            Ok(Ok(found)) => Ok(self.address.in_order(found.map(|it| it.ip()).collect())),
            Ok(Err(error)) => Err(Fault::Temporary(error.to_string())),
            Err(_) => Err(Fault::Temporary("its name was not found in time".to_owned())),
        }
    }

    /// Logs in to the one server that `config` names, and sets the session up.
    async fn try_server(
        &self,
        config: Config,
        modes: (SslMode, Option<SslMode>),
    ) -> Result<(Client, Connection), Fault> {
        let steps = async {
            let (client, mut connection) = self.log_in(config, modes).await?;
            tokio::select! {
                result = self.address.setup.apply(&client, self.settings) => result?,
                ended = &mut connection => {
                    ended?;
                    return Err(Fault::Temporary("it closed the connection".to_owned()));
                }
            }
            Ok((client, connection))
        };
        timeout(self.address.timeout, steps).await.unwrap_or_else(|_| Err(Fault::timeout()))
    }

    /// Tries the first mode of TLS, and then the second if the mode may have been the trouble.
    async fn log_in(
        &self,
        mut config: Config,
        (first, second): (SslMode, Option<SslMode>),
    ) -> Result<(Client, Connection), Fault> {
        let tls = &self.credentials.tls;
        let error = match config.ssl_mode(first).connect(tls.clone()).await {
            Ok(connected) => return Ok(connected),
            Err(error) => error,
        };
        // This is the code when `pg_hba.conf` has no line for a connection.
        let is_turned_away = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        let tls_failed = tls_cause(&error).is_some();
        let fault = self.explain(error);
        let Some(second) = second.filter(|_| is_turned_away || tls_failed) else {
            return Err(fault);
        };
        let connected = config.ssl_mode(second).connect(tls.clone()).await;
        if connected.is_ok() && tls_failed {
            tracing::warn!(%fault, "TLS to the database failed, so sslmode=prefer goes without it");
        }
        connected.map_err(|error| combined(vec![fault, self.explain(error)]))
    }

    /// Adds the way out to a failure to log in. The driver tells some apart only by their text.
    fn explain(&self, error: tokio_postgres::Error) -> Fault {
        let file = self.address.password_file.as_ref().map(|path| path.display());
        let refused = |why: String| Fault::Permanent(Error::unavailable(why));
        let cause = error.source().map(ToString::to_string).unwrap_or_default();
        match (cause.as_str(), file) {
            ("password missing", file) => {
                let why = self.credentials.passwords.as_ref().err();
                let why = why.unwrap_or(&"has no password for this host, port, database and user");
                let note = file.map(|file| format!(", and {file} {why}")).unwrap_or_default();
                refused(format!(
                    "it asks for a password{note}; give one in the URL, in PGPASSWORD or in a \
                     password file"
                ))
            }
            ("unsupported authentication method" | "unsupported SASL mechanism", _) => {
                refused("it asks for GSSAPI, SSPI or OAuth; let it take a password instead".into())
            }
            (_, Some(file)) if error.code() == Some(&SqlState::INVALID_PASSWORD) => {
                reworded(error.into(), |why| format!("{why} (the password is from {file})"))
            }
            _ if matches!(tls_cause(&error), Some(rustls::Error::InvalidCertificate(_))) => {
                let hint = "sslrootcert or ~/.postgresql/root.crt says whom to trust, and \
                            sslmode=verify-ca lets a certificate from there name another host";
                reworded(error.into(), |why| format!("{why} ({hint})"))
            }
            _ => error.into(),
        }
    }
}

fn tls_cause(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    error.source()?.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
}

fn reworded(fault: Fault, reword: impl FnOnce(String) -> String) -> Fault {
    match fault {
        Fault::Temporary(why) => Fault::Temporary(reword(why)),
        Fault::Permanent(error) => {
            Fault::Permanent(Error::new(error.kind(), reword(error.to_string())))
        }
    }
}

/// One fault for several tries. It is permanent only if they all are.
fn combined(faults: Vec<Fault>) -> Fault {
    let mut reasons: Vec<_> = faults.iter().map(Fault::to_string).collect();
    reasons.dedup();
    if faults.iter().all(|fault| matches!(fault, Fault::Permanent(_))) {
        Fault::Permanent(Error::unavailable(reasons.join("; ")))
    } else {
        Fault::Temporary(reasons.join("; "))
    }
}
