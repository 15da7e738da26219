//! Service files, which keep sets of parameters under names.

use std::path::PathBuf;

use tasks_core::{Error, Result};

use super::{
    environment::{self, Environment},
    keywords,
    url::Pair,
};

/// Where Debian's libpq looks for the system's file.
const SYSTEM_FOLDER: &str = "/etc/postgresql-common";

/// The parameters of a service, from the user's file or else the system's. Of two with one keyword,
/// the earlier counts.
pub(super) fn find(name: &str, environment: &Environment) -> Result<Vec<Pair>> {
    let named = environment.variable("PGSERVICEFILE").map(PathBuf::from);
    let users = named.or_else(|| environment.service_file().filter(|path| path.exists()));
    let folder = environment.variable("PGSYSCONFDIR").unwrap_or_else(|| SYSTEM_FOLDER.into());
    let systems = Some(PathBuf::from(folder).join("pg_service.conf")).filter(|path| path.exists());
    for path in users.into_iter().chain(systems) {
        let unusable = |why: String| {
            Error::invalid(format!("cannot use the service file {}: {why}", path.display()))
        };
        let bytes = environment::read(&path).map_err(|error| unusable(error.to_string()))?;
        if let Some(pairs) = section(&String::from_utf8_lossy(&bytes), name).map_err(unusable)? {
            return Ok(pairs);
        }
    }
    Err(Error::invalid(format!(
        "no service file defines the service {name:?}; name one that does in PGSERVICEFILE, or drop \
         service and PGSERVICE"
    )))
}

fn section(text: &str, name: &str) -> Result<Option<Vec<Pair>>, String> {
    let heading = format!("[{name}]");
    let mut lines = text.lines().map(str::trim).zip(1..);
    if !lines.any(|(line, _)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let lines = lines.take_while(|(line, _)| !line.starts_with('['));
    let lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    // An error gives the line's number, since its text may be a password.
    let pairs = lines.map(|(line, number)| {
        let pair = line.split_once('=').and_then(|(name, it)| Some((keywords::find(name)?, it)));
        match pair {
            Some(("service", _)) => Err(format!("line {number} names another service; remove it")),
            Some((keyword, value)) => Ok((keyword, value.into())),
            None if line.starts_with("ldap") => {
                Err(format!("line {number} asks LDAP, which is not supported; give the values"))
            }
            None => Err(format!("line {number} is not KEYWORD=VALUE with a keyword of libpq")),
        }
    });
    pairs.collect::<Result<_, _>>().map(Some)
}
