//! Connecting to the database as libpq does. `docs/connecting.md` lists the differences.
//!
//! [`Address::resolve`] decides, once, where to go and what to trust. [`Address::connect`] then
//! makes each connection. Nothing here shows a password.

mod dial;
mod driver;
mod environment;
mod hosts;
mod keywords;
mod parameters;
mod password_file;
mod pool;
mod service;
mod setup;
#[cfg(test)]
mod tests;
mod tls;
mod url;

use std::{fmt, path::PathBuf, time::Duration};

use tasks_core::Result;
use tokio_postgres::Config;

pub(crate) use self::{
    environment::Environment,
    pool::{Client, Manager, Pool},
    setup::Setting,
};
use self::{
    hosts::Host,
    parameters::{Origin, Parameters},
    setup::Setup,
    tls::Tls,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Where a database is, and how to reach it.
pub(crate) struct Address {
    hosts: Vec<Host>,
    /// Whether hosts are tried in a random order.
    shuffles: bool,
    /// How long each try may take.
    timeout: Duration,
    config: Config,
    /// Where to look for a password, if none was given.
    password_file: Option<PathBuf>,
    tls: Tls,
    setup: Setup,
}

impl Address {
    /// It reads files, so it blocks.
    pub(crate) fn resolve(url: &str, environment: &Environment) -> Result<Self> {
        let parameters = Parameters::gather(url, environment)?;
        parameters.check()?;
        let (hosts, config) = (Host::list(&parameters)?, driver::config(&parameters)?);
        let orders = [("disable", false), ("random", true)];
        let timeout = driver::positive(&parameters, "connect_timeout")?;
        let password_file = parameters.path("passfile").or_else(|| environment.password_file());
        let password_file = password_file.filter(|_| config.get_password().is_none());
        if let Some(path) = password_file.as_ref().filter(|path| path.exists())
            && let Err(why) = password_file::read(path)
        {
            tracing::warn!("the password file {} {why}", path.display());
        }
        Ok(Self {
            shuffles: parameters.choice("load_balance_hosts", &orders)?.unwrap_or(false),
            timeout: timeout.map_or(CONNECT_TIMEOUT, Duration::from_secs),
            tls: Tls::new(&parameters, environment, hosts.iter().all(Host::is_socket))?,
            setup: Setup::new(&parameters, environment)?,
            hosts,
            config,
            password_file,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<_> = self.hosts.iter().map(Host::to_string).collect();
        write!(f, "{}/{}", hosts.join(","), self.config.get_dbname().unwrap_or_default())
    }
}

/// The variables of this process from which a registry at `url` takes a secret. That is
/// `PGPASSWORD`, unless the URL or its service has a password of its own.
///
/// Whoever has that secret can run commands on every worker, so pass each name to `remove_env` of
/// every producer that starts processes. This may read a service file.
///
/// ```
/// assert!(tasks_postgres::secret_variables("postgres://me:own-password@db/jobs").is_empty());
/// ```
pub fn secret_variables(url: &str) -> Vec<&'static str> {
    secrets_in(url, &Environment::of_process())
}

fn secrets_in(url: &str, environment: &Environment) -> Vec<&'static str> {
    // With an error here the registry does not open, and so uses no secret.
    match Parameters::gather(url, environment).map(|parameters| parameters.origin("password")) {
        Ok(Some(Origin::Variable(name))) => vec![name],
        _ => Vec::new(),
    }
}
