//! One conversation's notices, and when they are a reason to wake its host.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tasks_core::{Claim, ListQuery, Notify, Owner, Registry, Result, TaskId, Tasks};
use tokio::time::sleep;
use tool_tasks::{DenyAll, Inbox, Tools};

use crate::{
    Host, Options,
    process::Process,
    state::{Mark, Marks},
};

/// The most bytes of notices in one message, and of the list of live tasks beside them. Hosts keep
/// as little as 10,000 characters of what a hook says.
pub(crate) const MAX_NOTICE_BYTES: usize = 4_500;

/// How often to look again while a turn runs, and while all that is pending is known.
const RECHECK_TURN: Duration = Duration::from_millis(250);
const RECHECK_KNOWN: Duration = Duration::from_secs(1);

/// Pending notices of the kind that wakes a host, by task and number.
pub(crate) type UrgentNotices = HashSet<(TaskId, u64)>;
const MAX_URGENT: usize = 4_096;

/// A conversation's notices, and what earlier hooks have noted about it.
pub(crate) struct Mailbox {
    pub(crate) tasks: Tasks,
    pub(crate) inbox: Inbox,
    pub(crate) marks: Marks,
}

impl Mailbox {
    pub(crate) fn new(registry: Arc<dyn Registry>, owner: Owner, options: &Options) -> Self {
        let marks = Marks::new(&options.state_folder, &owner);
        let (tasks, mut settings) = (Tasks::new(registry, owner), options.tools.clone());
        settings.notice_bytes = settings.notice_bytes.min(MAX_NOTICE_BYTES);
        let inbox = Tools::new(tasks.clone(), DenyAll).with_settings(settings).inbox();
        Self { tasks, inbox, marks }
    }

    /// The notices that are pending as a conversation is opened again. They must not start a turn
    /// that the user did not ask for, so they wait for the first message.
    pub(crate) async fn backlog(&self) -> Result<UrgentNotices> {
        // A durable registry resumes an owner's timers when that owner is heard from.
        self.tasks.list(ListQuery::live()).await?;
        self.urgent().await
    }

    /// Whether a task is live, or a notice is pending, that could wake the host and is not `known`.
    pub(crate) async fn may_wake_later(&self, known: &UrgentNotices) -> Result<bool> {
        // In this order, so that a task that ends between the two is seen by the second.
        let live = self.tasks.list(ListQuery::live()).await?.tasks;
        Ok(live.iter().any(|task| task.notify >= Notify::Wake)
            || !self.urgent().await?.is_subset(known))
    }

    /// Waits until a notice that is not `known` should wake the host, and the host is idle. It
    /// claims no notice.
    ///
    /// A running turn gets its notices from its hooks, and a wake would only cost one more turn.
    pub(crate) async fn until_wake_is_due(
        &self,
        host: Host,
        process: &Process,
        known: &UrgentNotices,
    ) -> Result<UrgentNotices> {
        loop {
            self.inbox.peek(Duration::MAX).await?;
            if self.marks.age(Mark::Busy).is_some_and(|age| !host.0.turn_is_over(process, age)) {
                sleep(RECHECK_TURN).await;
                continue;
            }
            let urgent = self.urgent().await?;
            if !urgent.is_subset(known) {
                return Ok(urgent);
            }
            sleep(RECHECK_KNOWN).await;
        }
    }

    async fn urgent(&self) -> Result<UrgentNotices> {
        let mut look = Claim::default();
        (look.peek, look.urgency, look.limit) = (true, Notify::Wake, MAX_URGENT);
        let claimed = self.tasks.claim(look).await?;
        let urgent = claimed.notices().iter().filter(|notice| notice.task.notify >= Notify::Wake);
        Ok(urgent.map(|notice| (notice.task.id.clone(), notice.number)).collect())
    }
}
