//! Logs as plain files in one folder, used off the runtime.

use std::{fs, io, path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use tasks_core::{Chunk, Error, Result, TaskId};
use tokio::sync::Mutex;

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
        Ok(Box::new(Writer {
            end: file.end(),
            uses_reserve: false,
            file: Arc::new(Mutex::new(file)),
        }))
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

    async fn older_than(&self, age: Duration) -> Result<Vec<(TaskId, u64)>> {
        let if_old = move |entry: fs::DirEntry| {
            let (name, file) = (entry.file_name(), entry.metadata().ok()?);
            let id = name.to_str()?.strip_suffix(".log")?.parse().ok()?;
            (file.modified().ok()?.elapsed().unwrap_or_default() >= age).then_some((id, file.len()))
        };
        let folder = self.folder.clone();
        let entries = move || fs::read_dir(folder).into_iter().flatten().flatten();
        offload(move || entries().filter_map(if_old).collect()).await
    }

    fn path(&self, id: &TaskId) -> Option<PathBuf> {
        Some(self.file(id))
    }
}

struct Writer {
    end: u64,
    uses_reserve: bool,
    file: Arc<Mutex<LogFile>>,
}

#[async_trait]
impl LogWriter for Writer {
    fn end(&self) -> u64 {
        self.end
    }

    fn skip_to(&mut self, cursor: u64) {
        self.end = cursor;
    }

    fn use_reserve(&mut self) {
        self.uses_reserve = true;
    }

    async fn append(&mut self, batch: Batch) -> Result<()> {
        let mut file = Arc::clone(&self.file).lock_owned().await;
        file.skip_to(self.end);
        file.uses_reserve = self.uses_reserve;
        let append = move || (batch.iter().try_for_each(|bytes| file.append(bytes)), file.end());
        let result;
        (result, self.end) = offload(append).await?;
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
