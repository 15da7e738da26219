//! The MCP servers that `[servers.NAME]` tables name. None is contacted before a task needs it.

use anyhow::Result;
use tasks_bash::Program;
use tasks_runtime::{
    Builder,
    tasks_mcp_client::{Remote, Servers},
};

use crate::settings::{Settings, Transport};

pub(super) fn add(builder: Builder, settings: &Settings) -> Result<Builder> {
    if settings.servers.is_empty() {
        return Ok(builder);
    }
    let mut servers = Servers::new();
    for (name, table) in &settings.servers {
        let mut remote = match &table.transport {
            Transport::Stdio { command, args, env } => {
                let program = Program::new(command).args(args);
                let program = env.iter().fold(program, |it, (name, value)| it.env(name, value));
                Remote::program(super::bash(settings), program)
            }
            #[cfg(feature = "http")]
            Transport::Http { url, token } => Remote::url(url, token.clone()),
            #[cfg(not(feature = "http"))]
            Transport::Http { .. } => anyhow::bail!("[servers.{name}] needs a build with `http`"),
        };
        if let Some(timeout) = table.timeout {
            remote = remote.timeout(timeout);
        }
        servers = servers.with(name, remote);
    }
    Ok(builder.servers(servers))
}
