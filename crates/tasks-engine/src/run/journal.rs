//! A runner's writes to its record. A store that fails must not stall the task, so changes queue
//! here and are tried again.

use std::{sync::Arc, time::Duration};

use tasks_core::Result;
use tokio::time::{Instant, sleep_until};

use super::{Running, Slot};
use crate::{
    Engine, Ledger, Millis, Record, Select,
    state::{Change, Halt},
};

/// Past this many unsaved changes, those that are not part of the outcome are dropped.
const BACKLOG: usize = 256;
const RETRY: Duration = Duration::from_millis(250);

pub(super) struct Journal {
    engine: Engine,
    running: Arc<Running>,
    /// The record as last stored, and the store's time then.
    pub(super) record: Record,
    pub(super) now: Millis,
    ledger: Ledger,
    unsaved: Vec<Change>,
    retry_at: Option<Instant>,
}

impl Journal {
    pub(super) fn new(slot: &Slot, record: Record, now: Millis) -> Self {
        let (engine, running) = (slot.engine.clone(), Arc::clone(&slot.running));
        let (ledger, unsaved) = (Ledger::default(), Vec::new());
        Self { engine, running, record, now, ledger, unsaved, retry_at: None }
    }

    pub(super) fn push(&mut self, change: Change) {
        let recurs = matches!(
            change,
            Change::Happened(_)
                | Change::Marked(_)
                | Change::Noted(_)
                | Change::Ticked(_)
                | Change::Asked(_)
                | Change::Proceeded
                | Change::Signalled(_)
                | Change::Screen(_)
                | Change::Checkpoint(_)
                | Change::Leftovers(_)
        );
        if !recurs || self.unsaved.len() < BACKLOG {
            self.unsaved.push(change);
        }
    }

    /// When [`save`](Self::save) should be called again, after a failure.
    pub(super) fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    /// Stores the queued changes, unless a failure was too recent.
    pub(super) async fn save(&mut self) {
        if self.unsaved.is_empty() || self.retry_at.is_some_and(|at| at > Instant::now()) {
            return;
        }
        match self.write().await {
            Ok(stored) => {
                match stored {
                    Some(stored) => (self.record, self.ledger, self.now) = stored,
                    // Others gave this runner up for dead, and what they stored stands.
                    None => self.running.halt(Halt::Cancel(None), Duration::ZERO),
                }
                self.unsaved.clear();
                self.retry_at = None;
            }
            Err(error) => {
                if self.retry_at.is_none() {
                    tracing::warn!(task = %self.record.id, %error, "could not store a change; retrying");
                }
                self.retry_at = Some(Instant::now() + RETRY);
            }
        }
    }

    /// Stores the last changes, however long that takes within the longest wait.
    pub(super) async fn close(mut self) {
        let deadline = self.engine.deadline(Duration::MAX);
        self.save().await;
        while let Some(at) = self.retry_at.filter(|&at| at < deadline) {
            sleep_until(at).await;
            self.save().await;
        }
        if !self.record.live {
            // The ledger was read inside the write, before this task was counted as finished.
            self.ledger.finished += 1;
            if let Err(error) = self.engine.make_room(&self.record, &self.ledger).await {
                tracing::warn!(%error, "could not remove old tasks");
            }
        }
    }

    async fn write(&self) -> Result<Option<(Record, Ledger, Millis)>> {
        if self.engine.is_abandoned() {
            return Ok(None);
        }
        let (id, runner) = (self.record.id.clone(), self.record.runner.clone());
        let logged = Change::Logged(self.running.output_len());
        let changes = std::iter::once(logged).chain(self.unsaved.clone());
        let select = Select::ids([id.clone()]);
        let write = self.engine.edit(&self.record.owner, select, move |draft| {
            if !draft.get(&id).is_ok_and(|record| record.live && record.runner == runner) {
                return Ok(None);
            }
            Ok(Some((draft.apply(&id, changes)?.clone(), draft.ledger.clone(), draft.now)))
        });
        write.await
    }
}
