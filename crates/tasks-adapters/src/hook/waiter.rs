//! A hook that waits in the background of a host, and wakes it by exiting.

use std::{io::Write, pin::pin, time::Duration};

use anyhow::Result;
use tokio::time::{sleep, timeout};

use super::{Hook, Moment, deliver};
use crate::{
    Options,
    adapter::Lifetime,
    mailbox::{Mailbox, UrgentNotices},
    process::Process,
    state::{Mark, Records},
};

/// How long a waiter lives if no later one replaces it.
const MAX_WAIT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// How often a waiter checks that it is still wanted.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

impl Hook {
    pub(super) async fn wake_when_due(
        &self,
        process: &Process,
        mailbox: &Mailbox,
        options: &Options,
        output: impl Write,
    ) -> Result<bool> {
        let Mailbox { tasks, inbox, marks } = mailbox;
        if self.host.0.lifetime(&process.arguments()) == Lifetime::Exits {
            return Ok(false);
        }
        if self.moment == Moment::Idle {
            marks.clear(Mark::Busy);
        }
        let known = if self.moment.is_session_start() {
            mailbox.backlog().await?
        } else {
            UrgentNotices::new()
        };
        marks.set_to(Mark::Waiter, std::process::id());
        // Before a call, the task that it will start is not there yet.
        if self.moment != Moment::BeforeCall && !mailbox.may_wake_later(&known).await? {
            return Ok(false);
        }
        // A wake goes to whichever conversation the user has open by then. After a resume, the
        // server may start later than this hook.
        let is_open = || {
            let records = Records::load(&options.state_folder);
            let server = records.sole_server(self.host, process).filter(|it| it.follows_hooks);
            server.and_then(|it| it.session()).is_none_or(|open| open.owner == *tasks.owner())
        };
        let wanted =
            || process.is_running() && !marks.is_set_by_another_process(Mark::Waiter) && is_open();
        let mut unwanted = pin!(timeout(MAX_WAIT, async {
            while wanted() {
                sleep(RECHECK_INTERVAL).await;
            }
        }));
        loop {
            tokio::select! {
                _ = &mut unwanted => return Ok(false),
                due = mailbox.until_wake_is_due(self.host, process, &known) => due?,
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
