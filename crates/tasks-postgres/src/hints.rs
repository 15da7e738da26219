//! "Look again", from one process to those that it concerns, by `NOTIFY`.
//!
//! A hint says only who should look, and may be lost: whoever waits reads the tables, and a slow
//! poll repeats every hint. Hints are sent in a transaction of their own, right behind the write
//! that they announce. Sent inside it, they would hold a server-wide lock while it waits for the disk.

use std::hash::Hasher;

use fnv::FnvHasher;
use tasks_core::{Owner, TaskId};
use tasks_engine::Changed;
use tokio_postgres::Statement;

use crate::{connect::Client, fault::Fault};

/// The one channel of release 1, on which the payload names the topic.
pub(crate) const SHARED_CHANNEL: &str = "tasks";
/// Ends the name of each runner that sends and listens on a channel for each topic.
pub(crate) const RUNNER_MARK: &str = "+";
pub(crate) const OWNER_PREFIX: &str = "owner ";

/// The shared channel wakes every process, so it is used only while a runner of release 1 lives.
const NOTIFY: &str = "
    SELECT pg_notify(channel, payload) FROM unnest($1::text[], $2::text[]) hints (channel, payload)
    WHERE channel <> $3 OR EXISTS (SELECT FROM tasks.runners WHERE right(name, 1) <> $4)";
/// PostgreSQL refuses a payload of this size.
const MAX_PAYLOAD: usize = 8000;

/// What has changed.
#[derive(Clone, Copy)]
pub(crate) enum Topic<'a> {
    Owner(&'a Owner),
    Output(&'a TaskId),
    /// This pool may have a task that is ready.
    Pool(&'a str),
    /// Any pool may.
    AnyPool,
    /// This runner has a command.
    Command(&'a str),
    /// This command has a reply.
    Reply(i64),
}

impl Topic<'_> {
    pub(crate) fn channel(self) -> String {
        channel_of(&self.name())
    }

    fn name(self) -> String {
        match self {
            Self::Owner(owner) => format!("{OWNER_PREFIX}{owner}"),
            Self::Output(task) => format!("output {task}"),
            Self::Pool(pool) => format!("pool {pool}"),
            Self::AnyPool => "queue".to_owned(),
            Self::Command(runner) => format!("command {runner}"),
            Self::Reply(id) => format!("reply {id}"),
        }
    }
}

/// A channel's name has at most 63 bytes, and a topic's can be longer.
pub(crate) fn channel_of(topic: &str) -> String {
    let mut hash = FnvHasher::default();
    hash.write(topic.as_bytes());
    format!("tasks_{:016x}", hash.finish())
}

/// Hints to send together. PostgreSQL drops those that repeat another.
#[derive(Default)]
pub(crate) struct Hints {
    channels: Vec<String>,
    payloads: Vec<String>,
}

impl Hints {
    pub(crate) fn add(&mut self, topic: Topic<'_>) {
        self.add_with(topic, String::new());
    }

    /// Says which of an owner's tasks `sender` has changed, if that fits.
    pub(crate) fn add_changed(&mut self, sender: &str, changed: &Changed) {
        let payload = serde_json::to_string(&(sender, changed)).ok();
        let payload = payload.filter(|it| it.len() < MAX_PAYLOAD).unwrap_or_default();
        self.add_with(Topic::Owner(changed.owner()), payload);
    }

    fn add_with(&mut self, topic: Topic<'_>, payload: String) {
        let in_release_1 = if let Topic::Pool(_) = topic { Topic::AnyPool } else { topic };
        self.channels.extend([topic.channel(), SHARED_CHANNEL.to_owned()]);
        self.payloads.extend([payload, in_release_1.name()]);
    }

    /// The statement that [`send`](Self::send) takes.
    pub(crate) async fn prepare(client: &Client) -> Result<Statement, Fault> {
        Ok(client.prepare_cached(NOTIFY).await?)
    }

    /// A lost hint is no failure.
    pub(crate) async fn send(&self, client: &Client, notify: &Statement) {
        let _ = client
            .execute(notify, &[&self.channels, &self.payloads, &SHARED_CHANNEL, &RUNNER_MARK])
            .await;
    }
}

/// Reads the payload of [`Hints::add_changed`].
pub(crate) fn read_changed(payload: &str) -> Option<(&str, Changed)> {
    serde_json::from_str(payload).ok()
}
