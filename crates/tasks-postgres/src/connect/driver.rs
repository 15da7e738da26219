//! The parameters that the driver applies itself, and that are the same for every host.

use std::time::Duration;

use tasks_core::{Error, Result};
use tokio_postgres::{Config, config::ChannelBinding};

use super::parameters::Parameters;

/// The driver's settings, with no host and no mode of TLS. They name a user and a database.
pub(super) fn config(parameters: &Parameters) -> Result<Config> {
    let mut config = Config::new();
    let user = parameters.text("user").map_or_else(login_name, |user| Ok(user.to_owned()))?;
    config.dbname(parameters.text("dbname").unwrap_or(&user)).user(user);
    if let Some(password) = parameters.bytes("password") {
        config.password(password);
    }
    if let Some(options) = parameters.text("options") {
        config.options(options);
    }
    let fallback = parameters.text("fallback_application_name").unwrap_or("tasks");
    config.application_name(parameters.text("application_name").unwrap_or(fallback));

    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = parameters.choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }

    config.keepalives(parameters.number::<i64>("keepalives")? != Some(0));
    if let Some(seconds) = positive(parameters, "keepalives_idle")? {
        config.keepalives_idle(Duration::from_secs(seconds));
    }
    if let Some(seconds) = positive(parameters, "keepalives_interval")? {
        config.keepalives_interval(Duration::from_secs(seconds));
    }
    if let Some(count) = positive(parameters, "keepalives_count")? {
        config.keepalives_retries(count.try_into().unwrap_or(u32::MAX));
    }
    if let Some(milliseconds) = positive(parameters, "tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds));
    }
    Ok(config)
}

/// A number, of which zero or less asks for the default.
pub(super) fn positive(parameters: &Parameters, keyword: &str) -> Result<Option<u64>> {
    let number = parameters.number::<i64>(keyword)?;
    Ok(number.filter(|&number| number > 0).map(i64::unsigned_abs))
}

fn login_name() -> Result<String> {
    whoami::username().map_err(|error| {
        Error::invalid(format!(
            "cannot find this user's name: {error}; name a user in the database URL or in PGUSER"
        ))
    })
}
