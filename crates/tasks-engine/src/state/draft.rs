//! One transaction's working copy, and the bookkeeping that follows from what it changed.

use tasks_core::{Error, Result, Status, TaskId};

use super::{Change, Ledger, Millis, Record, StoredEvent};
use crate::{Changes, OwnerState};

/// An [`OwnerState`] being edited. New records go at the end of `records`, and none is taken out.
pub(crate) struct Draft {
    pub(crate) now: Millis,
    pub(crate) ledger: Ledger,
    pub(crate) records: Vec<Record>,
    pub(crate) removed: Vec<TaskId>,
    pub(crate) events: Vec<StoredEvent>,
    before: OwnerState,
}

impl Draft {
    pub(crate) fn new(state: OwnerState) -> Self {
        Self {
            now: state.now(),
            ledger: state.ledger.clone(),
            records: state.records.clone(),
            removed: Vec::new(),
            events: Vec::new(),
            before: state,
        }
    }

    pub(crate) fn get(&mut self, id: &TaskId) -> Result<&mut Record> {
        find(&mut self.records, id)
    }

    pub(crate) fn apply(
        &mut self,
        id: &TaskId,
        changes: impl IntoIterator<Item = Change>,
    ) -> Result<&mut Record> {
        let record = find(&mut self.records, id)?;
        for change in changes {
            if let Some(event) = record.apply(change, self.now) {
                self.events.push(StoredEvent::next(record, event, self.now));
            }
        }
        Ok(record)
    }

    /// The revision that the records changed here will get.
    pub(crate) fn revision(&self) -> u64 {
        (self.ledger.revision + 1).max(self.before.clock)
    }

    /// The records that this edit makes ask a new question, fail or get lost. A script speaks for
    /// its steps.
    pub(crate) fn alerts(&self) -> Vec<Record> {
        let is_alert = |(before, after): &(&Record, &Record)| match after.status() {
            _ if after.script_owner.is_some() => false,
            Status::InputRequired => after.questions > before.questions,
            Status::Failed | Status::Lost => before.ending.is_none(),
            _ => false,
        };
        let changes = self.before.records.iter().zip(&self.records);
        changes.filter(is_alert).map(|(_, after)| after.clone()).collect()
    }

    /// What the store must write, if anything.
    pub(crate) fn finish(self, max_events: usize) -> Option<Changes> {
        let revision = self.revision();
        let Self { ledger, records, removed, events, before, .. } = self;
        let unchanged = ledger == before.ledger;
        let mut changes = Changes {
            ledger: Ledger { revision, ..ledger },
            inserted: Vec::new(),
            updated: Vec::new(),
            removed: Vec::new(),
            events,
            max_events,
        };
        let mut originals = before.records.into_iter();
        for mut record in records {
            match originals.next() {
                Some(original) if removed.contains(&original.id) => {
                    count(&mut changes.ledger, &original, -1);
                    changes.removed.push(original.id);
                }
                Some(original) if original == record || record.is_stand_in => {}
                Some(original) => {
                    record.revision = revision;
                    if original.live != record.live {
                        record.rank = revision;
                    }
                    count(&mut changes.ledger, &original, -1);
                    count(&mut changes.ledger, &record, 1);
                    changes.updated.push(record);
                }
                None => {
                    (record.rank, record.revision) = (revision, revision);
                    count(&mut changes.ledger, &record, 1);
                    changes.inserted.push(record);
                }
            }
        }
        let touched = changes.inserted.len() + changes.updated.len() + changes.removed.len();
        (touched > 0 || !unchanged).then_some(changes)
    }
}

impl Changes {
    /// What it takes to put a record back into a store that has lost it. `found` is its owner's
    /// state there, selected by the record's id.
    pub fn restoring(found: OwnerState, record: Record) -> Option<Self> {
        let mut draft = Draft::new(found);
        if draft.records.is_empty() && !record.is_stand_in {
            draft.records.push(record);
        }
        draft.finish(0)
    }
}

fn find<'a>(records: &'a mut [Record], id: &TaskId) -> Result<&'a mut Record> {
    records.iter_mut().find(|record| record.id == *id).ok_or_else(|| Error::not_found(id))
}

fn count(ledger: &mut Ledger, record: &Record, sign: i64) {
    if record.live {
        ledger.live = ledger.live.saturating_add_signed(sign);
    } else {
        ledger.finished = ledger.finished.saturating_add_signed(sign);
        ledger.log_bytes = ledger.log_bytes.saturating_add_signed(sign * record.log_bytes() as i64);
    }
}
