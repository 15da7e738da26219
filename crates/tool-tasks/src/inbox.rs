//! Getting notices to the model, whether it is busy or idle.

use std::{sync::Arc, time::Duration};

use tasks_core::{Claim, Claimed, ListQuery, Notice, Notify, Receipt, Result, Snapshot, Status};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{Hold, Message, Tools, message::compose, text::status_lines};

/// One owner's notices. Cloning it is cheap, and dropping any of its futures loses no notice.
///
/// | When | Call |
/// |---|---|
/// | between two steps of a turn | [`take`](Self::take) |
/// | idle, with a prompt that stays live | [`wake`](Self::wake), and [`user_spoke`](Self::user_spoke) for each message |
/// | a blocking prompt has returned | [`prepend`](Self::prepend) |
/// | about to exit | [`settle`](Self::settle) |
/// | the context was compacted | [`digest`](Self::digest) |
///
/// A woken turn can start work that wakes it again. So each wake is paid from the owner's
/// [budget](tasks_core::Limits::max_wakes), and waits while that is empty.
#[derive(Clone, Debug)]
pub struct Inbox {
    pub(crate) tools: Tools,
}

impl Inbox {
    /// Whatever is pending, for a model that is in a turn anyway. It does not wait.
    pub async fn take(&self) -> Result<Option<Message>> {
        self.message(Claim::default()).await
    }

    /// Waits up to `limit` for a reason to start a turn, and for the notices that come with it.
    ///
    /// A notice that is already pending counts, so none is stranded while a turn closes.
    pub async fn wake(&self, limit: Duration) -> Result<Option<Message>> {
        self.next(Notify::Wake, deadline(limit)).await
    }

    /// As [`wake`](Self::wake) without any waiting, to decide whether a turn may close.
    pub async fn try_wake(&self) -> Result<Option<Message>> {
        self.message(waking(Notify::Wake)).await
    }

    /// Waits as [`wake`](Self::wake) does, but takes and spends nothing: for a waker that only
    /// prods the host. The list is empty if `limit` passes.
    pub async fn peek(&self, limit: Duration) -> Result<Vec<Notice>> {
        let (claim, deadline) = (waking(Notify::Wake), deadline(limit));
        while self.batch(&claim, deadline).await? {
            let notices = self.pending(&claim, Instant::now()).await?;
            if !notices.is_empty() {
                return Ok(notices);
            }
        }
        Ok(Vec::new())
    }

    /// Reports a message from the user. It ends the model's blocking waits, refills the wake
    /// budget, and returns what is pending, to go ahead of that message.
    pub async fn user_spoke(&self) -> Result<Option<Message>> {
        self.end_waits();
        let mut claim = Claim::default();
        claim.refill = true;
        self.message(claim).await
    }

    /// The user's message with pending notices before it: all that a host with a blocking prompt
    /// needs. They count as told at once; use [`user_spoke`](Self::user_spoke) to commit later.
    pub async fn prepend(&self, user_text: &str) -> Result<String> {
        let Some(message) = self.user_spoke().await? else { return Ok(user_text.to_owned()) };
        let text = format!("{}\n\n{user_text}", message.text());
        message.commit().await?;
        Ok(text)
    }

    /// Commits a [message](Message::into_claimed) by its receipt, in order with the owner's calls.
    // For the MCP server alone, and no part of the API.
    #[doc(hidden)]
    pub async fn commit(&self, receipt: Receipt) -> Result<()> {
        self.tools.in_flight.commit(self.tools.tasks.reclaim(receipt)).await
    }

    /// Makes the calls that are waiting return now, because the user has something to say.
    pub fn end_waits(&self) {
        self.tools.in_flight.user_spoke.send_replace(());
    }

    /// Stops wakes in this process while the guard lives, as when the user is being asked something.
    pub fn hold(&self) -> Hold {
        self.tools.in_flight.hold_wakes()
    }

    /// Resolves once a task with [`Notify::Interrupt`] has a notice pending, so that a busy host can
    /// break off and [`take`](Self::take) it.
    pub async fn interrupted(&self) -> Result<()> {
        let mut claim = Claim::default();
        claim.urgency = Notify::Interrupt;
        self.pending(&claim, deadline(Duration::MAX)).await.map(drop)
    }

    /// A reminder of the live tasks, if there are any, to put back after a context is compacted.
    pub async fn digest(&self) -> Result<Option<String>> {
        let live = self.tools.tasks.list(ListQuery::live()).await?.tasks;
        let lines = status_lines(&live, self.tools.settings.notice_bytes);
        Ok((!live.is_empty()).then(|| {
            format!(
                "Automatic reminder, not from the user. These tasks of yours are live:\n{lines}"
            )
        }))
    }

    /// For a host with no user to return to, when the model has ended its turn: the next message to
    /// continue with, or `None` once nothing is left to wait for or `limit` has passed.
    ///
    /// It does not wait for tasks that are detached, silent, paused or waiting for input. A server or
    /// a repeating timer keeps it waiting until `limit`.
    pub async fn settle(&self, limit: Duration) -> Result<Option<Message>> {
        let (tasks, deadline) = (&self.tools.tasks, deadline(limit));
        loop {
            let live = tasks.list(ListQuery::live()).await?;
            let is_busy = live.tasks.iter().any(will_report);
            if !is_busy && self.pending(&Claim::default(), Instant::now()).await?.is_empty() {
                return Ok(None);
            }
            // No user's message is coming for deferred notices to ride with, so they go last.
            let claim = waking(if is_busy { Notify::Wake } else { Notify::Defer });
            let mut change = ListQuery::default();
            change.changed_since = Some(live.revision);
            change.wait = deadline.saturating_duration_since(Instant::now());
            tokio::select! {
                pending = self.pending(&claim, deadline) => drop(pending?),
                changed = tasks.list(change) => drop(changed?),
            }
            let message = self.next(claim.urgency, Instant::now()).await?;
            if message.is_some() || Instant::now() >= deadline {
                return Ok(message);
            }
        }
    }

    /// The notices that `claim` would get, as soon as there are any. None at the deadline.
    pub(crate) async fn pending(&self, claim: &Claim, deadline: Instant) -> Result<Vec<Notice>> {
        let mut held = self.tools.in_flight.held.subscribe();
        // Only the held tasks that turn out to have notices, so that the end of any other hold does
        // not wake this waiter.
        let mut except = Vec::new();
        loop {
            held.mark_unchanged();
            except.retain(|id| held.borrow().has(id));
            let mut look = claim.clone();
            (look.peek, look.except) = (true, except.clone());
            look.wait = deadline.saturating_duration_since(Instant::now());
            let is_blocked = self.is_blocked(claim);
            let seen = tokio::select! {
                biased;
                _ = held.changed(), if is_blocked || !except.is_empty() => continue,
                () = sleep_until(deadline), if is_blocked => None,
                seen = self.tools.tasks.claim(look), if !is_blocked => Some(seen?),
            };
            let seen = seen.as_ref().map_or(&[][..], Claimed::notices).iter().cloned();
            let (withheld, notices): (Vec<_>, Vec<_>) =
                seen.partition(|notice| held.borrow().has(&notice.task.id));
            except.extend(withheld.iter().map(|notice| notice.task.id.clone()));
            if !self.is_blocked(claim) && notices.iter().any(|it| it.task.notify >= claim.urgency) {
                return Ok(notices);
            }
            if withheld.is_empty() && Instant::now() >= deadline {
                return Ok(Vec::new());
            }
        }
    }

    async fn next(&self, urgency: Notify, deadline: Instant) -> Result<Option<Message>> {
        let claim = waking(urgency);
        while self.batch(&claim, deadline).await? {
            if let Some(message) = self.message(claim.clone()).await? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// Waits for a notice, then for those that come with it. False at the deadline.
    async fn batch(&self, claim: &Claim, deadline: Instant) -> Result<bool> {
        let notices = self.pending(claim, deadline).await?;
        let reasons = notices.iter().filter(|notice| notice.task.notify >= claim.urgency);
        let Some(first) = reasons.map(|notice| notice.at).min() else { return Ok(false) };
        let rest = self.tools.settings.batch.saturating_sub(first.elapsed().unwrap_or_default());
        if !rest.is_zero() && notices.iter().all(|it| it.task.notify != Notify::Interrupt) {
            sleep(rest).await;
        }
        Ok(true)
    }

    async fn message(&self, claim: Claim) -> Result<Option<Message>> {
        if self.is_blocked(&claim) {
            return Ok(None);
        }
        let Tools { tasks, in_flight, settings, .. } = &self.tools;
        let mut claimed = in_flight.claim(tasks, claim, Duration::MAX).await?;
        let text = compose(tasks, &mut claimed, settings.notice_bytes).await;
        Ok(text.map(|text| Message { text, claimed, in_flight: Arc::clone(in_flight) }))
    }

    fn is_blocked(&self, claim: &Claim) -> bool {
        claim.wake && self.tools.in_flight.held.borrow().wakes()
    }
}

fn waking(urgency: Notify) -> Claim {
    let mut claim = Claim::default();
    (claim.urgency, claim.wake) = (urgency, true);
    claim
}

/// Whether a task is on its way to a notice without the model's help.
fn will_report(task: &Snapshot) -> bool {
    let is_moving = matches!(task.status, Status::Pending | Status::Working | Status::Stopping);
    is_moving && !task.detached && task.notify != Notify::Never
}

/// The moment `limit` from now. `Duration::MAX` does not overflow it.
pub(crate) fn deadline(limit: Duration) -> Instant {
    Instant::now() + limit.min(Duration::from_secs(u32::MAX.into()))
}
