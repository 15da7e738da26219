//! The path of a task's output: past its marker, into the log's buffer and through its watches.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tasks_core::{Watch, backend::offload};
use tokio::time::{Instant, sleep};

use super::{LocalTask, Running, STORE_TIMEOUT, echo::Typing, marker::Marker};
use crate::{
    Batch, Record,
    logs::batch_size,
    search::{QUIET, Search, Wanted, search_all},
    state::{Change, Marks},
};

/// How much of the end of a gap is kept after all. That is where the cause of a failure often is.
const GAP_TAIL: usize = 64 << 10;

/// The least time between two reports of a repeating watch, since each is a write to the store.
const REPORT_EVERY: Duration = Duration::from_millis(50);

/// The output that has come since the log's buffer filled up. It has no cursors.
struct Gap {
    cause: String,
    len: u64,
    tail: VecDeque<u8>,
}

pub(super) struct Output<'a> {
    task: &'a LocalTask,
    running: &'a Running,
    marker: Marker,
    searches: Vec<Search>,
    gap: Option<Gap>,
    /// When an unfinished line that matches will have been quiet for long enough.
    pub(super) quiet_at: Option<Instant>,
    /// When the repeating watch may report again.
    next_report: Instant,
}

impl<'a> Output<'a> {
    pub(super) fn new(task: &'a LocalTask, running: &'a Running) -> Self {
        let (searches, marker) = (armed_searches(task), fresh_marker(task));
        Self {
            task,
            running,
            marker,
            searches,
            gap: None,
            quiet_at: None,
            next_report: Instant::now(),
        }
    }

    /// Notes that input is being sent.
    pub(super) async fn input(&mut self, typing: Typing) {
        self.fire_watches(true);
        self.mark(move |marker, cursor| marker.input(cursor, &typing)).await;
    }

    /// A zero keeps that dimension.
    pub(super) async fn resize(&mut self, rows: u16, cols: u16) {
        self.mark(move |marker, cursor| marker.resize(cursor, rows, cols)).await;
    }

    pub(super) async fn write(&mut self, batch: Batch) {
        let log = &self.task.log;
        if self.gap.is_none() {
            self.unless_stop_waits(log.until_room()).await;
        }
        if log.has_room() {
            self.close_gap();
            self.keep(batch).await;
        } else {
            let cause = || log.failure().unwrap_or_else(|| "the store was too slow".to_owned());
            let gap = self.gap.get_or_insert_with(|| Gap {
                cause: cause(),
                len: 0,
                tail: VecDeque::new(),
            });
            let start = log.end() + gap.len;
            gap.len += batch_size(&batch) as u64;
            batch
                .iter()
                .for_each(|bytes| gap.tail.extend(&bytes[bytes.len().saturating_sub(GAP_TAIL)..]));
            gap.tail.drain(..gap.tail.len().saturating_sub(GAP_TAIL));
            // The watches still see what the log cannot take.
            let marks = Marks { echoes: Vec::new(), ..self.marker.marks.clone() };
            self.search((start, batch), marks).await;
        }
    }

    /// Does what belongs before an outcome.
    pub(super) fn finish(&mut self) {
        self.next_report = Instant::now();
        self.fire_watches(true);
        self.close_gap();
    }

    /// Fires the watches that have matched. If the output is `quiet`, an unfinished line counts.
    pub(super) fn fire_watches(&mut self, quiet: bool) {
        if quiet {
            self.searches.iter_mut().for_each(Search::count_unfinished);
        }
        self.searches.retain(|search| {
            let Some(mut found) = search.result(quiet) else { return true };
            found.end = found.end.min(self.task.log.end());
            self.task.apply([Change::Matched(found)]);
            false
        });
        self.report_repeats();
        self.quiet_at =
            self.searches.iter().any(Search::awaits_quiet).then(|| Instant::now() + QUIET);
    }

    /// When matches of the repeating watch that have been held back are due.
    pub(super) fn repeats_due(&self) -> Option<Instant> {
        self.searches.iter().any(Search::has_matches).then_some(self.next_report)
    }

    pub(super) fn report_repeats(&mut self) {
        if self.repeats_due().is_some_and(|due| due <= Instant::now()) {
            for mut matches in self.searches.iter_mut().filter_map(Search::take_matches) {
                matches.end = matches.end.min(self.task.log.end());
                self.task.apply([Change::Watched(matches)]);
            }
            self.next_report = Instant::now() + REPORT_EVERY;
        }
    }

    async fn keep(&mut self, batch: Batch) {
        let (start, output) = (self.task.log.end(), Arc::clone(&batch));
        let feed = move |marker: &mut Marker, mut cursor| {
            for bytes in output.iter() {
                marker.feed(cursor, bytes);
                cursor += bytes.len() as u64;
            }
        };
        self.mark(feed).await;
        self.task.log.push(&batch);
        self.search((start, batch), self.marker.marks.clone()).await;
    }

    /// Gives the marker what happens at the end of the log, and stores its marks. That comes before
    /// later bytes are logged, so that no reader takes an echo for a response.
    async fn mark(&mut self, event: impl FnOnce(&mut Marker, u64) + Send + 'static) {
        let (cursor, before) = (self.task.log.end(), self.marker.marks.clone());
        if self.marker.draws() {
            let mut marker = std::mem::take(&mut self.marker);
            let drawn = offload(move || {
                event(&mut marker, cursor);
                marker
            });
            self.marker = drawn.await.unwrap_or_else(|_| fresh_marker(self.task));
        } else {
            event(&mut self.marker, cursor);
        }
        if self.marker.marks != before {
            self.task.apply([Change::Marked(self.marker.marks.clone())]);
            self.task.until_stored().await;
        }
    }

    async fn search(&mut self, output: (u64, Batch), marks: Marks) {
        if self.searches.is_empty() {
            return;
        }
        let mut searches = std::mem::take(&mut self.searches);
        let searched = self.unless_stop_waits(search_all(&mut searches, output, marks)).await;
        self.searches = searches;
        if let Some(Err(error)) = searched {
            tracing::warn!(task = %self.task.id, %error, "its watches have missed some output");
            self.searches = armed_searches(self.task);
        }
        self.fire_watches(false);
    }

    fn close_gap(&mut self) {
        let Some(Gap { cause, len, tail }) = self.gap.take() else { return };
        if len > tail.len() as u64 {
            self.task.log.push_gap(len - tail.len() as u64, &cause);
            self.task.note_log_error();
        }
        self.task.log.push(&Arc::from([Vec::from(tail)]));
        self.next_report = Instant::now();
        self.report_repeats();
        self.searches = armed_searches(self.task);
    }

    /// Gives `work` up if it takes long after a stop, since the producer may be waiting to write.
    async fn unless_stop_waits<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let stop_has_waited = async {
            let _ = self.running.orders().changed().await;
            sleep(STORE_TIMEOUT).await;
        };
        tokio::select! {
            biased;
            result = work => Some(result),
            () = stop_has_waited => None,
        }
    }
}

fn fresh_marker(task: &LocalTask) -> Marker {
    Marker::new(task.record().marks, task.log.end())
}

/// A search from the end of the log for each pattern that has yet to match, or that repeats.
fn armed_searches(task: &LocalTask) -> Vec<Search> {
    let (Record { watches, repeating, marks, .. }, end) = (task.record(), task.log.end());
    let search = |watch| match watch {
        Watch::Pattern(pattern) => Some(Search::new(pattern, Wanted::First, end, &marks)),
        _ => None,
    };
    let every = repeating.map(|it| Search::new(it.pattern, Wanted::Every, end, &marks));
    watches.into_iter().filter_map(search).chain(every).collect()
}
