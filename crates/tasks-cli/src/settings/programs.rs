//! The `[agents.NAME]` and `[servers.NAME]` tables: other programs that tasks may use.
#![cfg_attr(
    not(all(feature = "agents", feature = "http", feature = "mcp-client")),
    allow(dead_code, reason = "every build checks these tables")
)]

use std::{collections::BTreeMap, num::NonZeroU32, time::Duration};

use serde::{Deserialize, Deserializer};

/// An agent that speaks ACP on its stdio.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a command")]
pub(crate) struct Agent {
    pub(crate) command: String,
    #[serde(default)]
    pub(crate) args: Vec<String>,
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) allow_permissions: bool,
    #[serde(default, rename = "startup_timeout_ms", deserialize_with = "milliseconds")]
    pub(crate) startup_timeout: Option<Duration>,
    #[serde(default, rename = "silence_timeout_ms", deserialize_with = "milliseconds")]
    pub(crate) silence_timeout: Option<Duration>,
}

/// Another MCP server.
#[derive(Clone, Deserialize)]
#[serde(try_from = "ServerTable")]
pub(crate) struct Server {
    pub(crate) transport: Transport,
    pub(crate) timeout: Option<Duration>,
    /// The variable that its token comes from.
    pub(super) token_env: Option<String>,
}

#[derive(Clone)]
pub(crate) enum Transport {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String> },
    Http { url: String, token: Option<String> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a command or a url")]
struct ServerTable {
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    url: Option<String>,
    token_env: Option<String>,
    #[serde(default, deserialize_with = "milliseconds")]
    timeout_ms: Option<Duration>,
}

impl TryFrom<ServerTable> for Server {
    type Error = &'static str;

    fn try_from(table: ServerTable) -> Result<Self, Self::Error> {
        let ServerTable { command, args, env, url, token_env, timeout_ms } = table;
        let transport = match (command, url) {
            (Some(command), None) if token_env.is_none() => Transport::Stdio { command, args, env },
            (None, Some(url)) if args.is_empty() && env.is_empty() => {
                let token = token_env.as_ref().and_then(|name| std::env::var(name).ok());
                Transport::Http { url, token }
            }
            _ => return Err("give either command (with args and env) or url (with token_env)"),
        };
        Ok(Self { transport, timeout: timeout_ms, token_env })
    }
}

fn milliseconds<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Duration>, D::Error> {
    Ok(Some(Duration::from_millis(NonZeroU32::deserialize(value)?.get().into())))
}
