//! Putting producers and a backend together as the settings say.

#[cfg(feature = "agents")]
mod agents;
#[cfg(feature = "mcp-client")]
mod servers;

use std::{env, sync::Arc};

use anyhow::{Context, Result, anyhow, ensure};
use tasks_bash::BashProducer;
use tasks_core::{Operator, Owner, Producers, Registry, Tasks};
use tasks_local::LocalRegistry;
use tasks_os::files::real_path;
use tasks_sqlite::SqliteRegistry;
use tasks_timer::TimerProducer;

use crate::{alerts, settings::Settings};

/// Whether a process takes on work from the store that it opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It runs tasks and resumes timers, and must shut the registry down before it exits.
    Active,
    /// It resumes no timers, because it will exit soon or has one task to run.
    Passive,
}

/// One backend, as both of its traits.
#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) registry: Arc<dyn Registry>,
    pub(crate) operator: Arc<dyn Operator>,
}

impl Store {
    fn new(backend: impl Registry + Operator) -> Self {
        let backend = Arc::new(backend);
        Self { registry: backend.clone(), operator: backend }
    }

    pub(crate) fn tasks(&self, owner: Owner) -> Tasks {
        Tasks::new(Arc::clone(&self.registry), owner)
    }
}

/// Opens the store that the settings name.
pub(crate) async fn open(settings: &Settings, role: Role) -> Result<Store> {
    if role == Role::Active {
        raise_open_file_limit();
    }
    match &settings.database_url {
        None => Ok(Store::new(sqlite(settings, role).await?)),
        #[cfg(feature = "postgres")]
        Some(url) => {
            let producers = producers_with(bash_with_steps(settings).remote(), settings)?;
            Ok(Store::new(postgres(url, producers, settings)?.open().await?))
        }
        #[cfg(not(feature = "postgres"))]
        Some(_) => {
            anyhow::bail!("database_url is set, but this build lacks the feature `postgres`")
        }
    }
}

pub(crate) fn raise_open_file_limit() {
    if let Err(error) = tasks_bash::raise_open_file_limit() {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}

/// The store in PostgreSQL. Only `tasks worker` runs its tasks.
#[cfg(feature = "postgres")]
pub(crate) fn postgres(
    url: &str,
    producers: Producers,
    settings: &Settings,
) -> Result<tasks_postgres::Builder> {
    let builder = tasks_postgres::PostgresRegistry::builder(url, producers)
        .limits(settings.limits.clone())
        .pool(&settings.pool)
        .lease(settings.database_lease)
        .connections(settings.database_connections);
    Ok(alerts::of(settings)?.into_iter().fold(builder, tasks_postgres::Builder::alert))
}

/// The store in the state folder.
pub(crate) async fn sqlite(settings: &Settings, role: Role) -> Result<SqliteRegistry> {
    let program = tasks_os::daemon::own_program().context("cannot find this program's own file")?;
    // A detached worker would otherwise keep our caller's pipes open for as long as its task runs.
    tasks_bash::withhold_inherited_descriptors();
    let builder = SqliteRegistry::builder(&settings.home, producers(settings)?)
        .limits(settings.limits.clone())
        .detach_with(program, ["detached", "--settings-on-stdin"])
        .worker_input(settings.sources.to_line()?);
    let builder = alerts::of(settings)?.into_iter().fold(builder, tasks_sqlite::Builder::alert);
    let builder = if role == Role::Passive { builder.passive() } else { builder };
    builder.open().await.map_err(|error| anyhow!("{error} (TASKS_HOME sets the state folder)"))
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

/// A store that lives and dies with this process, and needs no state folder.
pub(crate) fn in_memory(settings: &Settings) -> Result<Store> {
    let builder = LocalRegistry::builder(producers(settings)?).limits(settings.limits.clone());
    let builder = alerts::of(settings)?.into_iter().fold(builder, tasks_local::Builder::alert);
    Ok(Store::new(builder.build()?))
}

/// Commands and timers, and the kinds for which the settings name a program.
pub(crate) fn producers(settings: &Settings) -> Result<Producers> {
    producers_with(bash_with_steps(settings), settings)
}

fn producers_with(bash: BashProducer, settings: &Settings) -> Result<Producers> {
    let lacks_agents = !cfg!(feature = "agents") && !settings.agents.is_empty();
    ensure!(!lacks_agents, "[agents] needs a build with the feature `agents`");
    let lacks_servers = !cfg!(feature = "mcp-client") && !settings.servers.is_empty();
    ensure!(!lacks_servers, "[servers] needs a build with the feature `mcp-client`");

    let producers = Producers::new().with(bash.clone())?.with(TimerProducer::new())?;
    #[cfg(feature = "agents")]
    let producers = agents::add(producers, bash, settings)?;
    #[cfg(feature = "mcp-client")]
    let producers = servers::add(producers, settings)?;
    Ok(producers)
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
