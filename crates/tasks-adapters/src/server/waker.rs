//! Waking a host that takes messages from the server.

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::Result;
use tasks_core::{Claim, Notice, Notify, TaskId, Tasks};
use tokio::time::sleep;
use tool_tasks::{DenyAll, Inbox, Tools};

use crate::{
    Host, Options,
    adapter::Messenger,
    hook::{WAKE_PREFIX, until_wake_is_due},
    state::{Mark, Marks, Record},
};

/// The pause while notices are pending that another wake would not help.
const RECHECK: Duration = Duration::from_secs(1);

/// The pause after a failure. The wake budget slows further attempts.
const RETRY: Duration = Duration::from_secs(5);

/// Starts a turn in one conversation whenever one is due.
pub(super) struct Waker {
    host: Host,
    messenger: Arc<dyn Messenger>,
    server: Record,
    tasks: Tasks,
    inbox: Inbox,
    marks: Marks,
    /// The pending notices that the last message pointed at.
    announced: HashSet<(TaskId, u64)>,
}

impl Waker {
    pub(super) fn new(
        host: Host,
        messenger: Arc<dyn Messenger>,
        server: Record,
        tasks: Tasks,
        options: &Options,
    ) -> Self {
        let inbox = Tools::new(tasks.clone(), DenyAll).with_settings(options.tools.clone()).inbox();
        let marks = Marks::new(&options.state_folder, tasks.owner());
        Self { host, messenger, server, tasks, inbox, marks, announced: HashSet::new() }
    }

    /// Runs until it is aborted.
    pub(super) async fn run(mut self) {
        loop {
            if let Err(error) = self.wake_once().await {
                tracing::warn!("cannot wake {}: {error:#}", self.host);
                sleep(RETRY).await;
            }
        }
    }

    async fn wake_once(&mut self) -> Result<()> {
        let due = until_wake_is_due(&self.inbox, &self.marks, self.host, &self.server.host).await?;
        let mut urgent = due.iter().filter(|notice| notice.task.notify >= Notify::Wake);
        let is_left = self.server.session().is_some_and(|open| open.owner != *self.tasks.owner());
        if is_left || urgent.all(|notice| self.announced.contains(&identity(notice))) {
            sleep(RECHECK).await;
            Ok(())
        } else if self.messenger.speaks_as_user() {
            self.point_at(&due).await
        } else {
            self.send_notices().await
        }
    }

    async fn send_notices(&self) -> Result<()> {
        let Some(message) = self.inbox.try_wake().await? else { return Ok(()) };
        self.messenger.send(self.tasks.owner(), message.text()).await?;
        // No hook says that this turn has begun.
        self.marks.set(Mark::Busy);
        Ok(message.commit().await?)
    }

    /// Pays for a wake, and says which tasks have news. Their notices stay pending, and reach the
    /// model through the hook of that turn or with its next tool result.
    async fn point_at(&mut self, due: &[Notice]) -> Result<()> {
        let mut claim = Claim::default();
        (claim.urgency, claim.wake) = (Notify::Wake, true);
        let claimed = self.tasks.claim(claim).await?;
        let notices = claimed.notices().to_vec();
        claimed.release().await?;
        // There are none if another deliverer was quicker.
        if !notices.is_empty() {
            self.messenger.send(self.tasks.owner(), &pointer(&notices)).await?;
            self.announced = notices.iter().chain(due).map(identity).collect();
        }
        Ok(())
    }
}

/// The model takes this for its user's own words, so it holds nothing that a task wrote.
fn pointer(notices: &[Notice]) -> String {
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

fn identity(notice: &Notice) -> (TaskId, u64) {
    (notice.task.id.clone(), notice.number)
}
