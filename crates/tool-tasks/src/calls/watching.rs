//! The blocking part of a call, and what may cut it short.

use std::time::Duration;

use tasks_core::{Observe, Result, Span, TaskId};

use super::Call;
use crate::section::Section;

/// Most waits are over sooner than this, and so never ask the registry about interrupts.
const QUICK: Duration = Duration::from_millis(20);

impl Call<'_> {
    /// The value of `yield_ms`.
    pub(super) fn yield_time(&mut self) -> Duration {
        let settings = &self.tools.settings;
        let given = self.args.duration("yield_ms", settings.max_wait);
        given.unwrap_or(settings.default_yield.min(settings.max_wait))
    }

    /// Waits for one task as `query` says, and shows its unread output.
    pub(super) async fn watch(&self, id: &TaskId, query: Observe) -> Result<Section> {
        let (tasks, budget) = (&self.tools.tasks, self.budget());
        let mut query = query.read(Span::Unread(budget.window()));
        let (seen, interruption) = tokio::select! {
            biased;
            seen = tasks.observe(id, query.clone()) => (seen?, None),
            why = self.interruption(), if !query.wait.is_zero() => {
                query.wait = Duration::ZERO;
                (tasks.observe(id, query.clone()).await?, Some(why))
            }
        };
        let is_unmet = seen.timed_out;
        let mut section = self.section(seen, budget).await?;
        section.timed_out = is_unmet && !query.wait.is_zero();
        section.ran_out = section.timed_out;
        section.name_unmatched(&query.watches);
        section.details.extend(interruption.filter(|_| is_unmet).map(str::to_owned));
        Ok(section)
    }

    /// Resolves, with words for the model, once something matters more than a wait.
    pub(super) async fn interruption(&self) -> &'static str {
        let urgent = async {
            tokio::time::sleep(QUICK).await;
            self.tools.inbox().interrupted().await
        };
        let mut user_spoke = self.user_spoke.clone();
        tokio::select! {
            Ok(()) = urgent => "the wait was interrupted by an urgent notice",
            _ = user_spoke.changed() => "the wait was interrupted by a message from the user",
            () = tokio::time::sleep(QUICK), if self.user_waiting => {
                "the user has sent a message; if you cannot see it yet, end your turn to get it"
            }
        }
    }
}
