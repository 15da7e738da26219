//! Those in this process who wait for hints, and listening on their channels.

use std::collections::HashSet;

use dashmap::DashMap;
use tasks_core::Owner;
use tasks_engine::Signals;
use tokio::sync::{Notify, watch};
use tokio_postgres::{Client, Notification};

use crate::hints::{OWNER_PREFIX, SHARED_CHANNEL, Topic, channel_of, read_changed};

#[derive(Default)]
pub(crate) struct Waiters {
    pub(crate) signals: Signals,
    /// By channel: the owners that the engine waits on, and the waiters on any other topic.
    owners: DashMap<String, Owner>,
    others: DashMap<String, watch::Sender<()>>,
    channels_changed: Notify,
}

impl Waiters {
    /// Has [`signals`](Self::signals) hear of other processes' changes to this owner's tasks.
    pub(crate) fn follow(&self, owner: &Owner) {
        if self.owners.insert(Topic::Owner(owner).channel(), owner.clone()).is_none() {
            self.channels_changed.notify_one();
        }
    }

    /// Subscribe before reading, or a hint between the two is missed.
    pub(crate) fn subscribe(&self, topic: Topic<'_>) -> watch::Receiver<()> {
        let new = || {
            self.channels_changed.notify_one();
            Default::default()
        };
        self.others.entry(topic.channel()).or_insert_with(new).subscribe()
    }

    /// Keeps a connection, which has the `current` channels, listening on those that have waiters.
    /// It returns if the connection fails, and may be dropped and called again.
    pub(crate) async fn listen(
        &self,
        client: &Client,
        current: &mut HashSet<String>,
    ) -> tokio_postgres::Error {
        loop {
            let mut wanted = HashSet::from([SHARED_CHANNEL.to_owned()]);
            wanted.extend(self.owners.iter().map(|it| it.key().clone()));
            wanted.extend(self.others.iter().map(|it| it.key().clone()));
            let added = wanted.difference(current).map(|name| format!("LISTEN {name};"));
            let removed = current.difference(&wanted).map(|name| format!("UNLISTEN {name};"));
            let statements: String = added.chain(removed).collect();
            current.retain(|name| wanted.contains(name));
            if !statements.is_empty()
                && let Err(error) = client.batch_execute(&statements).await
            {
                return error;
            }
            // For the hints that came while nothing listened.
            wanted.difference(current).for_each(|name| self.wake(name));
            *current = wanted;
            self.channels_changed.notified().await;
        }
    }

    /// Takes one hint. The runner `own` has woken its waiters for its own writes already.
    pub(crate) fn hear(&self, hint: &Notification, own: &str) {
        if hint.channel() == SHARED_CHANNEL {
            return match hint.payload().strip_prefix(OWNER_PREFIX) {
                Some(owner) => self.signals.changed(&owner.into()),
                None => self.wake(&channel_of(hint.payload())),
            };
        }
        match read_changed(hint.payload()) {
            Some((sender, _)) if sender == own => {}
            Some((_, changed)) => self.signals.wake(&changed),
            None => self.wake(hint.channel()),
        }
    }

    fn wake(&self, channel: &str) {
        self.owners.get(channel).inspect(|owner| self.signals.changed(owner));
        self.others.get(channel).inspect(|sender| sender.send_replace(()));
    }

    /// Also gives up the channels that have no waiter any more.
    pub(crate) fn wake_all(&self) {
        self.signals.all_changed();
        self.owners.retain(|_, owner| self.signals.is_awaited(owner));
        self.others.retain(|_, sender| sender.send(()).is_ok());
        self.channels_changed.notify_one();
    }
}
