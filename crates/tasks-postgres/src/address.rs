//! Reading a database URL. Nothing that this makes of one shows its password.

use std::{fmt, time::Duration};

use percent_encoding::percent_decode_str;
use tasks_core::{Error, Result};
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use crate::tls::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Where a database is, and how to reach it.
#[derive(Clone)]
pub(crate) struct Address {
    pub(crate) config: Config,
    pub(crate) trust: Trust,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let url = url.trim();
        let Some(("postgres" | "postgresql", rest)) = url.split_once("://") else {
            return Err(bad("it does not begin with postgres://"));
        };
        // Otherwise a part of the password would pass for the host, and be quoted in errors.
        if rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(['@', '/', '?'])) {
            return Err(bad(
                "a name or password has an @, / or ? that is not written as %40, %2F or %3F",
            ));
        }

        // The driver knows neither `sslrootcert` nor the modes that verify.
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut root, mut others) = (None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", value)) => {
                    root = Some(percent_decode_str(value).decode_utf8_lossy());
                }
                _ => others.push(pair),
            }
        }
        let mut config: Config =
            format!("{base}?{}", others.join("&")).parse().map_err(|error| {
                bad(std::error::Error::source(&error).map_or(String::new(), ToString::to_string))
            })?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(bad("it names no host"));
        }

        let (ssl_mode, verifies) = match mode {
            None if root.is_some() => (SslMode::Require, true),
            None | Some("prefer") => (SslMode::Prefer, false),
            Some("disable") => (SslMode::Disable, false),
            Some("require") => (SslMode::Require, false),
            Some("verify-ca" | "verify-full") => (SslMode::Require, true),
            Some(_) => return Err(bad("sslmode is not disable, prefer, require or verify-full")),
        };
        let trust = match root.as_deref() {
            None if !verifies => Trust::Anyone,
            None | Some("system") => Trust::System,
            Some(path) => Trust::File(path.into()),
        };
        config.ssl_mode(ssl_mode);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("tasks");
        }
        Ok(Self { config, trust })
    }

    /// How long connecting may take, with the handshake and with each host tried in turn.
    pub(crate) fn connect_timeout(&self) -> Duration {
        let each = self.config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
        each.saturating_mul(self.config.get_hosts().len().max(1) as u32)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            // A socket's folder. Windows has no such variant, so it is not named here.
            #[allow(unreachable_patterns)]
            Some(socket) => format!("{socket:?}").split('"').nth(1).unwrap_or_default().into(),
            None => self.config.get_hostaddrs().iter().take(1).map(ToString::to_string).collect(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        write!(f, "{host}:{port}/{}", self.config.get_dbname().unwrap_or_default())
    }
}

fn bad(why: impl fmt::Display) -> Error {
    let form = "postgres://USER:PASSWORD@HOST:PORT/DATABASE";
    Error::invalid(format!("the database URL is wrong: {why}; write it as {form}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_url_is_explained_and_never_quoted() {
        for (url, cause) in [
            ("mysql://me:hunter2@db/x", "begin with"),
            ("host=db password=hunter2", "begin with"),
            ("postgres://me:a@hunter2@db/x", "%40"),
            ("postgres://me:hunter2/a@db/x", "%2F"),
            ("postgres://db/x?password=a@hunter2", "%40"),
            ("postgres://me:hunter2/x", "port"),
            ("postgres://me:hunter2@/x", "no host"),
            ("postgres://me:hunter2@db/x?sslmode=hunter2", "verify-full"),
            ("postgres://me:hunter2@db/x?colour=red", "colour"),
        ] {
            let message = Address::parse(url).err().unwrap().to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{url}: {message}");
        }
    }

    #[test]
    fn the_ssl_options_decide_what_is_checked() {
        for (query, mode, trust) in [
            ("", SslMode::Prefer, Trust::Anyone),
            ("sslmode=require", SslMode::Require, Trust::Anyone),
            ("sslmode=verify-full", SslMode::Require, Trust::System),
            ("sslrootcert=system", SslMode::Require, Trust::System),
            ("sslrootcert=/a%20b&sslmode=require", SslMode::Require, Trust::File("/a b".into())),
        ] {
            let address = Address::parse(&format!("postgres://me:hunter2@db/x?{query}")).unwrap();
            assert_eq!(address.to_string(), "db:5432/x");
            assert_eq!((address.config.get_ssl_mode(), address.trust), (mode, trust));
        }
    }
}
