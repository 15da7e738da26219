//! Output as rows, each keyed by the cursor after its last byte.
//!
//! Past its cap a log keeps its [head](Log::head) and a rolling tail.

use std::{ops::Range, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use tasks_core::{Chunk, Result, TaskId};
use tasks_engine::{Batch, Log, LogWriter, Logs};

use crate::{
    database::{Database, Params, column},
    hints::Topic,
};

/// The most bytes in a row.
const ROW: u64 = 64 << 10;

/// The lock on the runner's row holds off whoever would declare it dead, so once it is dead its
/// logs are final. A repeated append changes nothing.
const APPEND: &str = "
    WITH lease AS (
        SELECT FROM tasks.runners WHERE name = $1 AND expires > clock_timestamp() FOR KEY SHARE
    ), added AS (
        INSERT INTO tasks.output
        SELECT $2, new.* FROM lease, unnest($3::bigint[], $4::bytea[]) new ON CONFLICT DO NOTHING
    ), dropped AS (
        DELETE FROM tasks.output USING lease WHERE task = $2 AND stop > $5 AND stop <= $6
    )
    SELECT FROM lease";
const READ: &str = "
    SELECT stop, bytes FROM tasks.output
    WHERE task = $1 AND stop > $2 AND stop <= $3 + (
        SELECT min(stop) FROM tasks.output WHERE task = $1 AND stop > $2)
    ORDER BY stop";
const LENGTHS: &str = "
    SELECT coalesce((SELECT max(stop) FROM tasks.output WHERE task = id), 0)
    FROM unnest($1::text[]) WITH ORDINALITY logs (id, place) ORDER BY place";

pub(crate) struct PostgresLogs(pub(crate) Arc<Database>);

#[async_trait]
impl Logs for PostgresLogs {
    async fn open(&self, log: Log) -> Result<Box<dyn LogWriter>> {
        let (database, layout) = (Arc::clone(&self.0), Layout::of(&log));
        // The engine moves it on to where a resumed task's log ends.
        Ok(Box::new(Writer { database, id: log.id, layout, end: 0 }))
    }

    async fn read(&self, log: Log, cursor: u64, max: usize) -> Result<Chunk> {
        let params: &Params = &[&log.id.as_str(), &(cursor as i64), &(max as i64 + ROW as i64)];
        let mut chunk = Chunk::new(cursor, Vec::new(), 0);
        for (index, row) in self.0.query(READ, params).await?.iter().enumerate() {
            let bytes: &[u8] = column(row, 1)?;
            let start = (column::<i64>(row, 0)? as u64).saturating_sub(bytes.len() as u64);
            if index == 0 {
                (chunk.start, chunk.skipped) = (cursor.max(start), start.saturating_sub(cursor));
            }
            let Some(seen) = chunk.end().checked_sub(start) else { break };
            chunk.bytes.extend_from_slice(&bytes[seen as usize..]);
        }
        chunk.bytes.truncate(max);
        Ok(chunk)
    }

    async fn lengths(&self, logs: Vec<Log>) -> Result<Vec<u64>> {
        lengths(&self.0, logs.iter().map(|log| log.id.as_str()).collect()).await
    }

    async fn remove(&self, ids: Vec<TaskId>) -> Result<()> {
        // One at a time, so that no statement has more to do than its time allows.
        for id in ids {
            self.0.query("DELETE FROM tasks.output WHERE task = $1", &[&id.as_str()]).await?;
        }
        Ok(())
    }

    fn path(&self, _: &TaskId) -> Option<PathBuf> {
        None
    }
}

pub(crate) async fn length(database: &Database, id: &TaskId) -> Result<u64> {
    Ok(lengths(database, vec![id.as_str()]).await?.pop().unwrap_or(0))
}

async fn lengths(database: &Database, ids: Vec<&str>) -> Result<Vec<u64>> {
    let rows = database.query(LENGTHS, &[&ids]).await?;
    rows.iter().map(|row| Ok(column::<i64>(row, 0)? as u64)).collect()
}

struct Writer {
    database: Arc<Database>,
    id: TaskId,
    layout: Layout,
    end: u64,
}

#[async_trait]
impl LogWriter for Writer {
    fn end(&self) -> u64 {
        self.end
    }

    fn skip_to(&mut self, cursor: u64) {
        self.end = cursor;
    }

    async fn append(&mut self, batch: Batch) -> Result<()> {
        let (bytes, start) = (batch.concat(), self.end);
        let end = start + bytes.len() as u64;
        let part = |row: Range<u64>| {
            (row.end as i64, &bytes[(row.start - start) as usize..(row.end - start) as usize])
        };
        let (stops, rows): (Vec<_>, Vec<_>) = self.layout.rows(start..end).map(part).unzip();
        let [before, after] = [start, end].map(|len| self.layout.dropped_to(len) as i64);
        let params: &Params =
            &[&self.database.runner, &self.id.as_str(), &stops, &rows, &before, &after];
        if self.database.announce(APPEND, params, Topic::Output(&self.id)).await?.is_empty() {
            return Err(self.database.lapse());
        }
        self.end = end;
        Ok(())
    }
}

/// Which rows a log with this cap has.
#[derive(Clone, Copy)]
struct Layout {
    cap: u64,
    head: u64,
}

impl Layout {
    fn of(log: &Log) -> Self {
        Self { cap: log.cap, head: log.head() }
    }

    fn row(self) -> u64 {
        ROW.min(self.head)
    }

    /// In a log of this length, the rows that stop after the head and up to here are gone.
    fn dropped_to(self, len: u64) -> u64 {
        self.head + if len > self.cap { len - self.cap + self.row() } else { 0 }
    }

    /// Cuts new output into rows, and leaves out those that the cap drops at once.
    fn rows(self, mut new: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let dropped = self.head + 1..=self.dropped_to(new.end);
        let next = move || {
            let bound = if new.start < self.head { self.head } else { u64::MAX };
            let row = new.start..(new.start + self.row()).min(new.end).min(bound);
            new.start = row.end;
            (!row.is_empty()).then_some(row)
        };
        std::iter::from_fn(next).filter(move |row| !dropped.contains(&row.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_keeps_its_head_and_its_tail_within_the_cap() {
        let (layout, mut random) = (Layout { cap: 4096, head: 512 }, fastrand::Rng::with_seed(1));
        for _ in 0..200 {
            let (mut kept, mut len) = (Vec::<Range<u64>>::new(), 0);
            for _ in 0..12 {
                let scale = 1 << random.u32(1..14);
                let end = len + random.u64(1..scale);
                let dropped = layout.dropped_to(len) + 1..=layout.dropped_to(end);
                kept.retain(|row| !dropped.contains(&row.end));
                kept.extend(layout.rows(len..end));
                len = end;

                let size: u64 = kept.iter().map(|row| row.end - row.start).sum();
                let gaps = kept.windows(2).filter(|pair| pair[0].end != pair[1].start);
                let gaps: Vec<_> = gaps.map(|pair| pair[0].end).collect();
                assert_eq!((kept[0].start, kept[kept.len() - 1].end), (0, len));
                assert_eq!(gaps, if len > 4096 { vec![512] } else { vec![] });
                assert!((len.min(3500)..=4096).contains(&size), "{size} of {len}");
            }
        }
    }
}
