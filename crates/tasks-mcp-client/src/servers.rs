//! The servers that tasks may name, and the open connections to them.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use tasks_core::{Error, Field, Owner, Result};
use tokio::{sync::OnceCell, time::Instant};

use crate::{
    Remote,
    connection::Connection,
    error::{ServerError, excerpt},
};

/// A connection is closed after this long without a task.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);

/// With this many connections, the idle ones are closed at once.
const MAX_IDLE_CONNECTIONS: usize = 64;

/// MCP servers by name. Clones share their connections.
///
/// Each owner gets its own connection to a server, at its first use. So what a server keeps for a
/// session lasts from one task to the next, and no other owner sees it.
#[derive(Clone, Default)]
pub struct Servers {
    remotes: BTreeMap<String, Remote>,
    pool: Arc<Pool>,
}

type Key = (String, Owner);
type Slot = Arc<OnceCell<Arc<Connection>>>;

#[derive(Default)]
struct Pool(Mutex<HashMap<Key, (Slot, Instant)>>);

impl Servers {
    /// No servers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a server, or replaces the one of this name.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, remote: Remote) -> Self {
        self.remotes.insert(name.into(), remote);
        self.pool = Arc::default();
        self
    }

    /// The `server` field, which both kinds share. It lists the names if they are few.
    pub(crate) fn field(&self) -> Field {
        match self.names() {
            names if names.len() <= 100 => Field::text("server", format!("MCP server: {names}")),
            _ => Field::text("server", "MCP server's name; a wrong one lists them"),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Result<&Remote> {
        self.remotes.get(name).ok_or_else(|| {
            let error = match name {
                "" => "server is missing".into(),
                name => format!("unknown server {:?}", excerpt(name, 60)),
            };
            Error::invalid(format!("{error}; use one of: {}", self.names()))
        })
    }

    /// The owner's connection to a server. One that has broken is replaced.
    pub(crate) async fn connect(
        &self,
        name: &str,
        owner: &Owner,
    ) -> Result<Arc<Connection>, ServerError> {
        let remote =
            self.get(name).map_err(|error| ServerError::Other(format!("is not set: {error}")))?;
        let slot = self.slot((name.into(), owner.clone()));
        slot.get_or_try_init(|| async { Connection::open(remote).await.map(Arc::new) })
            .await
            .cloned()
    }

    fn slot(&self, key: Key) -> Slot {
        let mut slots = self.pool.lock();
        if slots.len() >= MAX_IDLE_CONNECTIONS {
            slots.retain(|other, (slot, _)| *other == key || is_in_use(slot));
        }
        if let Some((slot, used)) = slots.get_mut(&key)
            && !slot.get().is_some_and(|connection| connection.is_broken())
        {
            *used = Instant::now();
            return Arc::clone(slot);
        }
        let slot = Slot::default();
        tokio::spawn(close_when_idle(
            Arc::downgrade(&self.pool),
            key.clone(),
            Arc::downgrade(&slot),
        ));
        slots.insert(key, (Arc::clone(&slot), Instant::now()));
        slot
    }

    fn names(&self) -> String {
        self.remotes.keys().map(String::as_str).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Debug for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.remotes.keys()).finish()
    }
}

impl Pool {
    fn lock(&self) -> MutexGuard<'_, HashMap<Key, (Slot, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_in_use(slot: &Slot) -> bool {
    Arc::strong_count(slot) > 1 || slot.get().is_some_and(|open| Arc::strong_count(open) > 1)
}

async fn close_when_idle(pool: Weak<Pool>, key: Key, mine: Weak<OnceCell<Arc<Connection>>>) {
    loop {
        tokio::time::sleep(IDLE_TIMEOUT / 10).await;
        let Some(pool) = pool.upgrade().filter(|_| mine.strong_count() > 0) else { return };
        let mut slots = pool.lock();
        match slots.get_mut(&key) {
            Some((slot, used)) if is_in_use(slot) => *used = Instant::now(),
            Some((_, used)) if used.elapsed() >= IDLE_TIMEOUT => drop(slots.remove(&key)),
            _ => {}
        }
    }
}
