//! Putting the registry together.

use std::{
    fmt,
    sync::{Arc, Once},
};

use tasks_core::{Alert, Error, Kind, Limits, Producers, Result, TaskId};
use tasks_engine::{Engine, FileLogs, IdSource, Parts, Signals};
use tasks_os::files::ProcessFolder;

use crate::store::MemoryStore;

/// A registry that lives and ends with this process.
///
/// Dropping it tells its tasks to stop, and its logs are deleted once they have.
/// [`shutdown`](tasks_core::Registry::shutdown) also waits for them.
#[derive(Debug)]
pub struct LocalRegistry {
    engine: Engine,
}

tasks_engine::backend!(LocalRegistry);

impl LocalRegistry {
    /// A registry with the default limits.
    ///
    /// # Errors
    /// If no folder for logs can be made in the system's temporary folder.
    pub fn new(producers: Producers) -> Result<Self> {
        Self::builder(producers).build()
    }

    /// A registry with settings.
    pub fn builder(producers: Producers) -> Builder {
        Builder { producers, limits: Limits::default(), ids: None, alert: None }
    }
}

/// The settings of a [`LocalRegistry`].
#[must_use]
pub struct Builder {
    producers: Producers,
    limits: Limits,
    ids: Option<IdSource>,
    alert: Option<Alert>,
}

impl Builder {
    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Replaces the random ids, so that a test can pin them. An id that is taken is drawn again.
    pub fn ids(mut self, source: impl Fn(&Kind) -> TaskId + Send + Sync + 'static) -> Self {
        self.ids = Some(Arc::new(source));
        self
    }

    /// Sets what is called when a task asks for input, fails or is lost. See [`Alert`].
    pub fn alert(mut self, alert: Alert) -> Self {
        self.alert = Some(alert);
        self
    }

    /// Makes the registry. See [`LocalRegistry::new`].
    pub fn build(self) -> Result<LocalRegistry> {
        let (folder, signals) = (log_folder()?, Signals::default());
        let logs = FileLogs::new(folder.path().to_owned());
        let store = MemoryStore::new(signals.clone(), folder);
        let mut parts = Parts::new(Arc::new(store), Arc::new(logs), signals, self.producers);
        parts.limits = self.limits;
        parts.ids = self.ids.unwrap_or(parts.ids);
        Ok(LocalRegistry { engine: Engine::new(parts).with_alert(self.alert) })
    }
}

pub(crate) fn log_folder() -> Result<ProcessFolder> {
    const PREFIX: &str = "tasks-logs-";
    static CLEAN_UP: Once = Once::new();
    let parent = std::env::temp_dir();
    CLEAN_UP.call_once(|| ProcessFolder::remove_abandoned(&parent, PREFIX));
    ProcessFolder::create(&parent, PREFIX).map_err(|error| {
        Error::unavailable(format!(
            "cannot make a folder for logs in {}: {error}; set TMPDIR to a writable folder",
            parent.display()
        ))
    })
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("producers", &self.producers).finish_non_exhaustive()
    }
}
