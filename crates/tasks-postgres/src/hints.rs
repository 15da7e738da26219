//! "Look again", from one process to all others, by `NOTIFY`.
//!
//! A hint says only who should look, and may be lost: whoever waits reads the tables, and a slow poll repeats
//! every hint. Each is sent in a transaction of its own, right behind the write that it announces.
//! Sent inside the write, it would hold a server-wide lock while that commit waits for the disk.

use dashmap::DashMap;
use tasks_core::{Owner, TaskId};
use tasks_engine::{Changed, Signals};
use tokio::sync::watch;

pub(crate) const LISTEN: &str = "LISTEN tasks";
pub(crate) const NOTIFY: &str = "SELECT pg_notify('tasks', hint) FROM unnest($1::text[]) hint";

const OWNER: &str = "owner ";
const CHANGED: &str = "changed ";
/// PostgreSQL refuses a payload of this size.
const MAX_PAYLOAD: usize = 8000;

/// The hints for a write: which tasks it changed, if that fits, and then whose they are. Release 1
/// sends and knows only the second.
pub(crate) fn hints_of(changed: &Changed) -> Vec<String> {
    let exact = serde_json::to_string(changed).map(|json| format!("{CHANGED}{json}")).ok();
    let exact = exact.filter(|payload| payload.len() < MAX_PAYLOAD);
    exact.into_iter().chain([Hint::Owner(changed.owner()).payload()]).collect()
}

/// What has changed.
#[derive(Clone, Copy)]
pub(crate) enum Hint<'a> {
    Owner(&'a Owner),
    Output(&'a TaskId),
    /// Some pool may have a task that is ready.
    Queue,
    /// This runner has a command.
    Command(&'a str),
    /// This command has a reply.
    Reply(i64),
}

impl Hint<'_> {
    pub(crate) fn payload(self) -> String {
        match self {
            Self::Owner(owner) => format!("{OWNER}{owner}"),
            Self::Output(task) => format!("output {task}"),
            Self::Queue => "queue".to_owned(),
            Self::Command(runner) => format!("command {runner}"),
            Self::Reply(id) => format!("reply {id}"),
        }
    }
}

/// Those in this process who wait for hints.
#[derive(Default)]
pub(crate) struct Waiters {
    pub(crate) signals: Signals,
    others: DashMap<String, watch::Sender<()>>,
}

impl Waiters {
    /// Subscribe before reading, or a hint between the two is missed.
    pub(crate) fn subscribe(&self, hint: Hint<'_>) -> watch::Receiver<()> {
        self.others.entry(hint.payload()).or_default().subscribe()
    }

    /// Takes one hint. `covered` is the owner that the hint before it was exact about, if any. One
    /// write's hints arrive together and in order.
    pub(crate) fn wake(&self, payload: &str, covered: &mut Option<Owner>) {
        let before = covered.take();
        if let Some(Ok(changed)) =
            payload.strip_prefix(CHANGED).map(serde_json::from_str::<Changed>)
        {
            self.signals.wake(&changed);
            *covered = Some(changed.owner().clone());
        } else if let Some(owner) = payload.strip_prefix(OWNER).map(Owner::from) {
            if before.as_ref() != Some(&owner) {
                self.signals.changed(&owner);
            }
        } else if let Some(sender) = self.others.get(payload) {
            sender.send_replace(());
        }
    }

    /// Also forgets the hints that nobody waits for any more.
    pub(crate) fn wake_all(&self) {
        self.signals.all_changed();
        self.others.retain(|_, sender| sender.send(()).is_ok());
    }
}
