//! The path of a task's output: past the echo filter, into the log and through its watches.

use std::sync::Arc;

use tasks_core::Watch;
use tokio::time::Instant;

use super::{Running, echo::Echo, journal::Journal};
use crate::{
    Batch, LogWriter, Logs,
    search::{QUIET, Search, feed_all},
    state::Change,
};

/// The longest write that is kept in memory for waiters.
const SHORT_WRITE: u64 = 1 << 10;

pub(super) struct Output {
    running: Arc<Running>,
    /// `None` once the log has failed. The task and its watches go on.
    writer: Option<Box<dyn LogWriter>>,
    /// How many bytes the task has written.
    cursor: u64,
    echo: Echo,
    searches: Vec<Search>,
    /// When an unfinished line that matches will have stood long enough.
    pub(super) quiet_at: Option<Instant>,
}

impl Output {
    pub(super) async fn open(
        logs: &dyn Logs,
        running: Arc<Running>,
        journal: &mut Journal,
    ) -> Self {
        let writer = logs.open(journal.record.log()).await;
        let writer =
            writer.map_err(|error| journal.push(Change::LogFailed(error.to_string()))).ok();
        let cursor = writer.as_ref().map_or(0, |writer| writer.end());
        running.logged(cursor, Vec::new());
        let search = |watch: &Watch| match watch {
            Watch::Pattern(pattern) => Some(Search::new(pattern.clone(), cursor)),
            _ => None,
        };
        let searches = journal.record.watches.iter().filter_map(search).collect();
        Self { running, writer, cursor, echo: Echo::default(), searches, quiet_at: None }
    }

    /// Notes that input is being sent, of which a terminal will echo this text.
    pub(super) fn input(&mut self, echoed: &str, journal: &mut Journal) {
        self.check(true, journal);
        self.echo.input(self.cursor, echoed);
        journal.push(Change::Marked(self.echo.marks().clone()));
    }

    pub(super) async fn write(&mut self, batch: Batch, journal: &mut Journal) {
        let (start, held, before) = (self.cursor, self.echo.held(), self.echo.marks().clone());
        for bytes in batch.iter() {
            self.echo.feed(self.cursor, bytes);
            self.cursor += bytes.len() as u64;
        }
        let marks = self.echo.marks().clone();
        if marks != before {
            // Before the bytes, so that no reader of the log takes the echo for a response.
            journal.push(Change::Marked(marks.clone()));
            journal.save().await;
        }

        let pieces = Arc::clone(&batch);
        let searching =
            feed_all(&mut self.searches, (self.cursor - start) as usize, move |search| {
                if let Some((start, bytes)) = &held {
                    search.feed(*start, bytes, &marks);
                }
                pieces.iter().fold(start, |start, bytes| {
                    search.feed(start, bytes, &marks);
                    start + bytes.len() as u64
                });
            });
        let logging = async {
            let Some(writer) = &mut self.writer else { return Ok(()) };
            let result = writer.append(Arc::clone(&batch)).await;
            let is_kept = result.is_ok() && self.cursor - start <= SHORT_WRITE;
            self.running.logged(writer.end(), if is_kept { batch.concat() } else { Vec::new() });
            result
        };
        if let (Err(error), _) = tokio::join!(logging, searching) {
            self.writer = None;
            journal.push(Change::LogFailed(error.to_string()));
        }
        self.check(false, journal);
    }

    /// Fires the watches that have matched.
    pub(super) fn check(&mut self, quiet: bool, journal: &mut Journal) {
        self.searches.retain_mut(|search| {
            let Some(found) = search.result(quiet) else { return true };
            journal.push(Change::Matched(found));
            false
        });
        self.quiet_at =
            self.searches.iter_mut().any(Search::awaits_quiet).then(|| Instant::now() + QUIET);
    }
}
