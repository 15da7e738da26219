//! "Something changed", within one process. Waiters then read again, unless the signal brings their
//! task's last record: a wait can end on that, since a finished task stays finished.

use std::sync::Arc;

use dashmap::DashMap;
use tasks_core::{Owner, TaskId};
use tokio::sync::watch;

use crate::{Changes, Record};

/// Wakes this process's waiters. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Signals(Arc<DashMap<Owner, watch::Sender<Option<Record>>>>);

impl Signals {
    /// Wakes those who wait on this owner's tasks.
    pub fn changed(&self, owner: &Owner) {
        self.send(owner, None);
    }

    /// As [`changed`](Self::changed), for what a store with this machine's clock has committed. It
    /// can save a waiter a read.
    pub fn stored(&self, owner: &Owner, changes: Changes) {
        self.send(owner, changes.updated.into_iter().find(|record| !record.live));
    }

    /// Wakes every waiter.
    pub fn all_changed(&self) {
        self.0.iter().for_each(|sender| drop(sender.send_replace(None)));
    }

    /// Whether anything in this process waits on this owner's tasks.
    pub fn is_awaited(&self, owner: &Owner) -> bool {
        self.0.contains_key(owner)
    }

    /// Subscribe before reading, or a change between the two is missed.
    pub(crate) fn subscribe(&self, owner: &Owner) -> Subscription {
        let receiver = self.0.entry(owner.clone()).or_default().subscribe();
        Subscription { receiver, _entry: Entry(self.clone(), owner.clone()) }
    }

    fn send(&self, owner: &Owner, finished: Option<Record>) {
        if let Some(sender) = self.0.get(owner) {
            sender.send_replace(finished);
        }
    }
}

pub(crate) struct Subscription {
    // Dropped first, so that the entry sees it gone.
    receiver: watch::Receiver<Option<Record>>,
    _entry: Entry,
}

impl Subscription {
    /// Whether there was a change since the last call of this.
    pub(crate) fn take(&mut self) -> bool {
        self.receiver.borrow_and_update().has_changed()
    }

    /// This task's record, if it is finished and came with the latest signal.
    pub(crate) fn finished(&self, id: &TaskId) -> Option<Record> {
        self.receiver.borrow().as_ref().filter(|record| record.id == *id).cloned()
    }

    /// Waits until [`take`](Self::take) would be true.
    pub(crate) async fn changed(&self) {
        let _ = self.receiver.clone().changed().await;
    }
}

struct Entry(Signals, Owner);

impl Drop for Entry {
    fn drop(&mut self) {
        self.0.0.remove_if(&self.1, |_, sender| sender.receiver_count() == 0);
    }
}

#[cfg(test)]
mod tests {
    use tasks_core::{Kind, Label, TaskSpec};

    use super::*;
    use crate::{Book, state::Draft};

    const KIND: Kind = Kind::from_static("bash");

    /// What a write stores when it changes a task and leaves it `live` or not.
    fn write(id: &TaskId, live: bool) -> Changes {
        let spec = TaskSpec::new(KIND, serde_json::Value::Null);
        let record = Record::new(id.clone(), "owner".into(), &spec, Label::default());
        let mut draft = Draft::new(Book { records: vec![record], ..Book::default() });
        (draft.records[0].live, draft.records[0].output_len) = (live, 7);
        draft.finish(0).unwrap()
    }

    #[test]
    fn a_signal_brings_a_record_only_if_it_is_that_tasks_last() {
        let (signals, owner) = (Signals::default(), Owner::new("owner"));
        let [id, other] = [1, 2].map(|number| TaskId::new(&KIND, number));
        let mut changes = signals.subscribe(&owner);

        signals.stored(&owner, write(&id, true));
        assert!(changes.take() && changes.finished(&id).is_none());
        signals.stored(&owner, write(&id, false));
        assert!(changes.take() && changes.finished(&other).is_none());
        assert_eq!(changes.finished(&id).unwrap().output_len, 7);
        signals.all_changed();
        assert!(changes.take() && changes.finished(&id).is_none());
    }
}
