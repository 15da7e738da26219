//! The settings of the binary: flags first, then `TASKS_*` variables, then `config.toml`.

mod file;
mod flags;
mod keys;
mod programs;
mod slot;
mod units;

use std::{collections::BTreeMap, env, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use tasks_core::{Limits, Owner};
use tasks_mcp_server::TaskHandles;
use tracing::level_filters::LevelFilter;

pub(crate) use flags::Flags;
pub(crate) use keys::KEYS;
#[cfg(feature = "mcp-client")]
pub(crate) use programs::Transport;
pub(crate) use programs::{Agent, Server};
pub(crate) use units::duration;

const HTTP_TOKEN: &str = "TASKS_HTTP_TOKEN";

/// Everything that can be set, as [`KEYS`] describes it. It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) home: PathBuf,
    /// The settings file, which need not exist.
    pub(crate) config_path: PathBuf,
    /// The only owner that this process may see, because it runs inside one of that owner's tasks.
    pub(crate) confined_to: Option<Owner>,
    /// What this process was given, for a worker that it starts.
    pub(crate) flags: Flags,
    pub(crate) log: LevelFilter,
    pub(crate) limits: Limits,
    pub(crate) tools: tool_tasks::Settings,
    pub(crate) max_mcp_wait: Option<Duration>,
    pub(crate) max_result_bytes: Option<usize>,
    pub(crate) task_handles: TaskHandles,
    pub(crate) follow_host_sandbox: bool,
    pub(crate) max_message_bytes: usize,
    pub(crate) max_command_bytes: usize,
    pub(crate) shell: Vec<String>,
    pub(crate) sandbox: Vec<String>,
    /// The variables that tasks do not get, those with this program's own secrets included.
    pub(crate) remove_env: Vec<String>,
    pub(crate) agents: BTreeMap<String, Agent>,
    pub(crate) servers: BTreeMap<String, Server>,
    /// Each principal's bearer token.
    pub(crate) http_tokens: BTreeMap<String, String>,
    pub(crate) http_allowed_hosts: Vec<String>,
    pub(crate) http_allowed_origins: Vec<String>,
    pub(crate) database_url: Option<String>,
    pub(crate) pool: String,
    pub(crate) database_lease: Duration,
    pub(crate) database_connections: usize,
}

impl Default for Settings {
    /// `XDG_*` is ignored on purpose. Some hosts keep it from their MCP servers, which would then
    /// use another store than the person who looks for their tasks.
    fn default() -> Self {
        Self {
            home: "~/.local/state/tasks".into(),
            config_path: "~/.config/tasks/config.toml".into(),
            confined_to: None,
            flags: Flags::default(),
            log: LevelFilter::WARN,
            limits: Limits::default(),
            tools: tool_tasks::Settings::default(),
            max_mcp_wait: None,
            max_result_bytes: None,
            task_handles: TaskHandles::Auto,
            follow_host_sandbox: false,
            max_message_bytes: 8 << 20,
            max_command_bytes: 120 << 10,
            shell: vec!["bash".into(), "-c".into()],
            sandbox: Vec::new(),
            remove_env: Vec::new(),
            agents: BTreeMap::new(),
            servers: BTreeMap::new(),
            http_tokens: BTreeMap::new(),
            http_allowed_hosts: Vec::new(),
            http_allowed_origins: Vec::new(),
            database_url: None,
            pool: "default".into(),
            database_lease: Duration::from_secs(20),
            database_connections: 8,
        }
    }
}

impl Settings {
    /// Reads all three sources, each overriding the one before.
    pub(crate) fn load(flags: Flags) -> Result<Self> {
        let mut settings = Self::default();
        let named = flags.config.clone().or(variable("TASKS_CONFIG")?.map(PathBuf::from));
        settings.config_path = absolute(named.clone().unwrap_or(settings.config_path))?;
        file::read(&mut settings, named.is_some())?;
        for key in KEYS {
            if let Some(text) = variable(&key.variable())? {
                key.set(&mut settings, &text).with_context(|| key.variable())?;
            }
        }
        for (key, text) in &flags.values {
            key.set(&mut settings, text).with_context(|| format!("--{}", key.flag()))?;
        }
        ensure!(!settings.shell.is_empty(), "the setting shell is empty; name one, such as bash");
        settings.flags = flags;
        settings.home = absolute(settings.home)?;
        settings.confined_to = variable("TASKS_OWNER")?.map(Owner::new);
        settings.http_tokens.extend(variable(HTTP_TOKEN)?.map(|token| ("default".into(), token)));
        let tokens = settings.servers.values().filter_map(|server| server.token_env.clone());
        settings.remove_env.extend([HTTP_TOKEN, "TASKS_DATABASE_URL"].map(String::from));
        settings.remove_env.extend(tokens);
        Ok(settings)
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Result<Option<String>> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(|it| it.into_string().map_err(|_| anyhow!("{name} is not valid UTF-8"))).transpose()
}

/// Also expands `~`, since no shell has done so for a path in a file or in a host's settings.
fn absolute(path: PathBuf) -> Result<PathBuf> {
    let path = match path.strip_prefix("~") {
        Ok(rest) => env::home_dir().unwrap_or_else(|| "/".into()).join(rest),
        Err(_) => path,
    };
    std::path::absolute(&path).with_context(|| format!("cannot resolve the path {path:?}"))
}
