//! The copy in memory of a task that this process runs.
//!
//! Changes apply here at once, and [`storing`](super::storing) writes them afterwards. Readers
//! normally wait for that write, so that what they report is durable. If the store is *behind*,
//! because a write has failed or is taking long, they read this copy instead.

use std::{
    collections::VecDeque,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use tasks_core::{Owner, TaskId};
use tokio::sync::watch;

use super::log_buffer::LogBuffer;
use crate::{
    Changed, Engine, Millis, Record, StoredEvent, WeakEngine, now,
    state::{Change, join_ticks, merge, was_removed},
};

pub(crate) struct LocalTask {
    pub(crate) id: TaskId,
    pub(crate) owner: Owner,
    /// See [`Record::ends_with`].
    pub(crate) ends_with: Option<String>,
    pub(crate) log: LogBuffer,
    pub(crate) launched: Instant,
    /// The store's time when it gave the task to this process.
    pub(super) stored_at: Millis,
    state: watch::Sender<State>,
    /// This process, as the record names it.
    runner: Option<String>,
    engine: WeakEngine,
    /// The store's clock less this machine's.
    clock_offset: i64,
    max_events: usize,
}

struct State {
    /// The record with every change. Its delivery may be out of date: see [`merge`].
    own: Record,
    /// The newest stored record that this process has seen.
    stored: Record,
    /// The events that have yet to be stored.
    events: VecDeque<StoredEvent>,
    /// Counts the changes to `own`.
    version: u64,
    stored_version: u64,
    /// The number of the last notice in the write that is under way, or else 0.
    notices_being_written: u64,
    is_behind: bool,
    /// Whether this process has nothing more to store, so that the store alone speaks for the task.
    is_released: bool,
}

/// What one write must store.
pub(super) struct Unstored {
    pub(super) own: Record,
    pub(super) last_stored: Record,
    pub(super) events: Vec<StoredEvent>,
    pub(super) version: u64,
}

impl LocalTask {
    /// The copy of a record that has just been stored, at the store's time `stored_at`.
    pub(super) fn new(engine: &Engine, record: Record, stored_at: Millis) -> Self {
        let mut own = record.clone();
        own.notices.iter_mut().for_each(|notice| notice.lease = None);
        Self {
            id: record.id.clone(),
            owner: record.owner.clone(),
            ends_with: record.ends_with.clone(),
            log: LogBuffer::new(engine.parts().logs.clone(), &record),
            launched: Instant::now(),
            stored_at,
            runner: record.runner.clone(),
            engine: engine.downgrade(),
            clock_offset: engine.0.clock_offset.load(Ordering::Relaxed),
            max_events: engine.limits().max_events,
            state: watch::Sender::new(State {
                own,
                stored: record,
                events: VecDeque::new(),
                version: 0,
                stored_version: 0,
                notices_being_written: 0,
                is_behind: false,
                is_released: false,
            }),
        }
    }

    /// The store's time.
    pub(crate) fn now(&self) -> Millis {
        now().saturating_add_signed(self.clock_offset)
    }

    /// The time since its last output, or else since it began to run.
    pub(crate) fn silent_for(&self) -> Duration {
        let began = self.state.borrow().own.started_at.unwrap_or(self.stored_at);
        let since_start = Duration::from_millis(self.now().saturating_sub(began));
        self.log.last_output().map_or(since_start, |at| at.elapsed())
    }

    /// The record with all that this process knows.
    pub(crate) fn record(&self) -> Record {
        let state = self.state.borrow();
        merge(&state.own, &state.stored)
    }

    /// The task's final record, once that has been stored.
    pub(crate) fn final_record(&self) -> Option<Record> {
        let state = self.state.borrow();
        let is_final = !state.own.live && state.stored_version == state.version;
        is_final.then(|| merge(&state.own, &state.stored))
    }

    /// A record as other processes may see it. While the task runs, that counts no output that has
    /// yet to reach the log, since they would take it for deleted and skip it.
    pub(crate) fn for_others(&self, mut record: Record) -> Record {
        if record.live && record.runner.is_some() {
            record.output_len = record.output_len.min(self.log.written());
        }
        record
    }

    pub(crate) fn unstored_events(&self) -> Vec<StoredEvent> {
        self.state.borrow().events.iter().cloned().collect()
    }

    pub(crate) fn is_behind(&self) -> bool {
        self.state.borrow().is_behind
    }

    pub(crate) fn is_released(&self) -> bool {
        self.state.borrow().is_released
    }

    /// Whether `stored` offers a notice that was told or leased from this copy, in a change that
    /// has yet to be written.
    pub(crate) fn has_told_more_than(&self, stored: &Record) -> bool {
        let (state, now) = (self.state.borrow(), self.now());
        let is_free_here =
            |number| state.own.notices.iter().any(|it| it.number == number && it.is_free(now));
        state.version > state.stored_version
            && self.may_write(stored, &state.own)
            && stored.notices.iter().any(|it| it.is_free(now) && !is_free_here(it.number))
    }

    /// Waits until this holds for the record, or the task is no longer this process's.
    pub(super) async fn until(&self, holds: impl Fn(&Record) -> bool) {
        let _ = self.state.subscribe().wait_for(|it| holds(&it.own) || it.is_released).await;
    }

    /// Waits until the changes so far are stored, or the store is behind.
    pub(crate) async fn until_stored(&self) {
        let version = self.state.borrow().version;
        let is_over = |it: &State| it.stored_version >= version || it.is_behind || it.is_released;
        let _ = self.state.subscribe().wait_for(is_over).await;
    }

    /// Takes note of the task's record as it was read from the store. Returns the record to report.
    pub(crate) fn reconcile(&self, stored: Record) -> Record {
        self.state.send_if_modified(|state| {
            state.note_stored(&stored);
            false
        });
        let state = self.state.borrow();
        if state.is_behind && self.may_write(&state.stored, &state.own) {
            merge(&state.own, &state.stored)
        } else if state.stored.revision > stored.revision {
            state.stored.clone()
        } else {
            stored
        }
    }

    /// The record to report when the store gave none: it may have been written since.
    pub(crate) fn last_known(&self) -> Record {
        let stored = self.state.borrow().stored.clone();
        self.reconcile(stored)
    }

    /// Whether a stored record is still this process's. It is not once it has been parked, or
    /// others have taken this process for dead.
    pub(super) fn may_write(&self, stored: &Record, own: &Record) -> bool {
        stored.runner == self.runner && (stored.live || stored.ending == own.ending)
    }

    pub(super) fn apply(&self, changes: impl IntoIterator<Item = Change>) {
        self.apply_at(self.now(), changes);
    }

    /// Applies what happened at the time `now`.
    pub(super) fn apply_at(&self, now: Millis, changes: impl IntoIterator<Item = Change>) {
        let logged = Change::Logged(self.log.end());
        self.modify(|state| {
            for change in [logged].into_iter().chain(changes) {
                if let Some(event) = state.own.apply(change, now) {
                    state.events.push_back(StoredEvent::next(&mut state.own, event, now));
                    state.events.drain(..state.events.len().saturating_sub(self.max_events));
                }
            }
            // A tick that the store has, or is about to have, may be told by another process.
            let in_store = state.stored.notice_count.max(state.notices_being_written);
            join_ticks(&mut state.own, in_store, now);
            state.version += 1;
        });
    }

    /// Changes the record's delivery here. The caller stores the same change, or else calls
    /// [`fall_behind`](Self::fall_behind).
    pub(crate) fn change_delivery(&self, change: impl FnOnce(&mut Record)) {
        self.modify(|state| {
            change(&mut state.own);
            // If notices have yet to be stored, the caller's write may not find them. The next
            // write of this copy must then carry the change.
            if state.version > state.stored_version {
                state.version += 1;
            }
        });
    }

    /// Notes that the store lacks what this copy has. Readers use the copy until it is written.
    pub(crate) fn fall_behind(&self) {
        self.modify(|state| (state.is_behind, state.version) = (true, state.version + 1));
    }

    /// Writes the log up to this cursor. Returns false if that fails.
    pub(super) async fn flush_log(&self, cursor: u64) -> bool {
        let is_written = self.log.flush(cursor).await;
        self.note_log_error();
        is_written
    }

    /// Has the record say why output is missing from the log, or that none is.
    pub(super) fn note_log_error(&self) {
        let error = self.log.error();
        if self.state.borrow().own.log_error != error {
            self.modify(|state| (state.own.log_error, state.version) = (error, state.version + 1));
        }
    }

    /// Waits for something to store. `None` means that this process is done with the task.
    pub(super) async fn begin_write(&self) -> Option<Unstored> {
        let is_due = |it: &State| it.version > it.stored_version || it.is_released || it.is_done();
        let _ = self.state.subscribe().wait_for(is_due).await;
        let mut unstored = None;
        self.modify(|state| {
            state.is_released = state.version == state.stored_version;
            state.notices_being_written = state.own.notice_count;
            unstored = (!state.is_released).then(|| Unstored {
                own: state.own.clone(),
                last_stored: state.stored.clone(),
                events: state.events.iter().cloned().collect(),
                version: state.version,
            });
        });
        unstored
    }

    /// Ends a write that stored this version. After a slow one, newer changes are still behind.
    pub(super) fn write_succeeded(&self, version: u64, stored: &Record, was_slow: bool) {
        self.modify(|state| {
            state.note_stored(stored);
            state.events.retain(|event| event.number > stored.event_count);
            (state.stored_version, state.notices_being_written) = (version, 0);
            state.is_behind = was_slow && version < state.version;
        });
    }

    pub(super) fn write_failed(&self) {
        let now = self.now();
        self.modify(|state| {
            (state.is_behind, state.notices_being_written) = (true, 0);
            join_ticks(&mut state.own, state.stored.notice_count, now);
        });
    }

    pub(super) fn write_is_slow(&self) {
        self.modify(|state| state.is_behind = true);
    }

    /// Leaves the task to the store, whatever that has.
    pub(crate) fn release(&self) {
        self.modify(|state| (state.is_released, state.is_behind) = (true, false));
    }

    /// Changes the state. While the store is behind, it wakes the waiters that a write would.
    fn modify(&self, change: impl FnOnce(&mut State)) {
        let (engine, mut news) = (self.engine.upgrade(), None);
        self.state.send_if_modified(|state| {
            if state.is_released {
                return false;
            }
            let outline = |it: &State| (it.is_behind, it.own.status(), it.own.live);
            let (version, before) = (state.version, outline(state));
            change(state);
            let is_unstored = state.version > state.stored_version && !state.is_released;
            engine.as_ref().inspect(|engine| engine.mark_unstored(self, is_unstored));
            let is_major = before != outline(state);
            if state.is_behind && (is_major || version != state.version) {
                news = Some((Changed::records(&self.owner, [&state.own].into_iter()), is_major));
            }
            true
        });
        if let (Some(engine), Some((changed, is_major))) = (engine, news) {
            engine.parts().signals.wake(&changed);
            if let Some(peers) = engine.peers().filter(|_| is_major) {
                peers.announce_unstored(changed);
            }
        }
    }
}

impl State {
    /// Whether the driver has made its last change: the task has finished, or is parked.
    fn is_done(&self) -> bool {
        !self.own.live || self.own.runner.is_none()
    }

    fn note_stored(&mut self, stored: &Record) {
        if stored.revision > self.stored.revision {
            self.own.notices.retain(|notice| !was_removed(notice, stored));
            self.stored.clone_from(stored);
        }
    }
}
