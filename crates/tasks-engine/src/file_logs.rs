//! Logs as plain files in one folder, used off the runtime.

use std::{fs, io, path::PathBuf};

use async_trait::async_trait;
use tasks_core::{Chunk, Error, Result, TaskId};

use crate::{
    Batch, Log, LogWriter, Logs,
    log_file::{LogFile, draft_of},
    offload,
};

/// Logs in one folder, each named `<id>.log`.
#[derive(Clone, Debug)]
pub struct FileLogs {
    folder: PathBuf,
}

impl FileLogs {
    /// Logs in this folder, which is created when it is missing.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    fn file(&self, id: &TaskId) -> PathBuf {
        self.folder.join(format!("{id}.log"))
    }
}

#[async_trait]
impl Logs for FileLogs {
    async fn open(&self, log: Log) -> Result<Box<dyn LogWriter>> {
        let path = self.file(&log.id);
        let file = offload(move || LogFile::create(path, log)).await?.map_err(failure)?;
        Ok(Box::new(Writer { end: file.end(), file: Some(file) }))
    }

    async fn read(&self, log: Log, cursor: u64, max: usize) -> Result<Chunk> {
        let path = self.file(&log.id);
        let read = move || match LogFile::open(path, log)? {
            Some(file) => file.read(cursor, max),
            None => Ok(Chunk::new(cursor, Vec::new(), 0)),
        };
        offload(read).await?.map_err(failure)
    }

    async fn lengths(&self, logs: Vec<Log>) -> Result<Vec<u64>> {
        let this = self.clone();
        let length = move |log: Log| {
            LogFile::open(this.file(&log.id), log).ok().flatten().map_or(0, |file| file.end())
        };
        offload(move || logs.into_iter().map(length).collect()).await
    }

    async fn remove(&self, ids: Vec<TaskId>) -> Result<()> {
        let paths: Vec<_> = ids.iter().map(|id| self.file(id)).collect();
        let remove = |path: PathBuf| match fs::remove_file(path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failure(error)),
            _ => Ok(()),
        };
        let with_drafts = paths.into_iter().flat_map(|path| [draft_of(&path), path]);
        offload(move || { with_drafts }.try_for_each(remove)).await?
    }

    fn path(&self, id: &TaskId) -> Option<PathBuf> {
        Some(self.file(id))
    }
}

struct Writer {
    end: u64,
    /// Away while a blocking thread writes to it.
    file: Option<LogFile>,
}

#[async_trait]
impl LogWriter for Writer {
    fn end(&self) -> u64 {
        self.end
    }

    async fn append(&mut self, batch: Batch) -> Result<()> {
        let mut file = self.file.take().ok_or_else(|| Error::unavailable("the log is closed"))?;
        let (result, file) =
            offload(move || (batch.iter().try_for_each(|bytes| file.append(bytes)), file)).await?;
        self.end = file.end();
        self.file = Some(file);
        result.map_err(failure)
    }
}

fn failure(error: io::Error) -> Error {
    Error::unavailable(match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            format!("the disk is full: {error}")
        }
        _ => format!("the log file failed: {error}"),
    })
}
