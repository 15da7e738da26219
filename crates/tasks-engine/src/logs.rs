//! Where a backend keeps output.

use std::{path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use tasks_core::{Chunk, Result, Seek, TaskId};

/// Names one task's log.
#[derive(Clone, Debug)]
pub struct Log {
    /// The task.
    pub id: TaskId,
    /// The most bytes that it keeps.
    pub cap: u64,
}

impl Log {
    /// How much of its start a log keeps past its cap.
    pub fn head(&self) -> u64 {
        self.cap / 8
    }
}

/// Consecutive pieces of output.
pub type Batch = Arc<[Vec<u8>]>;

pub(crate) fn batch_size(batch: &Batch) -> usize {
    batch.iter().map(Vec::len).sum()
}

/// Storage for output. A log that does not exist reads as empty.
#[async_trait]
pub trait Logs: Send + Sync + 'static {
    /// Creates a log, or goes on with the one that a resumed task has.
    async fn open(&self, log: Log) -> Result<Box<dyn LogWriter>>;

    /// Up to `max` bytes from the first kept byte at or after `cursor`, stopping at a gap.
    async fn read(&self, log: Log, cursor: u64, max: usize) -> Result<Chunk>;

    /// Where a read from `cursor` on may begin for this seek. Only a log that is much quicker to
    /// search in place than to read need give anything but `cursor`.
    async fn seek(&self, _log: Log, cursor: u64, _seek: Seek) -> Result<u64> {
        Ok(cursor)
    }

    /// How many bytes each of these logs has been given.
    async fn lengths(&self, logs: Vec<Log>) -> Result<Vec<u64>>;

    /// Deletes logs.
    async fn remove(&self, ids: Vec<TaskId>) -> Result<()>;

    /// The logs that have not been written to for this long, each with its size. A backend that
    /// removes a log in one transaction with its record need not list any.
    async fn older_than(&self, _age: Duration) -> Result<Vec<(TaskId, u64)>> {
        Ok(Vec::new())
    }

    /// The file that holds a log, if one does.
    fn path(&self, id: &TaskId) -> Option<PathBuf>;
}

/// Appends to one log, and keeps it under its cap.
#[async_trait]
pub trait LogWriter: Send + 'static {
    /// The cursor after the last byte that readers can see.
    fn end(&self) -> u64;

    /// Makes the next byte get this cursor, though the log has lost some of those before it.
    fn skip_to(&mut self, _cursor: u64) {}

    /// Says that the task has ended, so that its last output may take some of the room that is
    /// otherwise left to records.
    fn use_reserve(&mut self) {}

    /// Returns once readers can see the batch. After an error, it is called again with the bytes
    /// from [`end`](Self::end) on.
    async fn append(&mut self, batch: Batch) -> Result<()>;
}
