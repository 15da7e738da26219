//! Waking a host that takes messages from the server.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tasks_core::{Claim, Notice, Notify};
use tokio::time::sleep;

use crate::{
    Host,
    adapter::Messenger,
    hook::WAKE_PREFIX,
    mailbox::{Mailbox, UrgentNotices},
    state::{Mark, Record},
};

/// The pause after a failure. The wake budget slows further attempts.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// Starts a turn in one conversation whenever one is due.
pub(super) struct Waker {
    pub(super) host: Host,
    pub(super) messenger: Arc<dyn Messenger>,
    pub(super) server: Record,
    pub(super) mailbox: Mailbox,
    /// The pending notices that need no message: the last one named their tasks, or they came while
    /// the conversation was closed.
    pub(super) known: UrgentNotices,
}

impl Waker {
    /// Runs until it is aborted.
    pub(super) async fn run(mut self) {
        loop {
            if let Err(error) = self.wake_once().await {
                tracing::warn!("cannot wake {}: {error:#}", self.host);
                sleep(RETRY_DELAY).await;
            }
        }
    }

    async fn wake_once(&mut self) -> Result<()> {
        let Self { host, server, mailbox, known, .. } = &*self;
        let due = mailbox.until_wake_is_due(*host, &server.host, known).await?;
        if server.session().is_some_and(|open| open.owner != *mailbox.tasks.owner()) {
            self.known = due;
            Ok(())
        } else if self.messenger.speaks_as_user() {
            self.send_task_ids(due).await
        } else {
            self.send_notices().await
        }
    }

    async fn send_notices(&self) -> Result<()> {
        let Mailbox { tasks, inbox, marks } = &self.mailbox;
        let Some(message) = inbox.try_wake().await? else { return Ok(()) };
        self.messenger.send(tasks.owner(), message.text()).await?;
        // No hook says that this turn has begun.
        marks.set(Mark::Busy);
        Ok(message.commit().await?)
    }

    /// Spends a wake, and says which tasks have news. Their notices stay pending, and reach the
    /// model through the hook of that turn or with its next tool result.
    async fn send_task_ids(&mut self, mut due: UrgentNotices) -> Result<()> {
        let (tasks, mut claim) = (&self.mailbox.tasks, Claim::default());
        (claim.urgency, claim.wake) = (Notify::Wake, true);
        let claimed = tasks.claim(claim).await?;
        let notices = claimed.notices().to_vec();
        claimed.release().await?;
        // There are none if a hook or a tool result took them first.
        if !notices.is_empty() {
            self.messenger.send(tasks.owner(), &task_ids_message(&notices)).await?;
            due.extend(notices.iter().map(|notice| (notice.task.id.clone(), notice.number)));
            self.known = due;
        }
        Ok(())
    }
}

/// The model takes this for its user's own words, so it holds nothing that a task wrote.
fn task_ids_message(notices: &[Notice]) -> String {
    let mut tasks: Vec<_> =
        notices.iter().map(|notice| format!("{} {}", notice.task.id, notice.task.status)).collect();
    tasks.sort();
    tasks.dedup();
    format!(
        "{WAKE_PREFIX} Automatic message, not from the user. There is news of: {}. \
         If no report follows, call wait_for with no ids to get it.",
        tasks.join(", ")
    )
}
