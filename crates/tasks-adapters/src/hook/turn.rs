//! What a hook does at each moment of a turn.

use std::io::Write;

use anyhow::{Context, Result};
use tasks_core::Claim;
use tokio::time::timeout;
use tool_tasks::Message;

use super::{Hook, Moment, STEP_TIMEOUT, TOO_SLOW, deliver};
use crate::{
    mailbox::{MAX_NOTICE_BYTES, Mailbox},
    state::Mark,
};

/// Hosts let a hook keep one turn open about eight times, and then drop its answer.
const MAX_CONTINUATIONS: u32 = 7;

/// Ends a list of live tasks that the model may read much later, even after a notice of their end.
const OLD_LIST_NOTE: &str =
    "That list is from before this turn began. Any notice about them is newer.";

impl Hook {
    /// Shows the model what is due, and notes whether a turn is running.
    pub(super) async fn handle_moment(&self, mailbox: &Mailbox, output: impl Write) -> Result<()> {
        let marks = &mailbox.marks;
        if matches!(self.moment, Moment::Prompt | Moment::BeforeCall | Moment::Step) {
            marks.set(Mark::Busy);
        }
        let answered = timeout(STEP_TIMEOUT, self.write_answer(mailbox, output)).await;
        let answered = answered.context(TOO_SLOW).flatten();
        // The host is marked as idle only now, or a waker would compete for this hook's notices.
        match (self.moment, &answered) {
            (Moment::TurnEnd, Ok(true)) => {
                marks.set(Mark::Busy);
                marks.set_to(
                    Mark::Continued,
                    marks.number(Mark::Continued).unwrap_or(0).saturating_add(1),
                );
            }
            (Moment::TurnEnd | Moment::Idle | Moment::Resumed | Moment::Cleared, _) => {
                marks.clear(Mark::Continued);
                marks.clear(Mark::Busy);
            }
            _ => {}
        }
        answered.map(drop)
    }

    /// Returns whether there was something to show to the model.
    async fn write_answer(&self, mailbox: &Mailbox, output: impl Write) -> Result<bool> {
        let Mailbox { tasks, inbox, marks } = mailbox;
        let (adapter, moment) = (self.host.0, self.moment);
        match moment {
            Moment::Started | Moment::BeforeCall | Moment::Idle => return Ok(false),
            Moment::Resumed | Moment::Cleared | Moment::Compacted | Moment::Compacting => {
                marks.set(Mark::Digest);
            }
            Moment::Prompt if self.event.is_from_user() => {
                let mut refill = Claim::default();
                (refill.refill, refill.limit) = (true, 0);
                tasks.claim(refill).await?.release().await?;
                marks.clear(Mark::Continued);
            }
            Moment::Prompt | Moment::Step | Moment::TurnEnd => {}
        }
        let reaches_model = moment != Moment::Compacting && adapter.reaches_model(moment);
        if !reaches_model || !adapter.has_room(&self.event, 2 * MAX_NOTICE_BYTES) {
            return Ok(false);
        }
        let wants_digest = moment != Moment::TurnEnd && marks.clear(Mark::Digest);
        let is_shown_later = moment.is_session_start() && !adapter.starts_with_a_turn();
        let digest = if wants_digest { inbox.digest().await? } else { None };
        let digest = digest
            .map(|list| if is_shown_later { format!("{list}\n{OLD_LIST_NOTE}") } else { list });
        let message = match moment {
            Moment::TurnEnd if marks.number(Mark::Continued) >= Some(MAX_CONTINUATIONS) => None,
            Moment::TurnEnd => inbox.try_wake().await?,
            // A host may run the hook for a subagent's compaction without saying so.
            _ if is_shown_later || moment == Moment::Compacted => None,
            _ => inbox.take().await?,
        };
        let texts: Vec<_> =
            digest.as_deref().into_iter().chain(message.as_ref().map(Message::text)).collect();
        if texts.is_empty() {
            return Ok(false);
        }
        let answer = adapter.answer(&self.event, moment, &texts.join("\n")).to_string();
        deliver(output, &answer, message).await.map(|()| true)
    }
}
