//! Logs as plain files in one folder, used off the runtime.

use std::{fs, io, path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use tasks_core::{Chunk, Error, Result, Seek, TaskId, backend::offload_steps};
use tokio::sync::Mutex;

use crate::{
    Batch, Log, LogWriter, Logs,
    log_file::{LogFile, draft_of},
    offload,
};

/// How much a seek reads at once. It stays in a core's cache while it is searched.
const SEEK_BLOCK: usize = 128 << 10;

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

    async fn seek(&self, log: Log, cursor: u64, seek: Seek) -> Result<u64> {
        let path = self.file(&log.id);
        let search = move |is_dropped: &dyn Fn() -> bool| {
            let (Some(file), mut cursor) = (LogFile::open(path, log)?, cursor) else {
                return Ok(cursor);
            };
            while cursor < seek.until && !is_dropped() {
                let block = file.read(cursor, SEEK_BLOCK)?;
                let is_full = block.start == cursor && block.bytes.len() == SEEK_BLOCK;
                if !is_full || seek.patterns.iter().any(|it| it.is_match(&block.bytes)) {
                    break;
                }
                // The overlap holds a match that the block's end has split, and the margin before
                // it.
                cursor = seek.until.min(block.end() - 2 * Seek::MARGIN as u64);
            }
            Ok(cursor)
        };
        offload_steps(search).await?.map_err(failure)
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

#[cfg(test)]
mod tests {
    use tasks_core::Kind;

    use super::*;

    #[tokio::test]
    async fn a_seek_stops_a_margin_before_a_match_wherever_a_block_ends() {
        let folder = tempfile::tempdir().unwrap();
        let logs = FileLogs::new(folder.path().into());
        let log = Log { id: TaskId::new(&Kind::BASH, 1), cap: 1 << 30 };
        let seek = |until| logs.seek(log.clone(), 0, Seek::new(vec!["needle".into()], until));
        for at in (2 * SEEK_BLOCK - 2100..2 * SEEK_BLOCK).step_by(97).chain([SEEK_BLOCK - 3]) {
            let output = ".".repeat(at) + "needle" + &".".repeat(SEEK_BLOCK);
            fs::write(logs.file(&log.id), output).unwrap();
            let lead = at - seek(u64::MAX).await.unwrap() as usize;
            assert!((Seek::MARGIN..SEEK_BLOCK).contains(&lead), "{at} {lead}");
            assert_eq!(seek(1000).await.unwrap(), 1000);
        }
    }
}
