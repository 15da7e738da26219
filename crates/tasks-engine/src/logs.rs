//! Where a backend keeps output.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use tasks_core::{Chunk, Result, TaskId};

/// Names one task's log.
#[derive(Clone, Debug)]
pub struct Log {
    /// The task.
    pub id: TaskId,
    /// The most bytes that it keeps.
    pub cap: u64,
}

/// Consecutive pieces of output.
pub type Batch = Arc<[Vec<u8>]>;

/// Storage for output. A log that does not exist reads as empty.
#[async_trait]
pub trait Logs: Send + Sync + 'static {
    /// Creates a log, or goes on with the one that a resumed task has.
    async fn open(&self, log: Log) -> Result<Box<dyn LogWriter>>;

    /// Up to `max` bytes from the first kept byte at or after `cursor`, stopping at a gap.
    async fn read(&self, log: Log, cursor: u64, max: usize) -> Result<Chunk>;

    /// How many bytes each of these logs has been given.
    async fn lengths(&self, logs: Vec<Log>) -> Result<Vec<u64>>;

    /// Deletes logs.
    async fn remove(&self, ids: Vec<TaskId>) -> Result<()>;

    /// The file that holds a log, if one does.
    fn path(&self, id: &TaskId) -> Option<PathBuf>;
}

/// Appends to one log, and keeps it under its cap.
#[async_trait]
pub trait LogWriter: Send + 'static {
    /// The cursor after the last byte that readers can see.
    fn end(&self) -> u64;

    /// Returns once readers can see the batch. After an error it is not called again.
    async fn append(&mut self, batch: Batch) -> Result<()>;
}
