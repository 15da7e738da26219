//! Turning the settings into a runtime.

#[cfg(feature = "agents")]
mod agents;
#[cfg(feature = "mcp-client")]
mod servers;

use std::env;

use anyhow::{Result, anyhow, ensure};
use tasks_bash::BashProducer;
use tasks_core::Owner;
use tasks_os::files::real_path;
use tasks_runtime::{Builder, Runtime};
use tool_tasks::DenyAll;

use crate::{alerts, settings::Settings};

/// Whether a process takes on work from the store that it opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It runs tasks and resumes timers, and must shut the registry down before it exits.
    Active,
    /// It resumes no timers, because it will exit soon or has one task to run.
    Passive,
}

/// Opens the store that the settings name.
pub(crate) async fn open(settings: &Settings, role: Role) -> Result<Runtime> {
    match &settings.database_url {
        None => {
            let builder = sqlite(settings)?;
            let builder = if role == Role::Passive { builder.passive() } else { builder };
            let hint = |error| anyhow!("{error} (TASKS_HOME sets the state folder)");
            builder.open().await.map_err(hint)
        }
        #[cfg(feature = "postgres")]
        Some(url) => Ok(postgres(url, None, settings)?.open().await?),
        #[cfg(not(feature = "postgres"))]
        Some(_) => {
            anyhow::bail!("database_url is set, but this build lacks the feature `postgres`")
        }
    }
}

/// The store in PostgreSQL. Only `tasks worker` runs its tasks, and has a `name`.
#[cfg(feature = "postgres")]
pub(crate) fn postgres(url: &str, name: Option<String>, settings: &Settings) -> Result<Builder> {
    let (pool, lease) = (settings.pool.clone(), settings.database_lease);
    let connections = settings.database_connections;
    Ok(builder(settings)?.postgres(url, move |postgres| {
        let postgres = postgres.pool(pool).lease(lease).connections(connections);
        name.into_iter().fold(postgres, tasks_runtime::tasks_postgres::Builder::name)
    }))
}

/// The store in the state folder.
pub(crate) fn sqlite(settings: &Settings) -> Result<Builder> {
    let builder = builder(settings)?.sqlite(&settings.home);
    Ok(builder.detaching_with(["detached", "--settings-on-stdin"], settings.sources.to_line()?))
}

/// The settings for the host adapters. With an `owner`, they serve only that owner.
pub(crate) fn adapter_options(
    settings: &Settings,
    owner: Option<Owner>,
) -> tasks_adapters::Options {
    let mut options = tasks_adapters::Options::new(&settings.home);
    (options.tools, options.owner) = (settings.tools.clone(), owner);
    options.tools.max_result_bytes = settings.max_result_bytes.unwrap_or(usize::MAX);
    options.max_wait = settings.max_mcp_wait;
    options.task_handles = settings.task_handles;
    options.follow_sandbox = settings.follow_host_sandbox;
    options
}

/// Commands, timers and the kinds for which the settings name a program. It keeps them in memory,
/// unless a store is added.
pub(crate) fn builder(settings: &Settings) -> Result<Builder> {
    let lacks_agents = !cfg!(feature = "agents") && !settings.agents.is_empty();
    ensure!(!lacks_agents, "[agents] needs a build with the feature `agents`");
    let lacks_servers = !cfg!(feature = "mcp-client") && !settings.servers.is_empty();
    ensure!(!lacks_servers, "[servers] needs a build with the feature `mcp-client`");

    let bash = bash_with_steps(settings);
    // Only subagents' requests come to this policy. Nobody is there to ask, so they are refused
    // unless the agent's table allows them.
    let builder = Runtime::builder(DenyAll)
        .bash(bash.clone())
        .limits(settings.limits.clone())
        .tool_settings(settings.tools.clone());
    let builder = alerts::of(settings)?.into_iter().fold(builder, Builder::alert);
    #[cfg(feature = "agents")]
    let builder = agents::add(builder, bash, settings);
    #[cfg(feature = "mcp-client")]
    let builder = servers::add(builder, settings)?;
    Ok(builder)
}

/// The producer of commands, which may run this program as `tasks step`.
pub(crate) fn bash_with_steps(settings: &Settings) -> BashProducer {
    match env::current_exe().and_then(|program| real_path(&program)) {
        Ok(program) => bash(settings).steps(program, &settings.home),
        // An upgrade has deleted it.
        Err(_) => bash(settings),
    }
}

pub(crate) fn bash(settings: &Settings) -> BashProducer {
    // A shell that is named alone still needs to be told that a command follows.
    let flags = if settings.shell.len() == 1 { settings.dialect().flags() } else { &[] };
    let bash = BashProducer::new()
        .shell(settings.shell.iter().map(String::as_str).chain(flags.iter().copied()))
        .sandbox(&settings.sandbox)
        .max_command_bytes(settings.max_command_bytes)
        // So that `tasks`, run by a task, finds this store even if only a flag named it.
        .env("TASKS_HOME", &settings.home);
    settings.remove_env.iter().fold(bash, BashProducer::remove_env)
}
