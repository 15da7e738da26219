//! Choosing the producers and the store.

use std::{fmt, mem, sync::Arc};

use tasks_bash::BashProducer;
use tasks_core::{Alert, Error, Limits, Producer, Producers, Result};
use tasks_local::LocalRegistry;
#[cfg(feature = "mcp-client")]
use tasks_mcp_client::{McpResourceProducer, McpToolProducer, Servers};
#[cfg(feature = "subagents")]
use tasks_subagent::SubagentProducer;
use tasks_timer::TimerProducer;
use tool_tasks::{Approval, Settings};

use crate::Runtime;

/// Adds a kind of work, once all the settings that it may need are known.
type AddProducer = Box<dyn FnOnce(Producers, &Builder) -> Result<Producers> + Send>;

#[derive(Default)]
pub(crate) enum Store {
    #[default]
    Memory,
    #[cfg(feature = "sqlite")]
    Sqlite(std::path::PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(String, crate::postgres::Configure),
}

/// The settings of a [`Runtime`], in any order. [`Runtime::builder`] makes it.
#[must_use]
pub struct Builder {
    pub(crate) approval: Arc<dyn Approval>,
    pub(crate) settings: Settings,
    pub(crate) limits: Limits,
    pub(crate) bash: BashProducer,
    pub(crate) alert: Option<Alert>,
    pub(crate) store: Store,
    #[cfg(feature = "sqlite")]
    pub(crate) sqlite: crate::sqlite::Options,
    others: Vec<AddProducer>,
}

impl Builder {
    pub(crate) fn new(approval: Arc<dyn Approval>) -> Self {
        Self {
            approval,
            settings: Settings::default(),
            limits: Limits::default(),
            bash: BashProducer::new(),
            alert: None,
            store: Store::Memory,
            #[cfg(feature = "sqlite")]
            sqlite: crate::sqlite::Options::default(),
            others: Vec::new(),
        }
    }

    /// Tells the model that it will be woken. The host must then await
    /// [`Inbox::wake`](tool_tasks::Inbox::wake) or [`settle`](tool_tasks::Inbox::settle).
    pub fn wakes(mut self) -> Self {
        self.settings.wakes = true;
        self
    }

    /// Replaces the tools' settings. It does not undo [`wakes`](Self::wakes).
    pub fn tool_settings(self, mut settings: Settings) -> Self {
        settings.wakes |= self.settings.wakes;
        Self { settings, ..self }
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Replaces the producer of commands, to set their shell, sandbox or environment.
    pub fn bash(self, bash: BashProducer) -> Self {
        Self { bash, ..self }
    }

    /// Sets what is called when a task asks for input, fails or is lost.
    pub fn alert(self, alert: Alert) -> Self {
        Self { alert: Some(alert), ..self }
    }

    /// Adds a kind of work of the host's own.
    pub fn producer(self, producer: impl Producer) -> Self {
        self.add(|producers, _| producers.with(producer))
    }

    /// Adds subagents. `configure` names them, on a producer that has this runtime's approval
    /// policy and tool settings.
    #[cfg(feature = "subagents")]
    pub fn subagents(
        self,
        configure: impl FnOnce(SubagentProducer) -> SubagentProducer + Send + 'static,
    ) -> Self {
        self.add(|producers, builder| {
            let subagents = SubagentProducer::new(Arc::clone(&builder.approval));
            producers.with(configure(subagents.tool_settings(builder.settings.clone())))
        })
    }

    /// Adds the tools and resources of other MCP servers.
    #[cfg(feature = "mcp-client")]
    pub fn servers(self, servers: Servers) -> Self {
        self.producer(McpToolProducer::new(servers.clone()))
            .producer(McpResourceProducer::new(servers))
    }

    /// Is the whole of a host's `main`: it calls [`init`](crate::init), starts tokio, opens the
    /// runtime, runs `host`, and then stops its tasks.
    ///
    /// What `main` does before this also runs in the helper processes that copy this program, so
    /// it must only make the builder. A host that reads its arguments calls `init` before that.
    pub fn run<T, E: From<Error>>(
        self,
        host: impl AsyncFnOnce(Runtime) -> Result<T, E>,
    ) -> Result<T, E> {
        crate::init();
        let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let tokio = tokio.map_err(|error| Error::unavailable(format!("cannot start: {error}")))?;
        let result = tokio.block_on(async {
            let runtime = self.open().await?;
            let result = host(runtime.clone()).await;
            let stopped = runtime.shutdown().await;
            result.and_then(|value| Ok(stopped.map(|()| value)?))
        });
        // A read of stdin cannot be interrupted, and must not hold up the exit.
        tokio.shutdown_background();
        result
    }

    /// Opens the runtime, for a host that starts tokio by itself. Its `main` must begin with
    /// [`init`](crate::init), and it calls [`Runtime::shutdown`] before it exits.
    ///
    /// It raises this process's [limit on open files](tasks_bash::raise_open_file_limit).
    ///
    /// # Errors
    /// If the store cannot be opened, or two producers claim one kind or field.
    pub async fn open(mut self) -> Result<Runtime> {
        match mem::take(&mut self.store) {
            Store::Memory => {
                let local = LocalRegistry::builder(self.producers()?).limits(self.limits.clone());
                let local = self.alert.take().into_iter().fold(local, tasks_local::Builder::alert);
                Ok(Runtime::new(local.build()?, self))
            }
            #[cfg(feature = "sqlite")]
            Store::Sqlite(folder) => Ok(Runtime::new(self.open_sqlite(folder).await?, self)),
            #[cfg(feature = "postgres")]
            Store::Postgres(url, configure) => {
                self.bash = self.bash.remote();
                Ok(Runtime::new(self.open_postgres(url, configure).await?, self))
            }
        }
    }

    fn add(
        mut self,
        add: impl FnOnce(Producers, &Self) -> Result<Producers> + Send + 'static,
    ) -> Self {
        self.others.push(Box::new(add));
        self
    }

    /// Every kind of work, with this process made ready to run much of it.
    pub(crate) fn producers(&mut self) -> Result<Producers> {
        if let Err(error) = tasks_bash::raise_open_file_limit() {
            tracing::warn!("cannot raise the limit on open files: {error}");
        }
        let built_in = Producers::new().with(self.bash.clone())?.with(TimerProducer::new())?;
        mem::take(&mut self.others).into_iter().try_fold(built_in, |all, add| add(all, self))
    }
}

impl fmt::Debug for Builder {
    /// Leaves out the store, whose URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("Builder");
        builder.field("settings", &self.settings).field("limits", &self.limits);
        builder.finish_non_exhaustive()
    }
}
