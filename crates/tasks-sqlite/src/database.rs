//! Using the database off the runtime, and moving to a new file if the old one is deleted.

use std::{
    path::PathBuf,
    sync::{Arc, PoisonError},
};

use rusqlite::Connection;
use tasks_core::{Result, backend::offload};
use tasks_os::files::FileId;
use tokio::{sync::Mutex, time::timeout};

use crate::{
    open::{Opened, QUEUE_TIMEOUT, current_file, explain, locked, may_lack_room, open},
    presence::Presence,
    store::restore,
    transaction::Transaction,
};

/// A connection, unless it has yet to be opened.
type Slot = Arc<Mutex<Option<Opened>>>;

/// Two connections, so that reads go on while a write waits for another process.
pub(crate) struct Database {
    path: PathBuf,
    presence: Arc<Presence>,
    reader: Slot,
    writer: Slot,
    /// The latest file that this process's tasks have been carried over to.
    restored: std::sync::Mutex<FileId>,
}

impl Database {
    pub(crate) fn new(path: PathBuf, first: Opened, presence: Arc<Presence>) -> Arc<Self> {
        let restored = first.file.into();
        let writer = Arc::new(Mutex::new(Some(first).filter(|it| !it.is_exclusive)));
        Arc::new(Self { path, presence, reader: Slot::default(), writer, restored })
    }

    /// Runs queries that see one moment.
    pub(crate) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(&self.reader, |connection| work(&*Transaction::read(connection)?)).await
    }

    /// Runs `work` with the write lock held, to its end. It commits by itself.
    pub(crate) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Transaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let write = |connection: &mut Connection| {
            let result = Transaction::write(connection).and_then(work);
            if result.as_ref().is_err_and(may_lack_room) {
                // After a checkpoint the next write reuses the WAL, and does not have to grow it.
                let _ = connection.execute_batch("PRAGMA wal_checkpoint");
            }
            result
        };
        self.run(&self.writer, write).await
    }

    async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        slot: &Slot,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        // Callers queue here, in order, and not each on a thread of its own.
        let turn = timeout(QUEUE_TIMEOUT, Arc::clone(slot).lock_owned()).await;
        let (this, mut slot) = (Arc::clone(self), turn.map_err(|_| locked(&self.path))?);
        let run = move || {
            let result = work(&mut this.connect(&mut slot)?.connection);
            slot.take_if(|opened| opened.is_exclusive);
            result.map_err(|error| explain(&this.path, &error))
        };
        offload(run).await?
    }

    /// The slot's connection, to the file that has the database's path now.
    fn connect<'a>(&self, slot: &'a mut Option<Opened>) -> Result<&'a mut Opened> {
        let current = current_file(&self.path);
        if let Some(opened) =
            slot.take_if(|opened| current.map_or(true, |file| file == Some(opened.file)))
        {
            return Ok(slot.insert(opened));
        }
        // The lock comes first, so that no process finds this one's tasks and takes it for dead.
        self.presence.renew();
        let mut new = open(&self.path, false)?;
        if let Some(old) = slot {
            let mut restored = self.restored.lock().unwrap_or_else(PoisonError::into_inner);
            if std::mem::replace(&mut *restored, new.file) != new.file {
                tracing::warn!("{} was deleted or replaced", self.path.display());
                if let Err(error) = restore(&old.connection, &mut new.connection, &self.presence) {
                    tracing::warn!(%error, "could not carry its tasks over");
                }
            }
        }
        Ok(slot.insert(new))
    }
}
