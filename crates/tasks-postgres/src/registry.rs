//! The registry and its settings.

use std::{ffi::OsString, fmt, sync::Arc, time::Duration};

use tasks_core::backend::offload;
use tasks_core::{Alert, Error, Limits, Producers, Result};
use tokio::sync::watch;

use crate::{
    connect::{Address, Environment},
    lease::Lease,
    session::{Connector, Session},
};

/// A registry in a PostgreSQL database, which any number of processes may have open.
///
/// The tasks that it starts wait for a [`Worker`](crate::Worker) of its pool, and outlive it.
/// Adopted work stays in this process. While the database is away, calls wait for it, and once
/// that has lasted longer than the [`lease`](Builder::lease) they fail at once until it is back.
pub struct PostgresRegistry {
    pub(crate) current: watch::Receiver<Session>,
    pub(crate) pool: String,
}

tasks_engine::backend!(PostgresRegistry, |registry| registry.current.borrow().engine.clone());

impl PostgresRegistry {
    /// Opens the registry at `url` with the default settings. It keeps its tables in the schema
    /// `tasks`, and creates or updates them if need be.
    ///
    /// The URL has the form `postgres://USER:PASSWORD@HOST:PORT/DATABASE`. Add
    /// `?sslmode=verify-full` to check the server's certificate, and `&sslrootcert=FILE` to name
    /// your own authority in place of the system's.
    ///
    /// It connects as libpq does. What the URL leaves out comes from a service file, then from this
    /// process's `PG*` variables, then from libpq's defaults, such as `~/.pgpass` and the files in
    /// `~/.postgresql`. So `postgres://` alone is a URL.
    ///
    /// **Tasks inherit `PGPASSWORD` unless their producers remove it.** See
    /// [`secret_variables`](crate::secret_variables).
    ///
    /// # Errors
    /// If the URL or a variable is wrong or asks for what cannot be done, such as GSSAPI or a
    /// revocation list; if the database cannot be reached; or if its tables are from a newer
    /// release. No error quotes the password.
    pub async fn open(url: impl Into<String>, producers: Producers) -> Result<Self> {
        Self::builder(url, producers).open().await
    }

    /// A registry with settings.
    pub fn builder(url: impl Into<String>, producers: Producers) -> Builder {
        Builder {
            url: url.into(),
            environment: Environment::of_process(),
            producers,
            limits: Limits::default(),
            pool: "default".to_owned(),
            name: format!("{}:{}", tasks_os::machine::name(), std::process::id()),
            lease: Lease(Builder::DEFAULT_LEASE),
            connections: Builder::DEFAULT_CONNECTIONS,
            in_process: false,
            alert: None,
        }
    }
}

impl fmt::Debug for PostgresRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.current.borrow().database.address.to_string();
        f.debug_tuple("PostgresRegistry").field(&address).field(&self.pool).finish()
    }
}

/// The settings of a [`PostgresRegistry`].
#[must_use]
pub struct Builder {
    url: String,
    environment: Environment,
    pub(crate) producers: Producers,
    pub(crate) limits: Limits,
    pub(crate) pool: String,
    pub(crate) name: String,
    pub(crate) lease: Lease,
    pub(crate) connections: usize,
    pub(crate) in_process: bool,
    pub(crate) alert: Option<Alert>,
}

impl Builder {
    const DEFAULT_LEASE: Duration = Duration::from_secs(20);
    const DEFAULT_CONNECTIONS: usize = 8;

    /// Replaces the default limits. Each process applies its own, also when it collects old tasks.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// The pool to which it hands tasks, and from which its workers take them: `default`.
    pub fn pool(mut self, pool: impl Into<String>) -> Self {
        self.pool = pool.into();
        self
    }

    /// What snapshots call this process when it runs a task: its host name and process id.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// How long this process can be out of touch with the database and lose nothing: 20 s.
    ///
    /// A quarter of that later it kills its tasks, and after another quarter the other processes
    /// mark them `lost`. It must be between 1 s and 1 day.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = Lease(lease);
        self
    }

    /// The most connections for queries: 8. One more holds the lease and listens.
    pub fn connections(mut self, connections: usize) -> Self {
        self.connections = connections;
        self
    }

    /// Runs the tasks that it starts in this process, and so needs no worker. They cannot detach.
    pub fn in_process(mut self) -> Self {
        self.in_process = true;
        self
    }

    /// Sets what is called when a task asks for input, fails or is lost. See [`Alert`].
    pub fn alert(mut self, alert: Alert) -> Self {
        self.alert = Some(alert);
        self
    }

    /// For tests: takes `HOME` and the `PG*` variables from `look_up`, and none from this process.
    #[doc(hidden)]
    pub fn variables(
        mut self,
        look_up: impl Fn(&str) -> Option<OsString> + Send + Sync + 'static,
    ) -> Self {
        self.environment = Environment::of(look_up);
        self
    }

    /// Opens the registry. See [`PostgresRegistry::open`].
    pub async fn open(self) -> Result<PostgresRegistry> {
        self.check()?;
        let (url, environment, pool) =
            (self.url.clone(), self.environment.clone(), self.pool.clone());
        let address = Arc::new(offload(move || Address::resolve(&url, &environment)).await??);
        let current = Connector { settings: self, address }.start().await?;
        Ok(PostgresRegistry { current, pool })
    }

    fn check(&self) -> Result<()> {
        let is_name = |it: &str| (1..=100).contains(&it.len()) && !it.contains(char::is_control);
        let fault = if !is_name(&self.pool) || !is_name(&self.name) {
            "the name of a pool or a worker is 1 to 100 bytes, with no control characters"
        } else if !(1..=24 * 60 * 60).contains(&self.lease.0.as_secs()) {
            "the lease must be between 1 s and 1 day"
        } else if !(1..=1000).contains(&self.connections) {
            "the number of connections must be between 1 and 1000"
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("pool", &self.pool).finish_non_exhaustive()
    }
}
