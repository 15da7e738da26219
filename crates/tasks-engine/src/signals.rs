//! "Something changed", within one process. A signal carries no data: waiters read again.

use std::sync::Arc;

use dashmap::DashMap;
use tasks_core::Owner;
use tokio::sync::watch;

/// Wakes this process's waiters. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Signals(Arc<DashMap<Owner, watch::Sender<()>>>);

impl Signals {
    /// Wakes those who wait on this owner's tasks.
    pub fn changed(&self, owner: &Owner) {
        if let Some(sender) = self.0.get(owner) {
            sender.send_replace(());
        }
    }

    /// Wakes every waiter.
    pub fn all_changed(&self) {
        self.0.iter().for_each(|sender| sender.send_replace(()));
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
}

pub(crate) struct Subscription {
    // Dropped first, so that the entry sees it gone.
    receiver: watch::Receiver<()>,
    _entry: Entry,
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

struct Entry(Signals, Owner);

impl Drop for Entry {
    fn drop(&mut self) {
        self.0.0.remove_if(&self.1, |_, sender| sender.receiver_count() == 0);
    }
}
