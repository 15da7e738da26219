//! The settings of the binary: flags first, then `TASKS_*` variables, then `config.toml`.

mod file;
mod flags;
mod keys;
mod programs;
mod queues;
mod slot;
mod sources;
mod tokens;
mod units;

use std::{collections::BTreeMap, env, path::PathBuf, time::Duration};

use anyhow::{Context, Error, Result, anyhow};
use tasks_core::{Limits, Owner};
use tasks_mcp_server::TaskHandles;
use tasks_os::shell::Dialect;
use tracing::level_filters::LevelFilter;

pub(crate) use flags::Flags;
pub(crate) use keys::KEYS;
#[cfg(feature = "mcp-client")]
pub(crate) use programs::Transport;
pub(crate) use programs::{Agent, Server};
pub(crate) use sources::Sources;
pub(crate) use units::{MAX_DURATION, duration};

const HTTP_TOKEN: &str = "TASKS_HTTP_TOKEN";

/// Everything that can be set, as [`KEYS`] describes it. It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) home: PathBuf,
    /// The settings file, which need not exist.
    pub(crate) config_path: PathBuf,
    /// The only owner that this process may see, because it runs inside one of that owner's tasks.
    pub(crate) confined_to: Option<Owner>,
    /// What these settings were made from, to be handed to a detached worker.
    pub(crate) sources: Sources,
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
    /// The variables that tasks do not get. It includes those that hold this program's secrets.
    pub(crate) remove_env: Vec<String>,
    /// Shell text, or a program and its arguments.
    pub(crate) notify_command: Vec<String>,
    pub(crate) agents: BTreeMap<String, Agent>,
    pub(crate) servers: BTreeMap<String, Server>,
    /// Each principal's bearer token.
    pub(crate) http_tokens: BTreeMap<String, String>,
    pub(crate) http_allowed_hosts: Vec<String>,
    pub(crate) http_allowed_origins: Vec<String>,
    pub(crate) http_close_after: Option<Duration>,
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
            sources: Sources::default(),
            log: LevelFilter::WARN,
            limits: Limits::default(),
            tools: tool_tasks::Settings::default(),
            max_mcp_wait: None,
            max_result_bytes: None,
            task_handles: TaskHandles::Auto,
            follow_host_sandbox: false,
            max_message_bytes: 8 << 20,
            max_command_bytes: 120 << 10,
            shell: tasks_os::shell::default_shell(),
            sandbox: Vec::new(),
            remove_env: Vec::new(),
            notify_command: Vec::new(),
            agents: BTreeMap::new(),
            servers: BTreeMap::new(),
            http_tokens: BTreeMap::new(),
            http_allowed_hosts: Vec::new(),
            http_allowed_origins: Vec::new(),
            http_close_after: None,
            database_url: None,
            pool: "default".into(),
            database_lease: Duration::from_secs(20),
            database_connections: 8,
        }
    }
}

impl Settings {
    /// The language of the shell that runs commands.
    pub(crate) fn dialect(&self) -> Dialect {
        self.shell.first().map_or(Dialect::Posix, Dialect::of)
    }

    /// Whether the settings name a store that has ever been used.
    pub(crate) fn has_store(&self) -> bool {
        self.home.exists() || self.database_url.is_some()
    }

    /// Reads the file, the variables and the flags. A setting that is wrong is left out, and has an
    /// error in the list.
    pub(crate) fn load(flags: Flags) -> (Self, Vec<Error>) {
        let named = env::var_os("TASKS_CONFIG").filter(|it| !it.is_empty()).map(PathBuf::from);
        let named = flags.config.or(named);
        let required = named.is_some();
        let mut path = named.unwrap_or_else(|| Self::default().config_path);
        let (config_text, unreadable) =
            match resolve(&mut path).and_then(|()| file::read(&path, required)) {
                Ok(text) => (text, None),
                Err(error) => (String::new(), Some(error)),
            };
        let sources = Sources {
            config_path: path.into(),
            config_text,
            flags: flags.values,
            resolved_home: None,
        };
        let (settings, errors) = Self::from_sources(sources);
        (settings, unreadable.into_iter().chain(errors).collect())
    }

    /// As [`load`](Self::load), from a file that has been read already.
    pub(crate) fn from_sources(mut sources: Sources) -> (Self, Vec<Error>) {
        let mut settings = Self { config_path: (&sources.config_path).into(), ..Self::default() };
        let mut errors = file::apply(&sources.config_text, &mut settings);
        let mut note = |result: Result<()>| errors.extend(result.err());
        for key in KEYS {
            note(with_variable(&key.variable(), |text| key.set(&mut settings, &text)));
            if let Some((_, text)) = sources.flags.iter().find(|(name, _)| name == key.name) {
                note(key.set(&mut settings, text).with_context(|| format!("--{}", key.flag())));
            }
        }
        note(with_variable("TASKS_OWNER", |name| {
            settings.confined_to = Some(Owner::new(name));
            Ok(())
        }));
        note(with_variable(HTTP_TOKEN, |token| {
            settings.http_tokens.insert("default".into(), token);
            Ok(())
        }));
        if settings.shell.is_empty() {
            note(Err(anyhow!("the setting shell is empty; name one, such as bash")));
        }
        settings.home = sources.resolved_home.map_or(settings.home, PathBuf::from);
        note(resolve(&mut settings.home));
        sources.resolved_home = Some(settings.home.clone().into());
        settings.sources = sources;

        let tokens = settings.servers.values().filter_map(|server| server.token_env.clone());
        settings.remove_env.extend([HTTP_TOKEN, "TASKS_DATABASE_URL"].map(String::from));
        settings.remove_env.extend(tokens);
        #[cfg(feature = "postgres")]
        if let Some(url) = &settings.database_url {
            let secrets = tasks_runtime::tasks_postgres::secret_variables(url);
            settings.remove_env.extend(secrets.into_iter().map(String::from));
        }
        (settings, errors)
    }
}

/// Calls `apply` with the variable's value, unless it is unset or empty.
fn with_variable(name: &str, apply: impl FnOnce(String) -> Result<()>) -> Result<()> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(()) };
    let text = value.into_string().map_err(|_| anyhow!("{name} is not valid UTF-8"))?;
    apply(text).with_context(|| name.to_owned())
}

/// Makes a path absolute. It expands `~`, since no shell has done so for a path that comes from a
/// file or from a host's settings.
fn resolve(path: &mut PathBuf) -> Result<()> {
    if let Ok(rest) = path.strip_prefix("~") {
        *path = env::home_dir().unwrap_or_else(|| "/".into()).join(rest);
    }
    *path =
        std::path::absolute(&path).with_context(|| format!("cannot resolve the path {path:?}"))?;
    Ok(())
}
