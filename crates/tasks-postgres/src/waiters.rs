//! Those in this process who wait for hints, and listening on their channels.

use std::collections::HashSet;

use dashmap::{DashMap, mapref::one::RefMut};
use tasks_core::Owner;
use tasks_engine::Signals;
use tokio::sync::{Notify, watch};
use tokio_postgres::{Client, Notification};

use crate::hints::{SHARED_CHANNEL, Topic, channel_of, read_changed};

#[derive(Default)]
pub(crate) struct Waiters {
    pub(crate) signals: Signals,
    channels: DashMap<String, Channel>,
    channels_changed: Notify,
}

/// Whom the hints on one channel wake.
enum Channel {
    /// The engine's waiters on this owner.
    Owner(Owner),
    Other(watch::Sender<()>),
}

impl Waiters {
    /// Has [`signals`](Self::signals) hear of other processes' changes to this owner's tasks.
    pub(crate) fn follow(&self, owner: &Owner) {
        self.channel(Topic::Owner(owner), || Channel::Owner(owner.clone()));
    }

    /// Subscribe before reading, or a hint between the two is missed.
    pub(crate) fn subscribe(&self, topic: Topic<'_>) -> watch::Receiver<()> {
        match &*self.channel(topic, || Channel::Other(Default::default())) {
            Channel::Other(sender) => sender.subscribe(),
            Channel::Owner(_) => watch::channel(()).1,
        }
    }

    fn channel(&self, topic: Topic<'_>, new: impl Fn() -> Channel) -> RefMut<'_, String, Channel> {
        self.channels.entry(topic.channel()).or_insert_with(|| {
            self.channels_changed.notify_one();
            new()
        })
    }

    /// Keeps a connection, which has the `current` channels, listening on those that have waiters.
    /// It returns if the connection fails, and may be dropped and called again.
    pub(crate) async fn listen(&self, client: &Client, current: &mut HashSet<String>) {
        loop {
            let channels = self.channels.iter().map(|channel| channel.key().clone());
            let wanted: HashSet<_> = channels.chain([SHARED_CHANNEL.to_owned()]).collect();
            let added = wanted.difference(current).map(|name| format!("LISTEN {name};"));
            let removed = current.difference(&wanted).map(|name| format!("UNLISTEN {name};"));
            let statements: String = added.chain(removed).collect();
            current.retain(|name| wanted.contains(name));
            if !statements.is_empty() && client.batch_execute(&statements).await.is_err() {
                return;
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
            return self.wake(&channel_of(hint.payload()));
        }
        match read_changed(hint.payload()) {
            Some((sender, _)) if sender == own => {}
            Some((_, changed)) => self.signals.wake(&changed),
            None => self.wake(hint.channel()),
        }
    }

    fn wake(&self, channel: &str) {
        match self.channels.get(channel).as_deref() {
            Some(Channel::Owner(owner)) => self.signals.changed(owner),
            Some(Channel::Other(sender)) => sender.send_replace(()),
            None => {}
        }
    }

    /// Also gives up the channels that have no waiter any more.
    pub(crate) fn wake_all(&self) {
        self.signals.all_changed();
        self.channels.retain(|_, channel| {
            let is_awaited = match channel {
                Channel::Owner(owner) => self.signals.is_awaited(owner),
                Channel::Other(sender) => sender.send(()).is_ok(),
            };
            if !is_awaited {
                self.channels_changed.notify_one();
            }
            is_awaited
        });
    }
}
