//! Reading a database URL. No error shows its password.

use std::fmt::Display;

use percent_encoding::percent_decode_str;
use tasks_core::{Error, Result};

use super::keywords;

/// A keyword and its value, which is bytes because a password need not be text.
pub(super) type Pair = (&'static str, Vec<u8>);

/// The parameters that the URL sets. Of two with one keyword, the later counts.
pub(super) fn parse(url: &str) -> Result<Vec<Pair>> {
    let Some(("postgres" | "postgresql", rest)) = url.trim().split_once("://") else {
        return Err(bad("it does not begin with postgres://"));
    };
    let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    // Otherwise a part of the password would pass for the host, and be quoted in errors.
    if login.contains(['@', '/', '?']) {
        return Err(bad(
            "a name or password has an @, / or ? that is not written as %40, %2F or %3F",
        ));
    }
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let servers = servers.split(',').map(host_and_port);
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.collect::<Result<_>>()?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let query = parse_query(query)?;

    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    let given = parts.into_iter().filter(|(_, text)| !text.is_empty());
    let mut pairs: Vec<Pair> = given.map(|(keyword, text)| (keyword, decode(text))).collect();
    // In `//a/db?host=b&port=1`, the first host keeps its place in the list of ports.
    if !hosts.is_empty() && ports.is_empty() && query.iter().any(|(keyword, _)| *keyword == "port")
    {
        pairs.push(("port", Vec::new()));
    }
    pairs.extend(query);
    join_repeated_hosts(&mut pairs);
    Ok(pairs)
}

fn host_and_port(server: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    let parts = bracketed.split_once("]:").or_else(|| Some((bracketed.strip_suffix(']')?, "")));
    parts.ok_or_else(|| bad("an IPv6 host is not written as [ADDRESS] or [ADDRESS]:PORT"))
}

fn parse_query(query: &str) -> Result<Vec<Pair>> {
    let mut pairs: Vec<Pair> = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').ok_or_else(|| bad("a parameter has no ="))?;
        let name = percent_decode_str(name).decode_utf8_lossy();
        let (name, value) = match (&*name, value) {
            // Older spellings that libpq takes, and one that release 1 took.
            ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
            ("requiressl", "0") => ("sslmode", "prefer"),
            ("keepalives_retries", _) => ("keepalives_count", value),
            other => other,
        };
        let follows_password = pairs.last().is_some_and(|(last, _)| last.ends_with("password"));
        match keywords::find(name) {
            Some(keyword) => pairs.push((keyword, decode(value))),
            None if follows_password => {
                return Err(bad("the parameter after the password is unknown (write an & as %26)"));
            }
            None => return Err(bad(format!("the parameter {name:?} is unknown"))),
        }
    }
    Ok(pairs)
}

/// Makes `host=a&host=b` mean `host=a,b`, as it did in release 1. libpq would keep only `b`.
fn join_repeated_hosts(pairs: &mut Vec<Pair>) {
    let joined = |wanted: &'static str| {
        let found = pairs.iter().filter(|(keyword, _)| *keyword == wanted);
        let values: Vec<_> = found.map(|(_, value)| value.as_slice()).collect();
        (!values.is_empty()).then(|| (wanted, values.join(&b',')))
    };
    let length = |list: &Option<Pair>| {
        list.as_ref().map_or(0, |(_, list)| list.split(|&byte| byte == b',').count())
    };
    let (hosts, addresses, ports) = (joined("host"), joined("hostaddr"), joined("port"));
    let has_port_for_each = length(&ports) == length(&hosts).max(length(&addresses));
    pairs.extend([hosts, addresses, ports.filter(|_| has_port_for_each)].into_iter().flatten());
}

fn decode(text: &str) -> Vec<u8> {
    percent_decode_str(text).collect()
}

fn bad(why: impl Display) -> Error {
    let form = "postgres://USER:PASSWORD@HOST:PORT/DATABASE";
    Error::invalid(format!("the database URL is wrong: {why}; write it as {form}"))
}
