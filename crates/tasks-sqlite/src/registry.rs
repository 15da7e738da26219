//! Putting the registry together.

use std::{
    ffi::OsString,
    fmt,
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
};

use tasks_core::{Alert, Limits, Producers, Result, backend::offload};
use tasks_engine::{Engine, FileLogs, Parts, Signals};
use tasks_os::files::create_private_folder;

use crate::{
    database::Database,
    detach::{self, Worker, WorkerInput},
    listeners::Listeners,
    open::{open, unwritable},
    peers::SqlitePeers,
    presence::Presence,
    socket,
    store::SqliteStore,
};

/// A registry in a folder, which any number of this user's processes may have open.
///
/// A task runs in the process that started it, and the others reach it there. Dropping the
/// registry tells this process's tasks to stop.
pub struct SqliteRegistry {
    engine: Engine,
    peers: Arc<SqlitePeers>,
}

tasks_engine::backend!(SqliteRegistry);

impl SqliteRegistry {
    /// Opens the registry in `folder` with the default settings, creating it if need be.
    ///
    /// # Errors
    /// If the folder cannot be written, or its database is damaged or from a newer release. Such a
    /// database is left as it is.
    pub async fn open(folder: impl Into<PathBuf>, producers: Producers) -> Result<Self> {
        Self::builder(folder, producers).open().await
    }

    /// A registry with settings.
    pub fn builder(folder: impl Into<PathBuf>, producers: Producers) -> Builder {
        let (folder, limits) = (folder.into(), Limits::default());
        Builder {
            folder,
            producers,
            limits,
            worker: None,
            worker_input: WorkerInput::default(),
            passive: false,
            tidies: true,
            alert: None,
        }
    }

    /// Runs one detached task to its end. This is the whole job of the program named in
    /// [`Builder::detach_with`], which opens the registry as the host does, but
    /// [`passive`](Builder::passive). It takes over the standard streams and SIGTERM.
    pub async fn serve_detached(&self) -> Result<()> {
        self.peers.is_worker.store(true, Ordering::SeqCst);
        detach::serve(&self.engine).await
    }
}

impl fmt::Debug for SqliteRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteRegistry").field(&self.peers.presence.name()).finish()
    }
}

/// The settings of a [`SqliteRegistry`].
#[derive(derive_more::Debug)]
#[must_use]
pub struct Builder {
    folder: PathBuf,
    producers: Producers,
    limits: Limits,
    worker: Option<Worker>,
    worker_input: WorkerInput,
    passive: bool,
    tidies: bool,
    #[debug(skip)]
    alert: Option<Alert>,
}

impl Builder {
    /// Replaces the default limits. Each process applies its own, also when it collects old tasks.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Allows detached tasks. For each, this program is run with the host's folder and
    /// environment, and must call [`SqliteRegistry::serve_detached`].
    pub fn detach_with(
        mut self,
        program: impl Into<OsString>,
        args: impl IntoIterator<Item: Into<OsString>>,
    ) -> Self {
        let (program, args) = (program.into(), args.into_iter().map(Into::into).collect());
        self.worker = Some(Worker { program, args, input: WorkerInput::default() });
        self
    }

    /// Bytes that each worker's stdin begins with. The program must read exactly these from
    /// [`std::io::stdin`] before it calls [`SqliteRegistry::serve_detached`]. This hands it settings
    /// that, unlike arguments, no other process sees.
    pub fn worker_input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.worker_input = WorkerInput(input.into());
        self
    }

    /// For a short-lived process, which must not resume the timers of the owners that it serves.
    pub fn passive(mut self) -> Self {
        self.passive = true;
        self
    }

    /// For a detached task's worker. Its host has just checked and tidied the store, and doing that
    /// again would cost each start more with every process that is there.
    #[doc(hidden)]
    pub fn as_worker(self) -> Self {
        Self { passive: true, tidies: false, ..self }
    }

    /// Sets what is called when a task asks for input, fails or is lost. See [`Alert`].
    pub fn alert(mut self, alert: Alert) -> Self {
        self.alert = Some(alert);
        self
    }

    /// Opens the registry. See [`SqliteRegistry::open`].
    pub async fn open(self) -> Result<SqliteRegistry> {
        let Self { folder, producers, limits, worker, worker_input, passive, tidies, alert } = self;
        let worker = worker.map(|worker| Worker { input: worker_input, ..worker });
        let folder = std::path::absolute(&folder).map_err(|error| unwritable(&folder, &error))?;
        let path = folder.clone();
        let enter = move || {
            create_private_folder(&path).map_err(|error| unwritable(&path, &error))?;
            let file = path.join("tasks.db");
            let first = open(&file, tidies)?;
            let presence =
                Presence::enter(path.join("run")).map_err(|error| unwritable(&path, &error))?;
            let presence = Arc::new(presence);
            Result::<_>::Ok((Database::new(file, first, Arc::clone(&presence)), presence))
        };
        let (database, presence) = offload(enter).await??;
        let listener = presence.listener.subscribe();

        let signals = Signals::default();
        let store = SqliteStore {
            database: Arc::clone(&database),
            presence: Arc::clone(&presence),
            signals: signals.clone(),
        };
        let logs = FileLogs::new(folder.join("logs"));
        let mut parts = Parts::new(Arc::new(store), Arc::new(logs), signals.clone(), producers);
        (parts.limits, parts.resumes, parts.detach) = (limits, !passive, worker.is_some());
        let peers = Arc::new(SqlitePeers {
            listeners: Listeners::new(
                Arc::clone(&database),
                presence.name().into(),
                signals.clone(),
            ),
            database,
            presence,
            worker,
            is_worker: false.into(),
            server: Default::default(),
        });
        parts.peers = Some(peers.clone());

        let engine = Engine::new(parts).with_alert(alert);
        let server = tokio::spawn(socket::serve(listener, engine.downgrade(), signals));
        let _ = peers.server.set(server.abort_handle());
        // On a full disk the store must still open, to be read and to be collected.
        if tidies && let Err(error) = engine.tidy().await {
            tracing::warn!(%error, "could not tidy the store");
        }
        Ok(SqliteRegistry { engine, peers })
    }
}
