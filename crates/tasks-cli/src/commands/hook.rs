//! `tasks hook`: hands a conversation's pending notices to its host.
//!
//! Notices are committed only after they are written, so a hook that dies loses none.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use tasks_core::{Claim, ListQuery, Notify, Owner, Tasks};
use tokio::time::{sleep, timeout};
use tool_tasks::{DenyAll, Inbox, Message, Tools};

use crate::{
    hosts::{
        Conversation, Event, Host, HostName, Mark, Marks, Moment, Process, Records,
        until_wake_is_due,
    },
    settings::Settings,
    wiring::{self, Role},
};

/// The host waits for a hook, so each of its steps gives up after this long.
const PATIENCE: Duration = Duration::from_secs(10);

/// How long a waiter lives if no later turn replaces it.
const WAITER_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// How often a waiter checks that its host runs and that no newer waiter has started.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Answer a host's hook with the pending notices; `tasks setup` installs it
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The host that runs the hook
    #[arg(value_enum, ignore_case = true)]
    host: HostName,
    /// Wait until the idle model should be woken, then write the notices to stderr and exit 2
    #[arg(long)]
    wait: bool,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let reading = tokio::task::spawn_blocking(|| Event::read(io::stdin().lock()));
    let event = timeout(PATIENCE, reading).await.context("no hook input came on stdin")???;
    let host = args.host.host();
    let Some(moment) = event.moment(host) else { return Ok(ExitCode::SUCCESS) };
    let slow = "the store is too slow; the notices stay pending";
    let found =
        timeout(PATIENCE, Hook::find(args.host, &event, settings)).await.context(slow)??;
    let Some(hook) = found else { return Ok(ExitCode::SUCCESS) };
    if args.wait {
        return hook.wait(host).await;
    }
    let spoke = timeout(PATIENCE, hook.answer(host, &event, moment)).await.context(slow).flatten();
    // Only now is the host idle. Any sooner, a waker would go for the notices that this hook takes.
    match (moment, &spoke) {
        (Moment::TurnEnd, Ok(true)) => hook.marks.set(Mark::Busy),
        (Moment::TurnEnd | Moment::SessionStart, _) => _ = hook.marks.clear(Mark::Busy),
        _ => {}
    }
    spoke.map(|_| ExitCode::SUCCESS)
}

/// A hook that has found its conversation.
struct Hook {
    tasks: Tasks,
    inbox: Inbox,
    marks: Marks,
    host_process: Process,
}

impl Hook {
    async fn find(name: HostName, event: &Event, settings: &Settings) -> Result<Option<Self>> {
        if !settings.home.exists() && settings.database_url.is_none() {
            return Ok(None);
        }
        let store = wiring::open(settings, Role::Visitor).await?;
        let records = Records::load(&settings.home);
        // A host's subagent has a transcript of its own, and must not take its parent's notices.
        let subagent = event.agent_id.as_deref().filter(|id| !id.is_empty());
        let id = subagent.or(event.session_id.as_deref()).filter(|id| !id.is_empty());

        let mut found = id.and_then(|id| records.by_id(id));
        if let (None, Some(id)) = (&found, id) {
            // A resumed conversation has tasks before its new server has had a call.
            let mut query = ListQuery::default();
            query.limit = 1;
            if !store.tasks(Owner::new(id)).list(query).await?.tasks.is_empty() {
                let host = Process::ancestors().next();
                found = host.map(|host| Conversation { owner: Owner::new(id), host });
            }
        }
        if found.is_none() && subagent.is_none() {
            found = records.by_ancestry(name, Process::ancestors());
        }
        let reachable = |found: &Conversation| {
            settings.confined_to.as_ref().is_none_or(|owner| *owner == found.owner)
                || records.runs_inside_our_task(found)
        };
        Ok(found.filter(reachable).map(|Conversation { owner, host }| {
            let marks = Marks::new(&settings.home, &owner);
            let tasks = store.tasks(owner);
            let tools = Tools::new(tasks.clone(), DenyAll).with_settings(settings.tools.clone());
            Self { tasks, inbox: tools.inbox(), marks, host_process: host }
        }))
    }

    /// Tells whether it had something to show to the model.
    async fn answer(&self, host: &dyn Host, event: &Event, moment: Moment) -> Result<bool> {
        match moment {
            Moment::Compaction => {
                self.marks.set(Mark::Digest);
                return Ok(false);
            }
            Moment::Prompt | Moment::Step => self.marks.set(Mark::Busy),
            Moment::TurnEnd | Moment::SessionStart => {}
        }
        if moment == Moment::Prompt && event.is_from_user() {
            self.refill_wakes().await?;
        }
        if !host.hears(moment) {
            return Ok(false);
        }
        let (digest, message) = match moment {
            Moment::TurnEnd => (None, self.inbox.try_wake().await?),
            _ if self.marks.clear(Mark::Digest) || moment == Moment::SessionStart => {
                (self.inbox.digest().await?, self.inbox.take().await?)
            }
            _ => (None, self.inbox.take().await?),
        };
        let texts: Vec<_> =
            digest.as_deref().into_iter().chain(message.as_ref().map(Message::text)).collect();
        if texts.is_empty() {
            return Ok(false);
        }
        let answer = event.answer(moment, &texts.join("\n")).to_string();
        deliver(io::stdout(), &answer, message).await.map(|()| true)
    }

    /// Waits in the background of an idle host. Exit code 2 tells the host to start a turn.
    async fn wait(&self, host: &dyn Host) -> Result<ExitCode> {
        if !host.stays_up(&self.host_process.arguments()) {
            return Ok(ExitCode::SUCCESS);
        }
        self.marks.clear(Mark::Busy);
        self.marks.set(Mark::Waiter);
        // In this order, so that a task that ends between the two is seen by the second.
        let live = self.tasks.list(ListQuery::live()).await?.tasks;
        if live.iter().all(|task| task.notify < Notify::Wake) && !self.has_reason_to_wake().await? {
            return Ok(ExitCode::SUCCESS);
        }
        let wanted = || self.host_process.is_running() && !self.marks.is_anothers(Mark::Waiter);
        let mut retired = std::pin::pin!(timeout(WAITER_LIFE, async {
            while wanted() {
                sleep(HEARTBEAT).await;
            }
        }));
        loop {
            tokio::select! {
                _ = &mut retired => return Ok(ExitCode::SUCCESS),
                due = until_wake_is_due(&self.inbox, &self.marks) => due?,
            };
            if !wanted() {
                return Ok(ExitCode::SUCCESS);
            }
            if let Some(message) = self.inbox.try_wake().await? {
                let text = message.text().to_string();
                deliver(io::stderr(), &text, Some(message)).await?;
                return Ok(ExitCode::from(2));
            }
        }
    }

    async fn refill_wakes(&self) -> Result<()> {
        let mut claim = Claim::default();
        (claim.refill, claim.limit) = (true, 0);
        Ok(self.tasks.claim(claim).await?.release().await?)
    }

    /// Whether a notice is pending that would wake the host if the budget allowed.
    async fn has_reason_to_wake(&self) -> Result<bool> {
        let mut claim = Claim::default();
        (claim.peek, claim.urgency) = (true, Notify::Wake);
        Ok(!self.tasks.claim(claim).await?.notices().is_empty())
    }
}

/// Writes `text`, which holds `message`, and only then marks the message as told.
async fn deliver(mut output: impl Write, text: &str, message: Option<Message>) -> Result<()> {
    let written = output.write_all(format!("{text}\n").as_bytes()).and_then(|()| output.flush());
    match (message, &written) {
        // The host has the text and must use it, even if the notices will come a second time.
        (Some(message), Ok(())) => _ = message.commit().await,
        (Some(message), Err(_)) => message.release().await?,
        (None, _) => {}
    }
    written.context("the host no longer reads this hook")
}
