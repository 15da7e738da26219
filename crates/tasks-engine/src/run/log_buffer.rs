//! A task's output on its way to the log.
//!
//! Output gets its cursors here, and this process reads it from here until it is written. So a log
//! that is slow or failing holds nothing up until the buffer is full.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use tasks_core::{Chunk, Result};
use tokio::{
    sync::{Mutex, watch},
    time::timeout,
};

use super::STORE_TIMEOUT;
use crate::{Batch, Log, LogWriter, Logs, Record, logs::batch_size};

/// The buffer is full once this much is unwritten.
const CAPACITY: u64 = 1 << 20;
/// Writes shorter than this are joined while they wait, so that one append takes many.
const SHORT_WRITE: usize = 32 << 10;
/// How much written output is kept, in how many batches, to spare waiters a read of the log.
const KEPT_BYTES: u64 = 4 << 10;
const KEPT_BATCHES: usize = 16;

pub(crate) struct LogBuffer {
    logs: Arc<dyn Logs>,
    log: Log,
    writer: Mutex<Option<Box<dyn LogWriter>>>,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    /// The latest output, in consecutive batches, each with its first cursor.
    batches: VecDeque<(u64, Batch)>,
    /// The cursor up to which the log has been written.
    written: u64,
    end: u64,
    last_output: Option<Instant>,
    /// Why the log cannot be written now.
    failure: Option<String>,
    /// What to say about a gap that the log has gone on from.
    earlier_gap: Option<String>,
    /// The value of `written` when a reader last gave up waiting for the log.
    stuck_at: Option<u64>,
}

impl LogBuffer {
    pub(super) fn new(logs: Arc<dyn Logs>, record: &Record) -> Self {
        let (end, earlier_gap) = (record.output_len, record.log_error.clone());
        let state = State { written: end, end, earlier_gap, ..State::default() };
        Self { logs, log: record.log(), writer: Mutex::new(None), state: watch::Sender::new(state) }
    }

    /// The cursor after the last byte, written or not.
    pub(crate) fn end(&self) -> u64 {
        self.state.borrow().end
    }

    pub(super) fn last_output(&self) -> Option<Instant> {
        self.state.borrow().last_output
    }

    pub(super) fn written(&self) -> u64 {
        self.state.borrow().written
    }

    /// Lets the task's last output take disk space that the log has been refused so far.
    pub(super) async fn use_reserve(&self) {
        if let Some(writer) = &mut *self.writer.lock().await {
            writer.use_reserve();
        }
    }

    /// What it holds of the `max` bytes from `cursor` on. That may begin later.
    pub(crate) fn read(&self, cursor: u64, max: usize) -> Chunk {
        let state = self.state.borrow();
        let start = state.batches.front().map_or(state.end, |(start, _)| *start).max(cursor);
        Chunk::new(start, state.bytes(start, cursor + max as u64), 0)
    }

    pub(crate) async fn until_longer(&self, len: u64) {
        self.until(|state| state.end > len).await;
    }

    /// Waits until other processes can read past this cursor.
    pub(super) async fn until_written_past(&self, cursor: u64) {
        self.until(|state| state.written > cursor).await;
    }

    /// Waits until the output so far is in the log, unless the log is failing or stuck.
    pub(crate) async fn until_written(&self) {
        let end = self.end();
        let is_over = |it: &State| {
            it.written >= end || it.failure.is_some() || it.stuck_at == Some(it.written)
        };
        if timeout(STORE_TIMEOUT, self.until(is_over)).await.is_err() {
            self.state.send_modify(|state| state.stuck_at = Some(state.written));
        }
    }

    /// Why output is missing from the log.
    pub(super) fn error(&self) -> Option<String> {
        let state = self.state.borrow();
        state.failure.clone().or_else(|| state.earlier_gap.clone())
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.state.borrow().failure.clone()
    }

    pub(super) fn has_room(&self) -> bool {
        self.state.borrow().has_room()
    }

    /// Waits until there is room, unless the log is failing.
    pub(super) async fn until_room(&self) {
        self.until(|state| state.has_room() || state.failure.is_some()).await;
    }

    pub(super) async fn until_unwritten(&self) {
        self.until(|state| state.written < state.end).await;
    }

    /// Adds output, whether there is room or not.
    pub(super) fn push(&self, batch: &Batch) {
        let size = batch_size(batch);
        self.state.send_modify(|state| {
            let last = state.batches.back_mut().filter(|(start, _)| *start >= state.written);
            // A batch that is being written is shared, and so is left alone.
            match last.and_then(|(_, last)| Arc::get_mut(last)?.last_mut()) {
                _ if size == 0 => {}
                Some(last) if last.len().max(size) < SHORT_WRITE => last.extend(batch.concat()),
                // A short write may come in a large allocation.
                _ if size < SHORT_WRITE => {
                    state.batches.push_back((state.end, Arc::from([batch.concat()])));
                }
                _ => state.batches.push_back((state.end, Arc::clone(batch))),
            }
            state.end += size as u64;
            state.last_output = (size > 0).then(Instant::now).or(state.last_output);
        });
    }

    /// Adds a line in the place of output that there was no room for.
    pub(super) fn push_gap(&self, bytes: u64, cause: &str) {
        let line = format!("\n[{}: {bytes} bytes of output skipped here: {cause}]\n", self.log.id);
        self.push(&Arc::from([line.into_bytes()]));
        let note = format!("{cause}; it went on later, after a gap");
        self.state.send_modify(|state| state.earlier_gap = Some(note));
    }

    /// Opens the log and writes it up to this cursor. Returns false if that fails.
    pub(super) async fn flush(&self, cursor: u64) -> bool {
        let mut writer = self.writer.lock().await;
        let failure = self.write(&mut writer, cursor).await.err().map(|error| error.to_string());
        let is_written = failure.is_none();
        self.state.send_if_modified(|state| {
            // A failure stands until the log has caught up.
            let is_news = failure != state.failure && (!is_written || state.written == state.end);
            if is_news {
                state.failure = failure;
            }
            is_news
        });
        is_written
    }

    async fn write(&self, writer: &mut Option<Box<dyn LogWriter>>, cursor: u64) -> Result<()> {
        let writer = match writer {
            Some(writer) => writer,
            None => {
                let opened = writer.insert(self.logs.open(self.log.clone()).await?);
                opened.skip_to(self.state.borrow().written);
                opened
            }
        };
        loop {
            let Some(batch) = self.state.borrow().next_unwritten(cursor) else { return Ok(()) };
            let before = writer.end();
            let result = writer.append(batch).await;
            self.state.send_modify(|state| state.note_written(writer.end() - before));
            result?;
        }
    }

    async fn until(&self, condition: impl FnMut(&State) -> bool) {
        let _ = self.state.subscribe().wait_for(condition).await;
    }
}

impl State {
    fn has_room(&self) -> bool {
        self.end - self.written < CAPACITY
    }

    /// The next bytes to write, if the log is not yet written up to `cursor`.
    fn next_unwritten(&self, cursor: u64) -> Option<Batch> {
        let next = self.batches.iter().rfind(|(start, _)| *start <= self.written);
        let (start, batch) = next.filter(|_| self.written < cursor)?;
        // A write that failed may have taken a part of the batch.
        let rest = || Arc::from([self.bytes(self.written, start + batch_size(batch) as u64)]);
        Some(if *start == self.written { Arc::clone(batch) } else { rest() })
    }

    fn note_written(&mut self, bytes: u64) {
        self.written += bytes;
        while let Some((start, batch)) = self.batches.front()
            && start + batch_size(batch) as u64 <= self.written
            && (self.written - start > KEPT_BYTES || self.batches.len() > KEPT_BATCHES)
        {
            self.batches.pop_front();
        }
    }

    /// The bytes that it has between two cursors.
    fn bytes(&self, from: u64, to: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        for &(mut start, ref batch) in &self.batches {
            for piece in batch.iter() {
                let offset = |cursor: u64| (cursor.saturating_sub(start) as usize).min(piece.len());
                bytes.extend_from_slice(&piece[offset(from)..offset(to.max(from))]);
                start += piece.len() as u64;
            }
        }
        bytes
    }
}
