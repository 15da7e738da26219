//! Waking the waiters in this process whom a change concerns. They then read again.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use dashmap::{DashMap, Entry};
use serde::{Deserialize, Serialize};
use tasks_core::{Notify, Owner, TaskId};
use tokio::sync::watch;

use crate::{Changes, Record};

static EVERYONE: LazyLock<Owner> = LazyLock::new(|| Owner::new("\u{1}everyone"));

/// Wakes this process's waiters. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Signals {
    owners: Arc<DashMap<Owner, BTreeMap<Topic, watch::Sender<()>>>>,
    activity: watch::Sender<()>,
}

/// What a waiter wants to hear of, among one owner's changes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    Everything,
    /// Changes to tasks that have notices at least this urgent.
    Notices(Notify),
    Task(TaskId),
}

/// Whom one write concerns. Backends send it to the other processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changed {
    owner: Owner,
    tasks: Vec<TaskId>,
    /// The highest urgency of those tasks' pending notices.
    urgency: Option<Notify>,
}

impl Changed {
    /// Whom these changes concern.
    pub fn of(owner: &Owner, changes: &Changes) -> Self {
        let mut changed = Self::records(owner, changes.inserted.iter().chain(&changes.updated));
        changed.tasks.extend_from_slice(&changes.removed);
        changed
    }

    pub(crate) fn records<'a>(
        owner: &Owner,
        records: impl Iterator<Item = &'a Record> + Clone,
    ) -> Self {
        let urgency = records.clone().filter(|it| it.is_noticed()).map(|it| it.notify).max();
        Self { owner: owner.clone(), tasks: records.map(|it| it.id.clone()).collect(), urgency }
    }

    /// Whose tasks changed.
    pub fn owner(&self) -> &Owner {
        &self.owner
    }
}

impl Signals {
    /// The owner to listen for in order to hear of every owner's changes.
    pub fn everyone() -> &'static Owner {
        &EVERYONE
    }

    /// Wakes those whom a change concerns.
    pub fn wake(&self, changed: &Changed) {
        self.note_activity();
        self.wake_all_on(Self::everyone());
        let Some(topics) = self.owners.get(&changed.owner) else { return };
        let urgencies = Notify::ALL.iter().filter(|&&urgency| Some(urgency) <= changed.urgency);
        let notices = urgencies.copied().map(Topic::Notices);
        let tasks = changed.tasks.iter().cloned().map(Topic::Task);
        for topic in notices.chain(tasks).chain([Topic::Everything]) {
            topics.get(&topic).inspect(|sender| sender.send_replace(()));
        }
    }

    /// As [`wake`](Self::wake), for what this process has stored.
    pub fn stored(&self, owner: &Owner, changes: Changes) {
        self.wake(&Changed::of(owner, &changes));
    }

    /// Wakes all who wait on this owner's tasks, when it is not known which of those changed.
    pub fn changed(&self, owner: &Owner) {
        self.note_activity();
        self.wake_all_on(Self::everyone());
        self.wake_all_on(owner);
    }

    fn wake_all_on(&self, owner: &Owner) {
        if let Some(topics) = self.owners.get(owner) {
            topics.values().for_each(|sender| sender.send_replace(()));
        }
    }

    /// Wakes every waiter.
    pub fn all_changed(&self) {
        self.owners.iter().for_each(|topics| topics.values().for_each(|it| it.send_replace(())));
    }

    /// Whether anything in this process waits on this owner's tasks.
    pub fn is_awaited(&self, owner: &Owner) -> bool {
        self.owners.contains_key(owner)
    }

    /// Notes that this process is not idle: it has had a call, or has heard of a change.
    pub(crate) fn note_activity(&self) {
        self.activity.send_replace(());
    }

    pub(crate) fn activity(&self) -> watch::Receiver<()> {
        self.activity.subscribe()
    }

    pub(crate) fn has_waiters(&self) -> bool {
        !self.owners.is_empty()
    }

    /// Subscribe before reading, or a change between the two is missed.
    pub(crate) fn subscribe(&self, owner: &Owner, topic: Topic) -> Subscription {
        let mut topics = self.owners.entry(owner.clone()).or_default();
        let receiver = topics.entry(topic.clone()).or_default().subscribe();
        let _clean_up = CleanUp { signals: self.clone(), owner: owner.clone(), topic };
        Subscription { receiver, _clean_up }
    }
}

pub(crate) struct Subscription {
    // Fields are dropped in order, and the clean-up counts the receivers that are left.
    receiver: watch::Receiver<()>,
    _clean_up: CleanUp,
}

impl Subscription {
    /// Whether there was a change since the last call of this.
    pub(crate) fn take(&mut self) -> bool {
        self.receiver.borrow_and_update().has_changed()
    }

    /// Waits until [`take`](Self::take) would be true.
    pub(crate) async fn changed(&self) {
        let _ = self.receiver.clone().changed().await;
    }
}

/// Removes a topic, and its owner's entry, with their last subscriber.
struct CleanUp {
    signals: Signals,
    owner: Owner,
    topic: Topic,
}

impl Drop for CleanUp {
    fn drop(&mut self) {
        let Entry::Occupied(mut topics) = self.signals.owners.entry(self.owner.clone()) else {
            return;
        };
        if topics.get().get(&self.topic).is_some_and(|sender| sender.receiver_count() == 0) {
            topics.get_mut().remove(&self.topic);
        }
        if topics.get().is_empty() {
            topics.remove();
        }
    }
}

#[cfg(test)]
mod tests {
    use tasks_core::Kind;

    use super::*;

    #[test]
    fn a_change_wakes_only_those_whom_it_concerns() {
        let (signals, owner) = (Signals::default(), Owner::new("owner"));
        let [id, other] = [1, 2].map(|number| TaskId::new(&Kind::BASH, number));
        let topics = [
            Topic::Everything,
            Topic::Task(id.clone()),
            Topic::Task(other),
            Topic::Notices(Notify::Defer),
            Topic::Notices(Notify::Interrupt),
        ];
        let mut waiters = topics.map(|topic| signals.subscribe(&owner, topic));
        let mut woken = |owner: &str, urgency| {
            signals.wake(&Changed { owner: owner.into(), tasks: vec![id.clone()], urgency });
            waiters.each_mut().map(Subscription::take)
        };
        assert_eq!(woken("owner", None), [true, true, false, false, false]);
        assert_eq!(woken("owner", Some(Notify::Wake)), [true, true, false, true, false]);
        assert_eq!(woken("another", Some(Notify::Interrupt)), [false; 5]);
        drop(waiters);
        assert!(!signals.is_awaited(&owner));
    }
}
