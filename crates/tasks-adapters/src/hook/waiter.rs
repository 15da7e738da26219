//! A hook that waits in the background of a host, and wakes it by exiting.

use std::{io::Write, pin::pin, time::Duration};

use anyhow::Result;
use tasks_core::{Claim, ListQuery, Notice, Notify, Tasks};
use tokio::time::{sleep, timeout};
use tool_tasks::Inbox;

use super::{Conversation, Hook, Mailbox, Moment, deliver};
use crate::{
    Host,
    adapter::Lifetime,
    process::Process,
    state::{Mark, Marks, Record},
};

/// How long a waiter lives if no later one replaces it.
const WAITER_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// How often a waiter checks that it is still wanted.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// How often to look again while a notice is pending that cannot wake the host yet.
const RECHECK: Duration = Duration::from_millis(250);

impl Hook {
    pub(super) async fn wake_when_due(
        &self,
        conversation: &Conversation,
        Mailbox { tasks, inbox, marks }: &Mailbox,
        output: impl Write,
    ) -> Result<bool> {
        let process = &conversation.process;
        if self.host.0.lifetime(&process.arguments()) == Lifetime::Exits {
            return Ok(false);
        }
        if self.moment == Moment::Idle {
            marks.clear(Mark::Busy);
        }
        marks.set(Mark::Waiter);
        if !may_wake_later(tasks).await? {
            return Ok(false);
        }
        // A wake goes to whichever conversation the user has open by then.
        let is_open = || {
            let session = conversation.server.as_ref().and_then(Record::session);
            session.is_none_or(|session| session.owner == *tasks.owner())
        };
        let wanted = || process.is_running() && !marks.is_anothers(Mark::Waiter) && is_open();
        let mut retired = pin!(timeout(WAITER_LIFE, async {
            while wanted() {
                sleep(HEARTBEAT).await;
            }
        }));
        loop {
            tokio::select! {
                _ = &mut retired => return Ok(false),
                due = until_wake_is_due(inbox, marks, self.host, process) => due?,
            };
            if !wanted() {
                return Ok(false);
            }
            if let Some(message) = inbox.try_wake().await? {
                let text = message.text().to_string();
                return deliver(output, &text, Some(message)).await.map(|()| true);
            }
        }
    }
}

/// Whether a task is live, or a notice is pending, that would wake the host if the budget allowed.
async fn may_wake_later(tasks: &Tasks) -> Result<bool> {
    let mut look = Claim::default();
    (look.peek, look.urgency) = (true, Notify::Wake);
    // In this order, so that a task that ends between the two is seen by the second.
    let live = tasks.list(ListQuery::live()).await?.tasks;
    Ok(live.iter().any(|task| task.notify >= Notify::Wake)
        || !tasks.claim(look).await?.notices().is_empty())
}

/// Waits until notices are pending that should wake the host, and it is idle. It takes nothing.
///
/// A running turn gets its notices from its hooks, and a wake would only cost it one more.
pub(crate) async fn until_wake_is_due(
    inbox: &Inbox,
    marks: &Marks,
    host: Host,
    process: &Process,
) -> tasks_core::Result<Vec<Notice>> {
    loop {
        let notices = inbox.peek(Duration::MAX).await?;
        let is_idle = || marks.age(Mark::Busy).is_none_or(|age| host.0.turn_is_over(process, age));
        if !notices.is_empty() && is_idle() {
            return Ok(notices);
        }
        sleep(RECHECK).await;
    }
}
