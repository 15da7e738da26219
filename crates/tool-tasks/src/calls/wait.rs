//! `wait_for`.

use std::{collections::HashMap, time::Duration};

use futures_util::{StreamExt, future::try_join_all, stream::FuturesUnordered};
use tasks_core::{
    Claim, Error, ListQuery, Match, Observation, Observe, Result, Status, TaskId, Watch,
};

use super::Call;
use crate::{inbox::deadline, section::Section};

/// How long the store has to lease the notices that a wait has found.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(3);

/// The tasks for which the wait is over, each with the match that ended it.
type Met = HashMap<TaskId, Option<Match>>;

impl Call<'_> {
    pub(super) async fn wait_for(&mut self) -> Result<()> {
        let settings = &self.tools.settings;
        let given = self.args.duration("timeout_ms", settings.max_wait).filter(|it| !it.is_zero());
        let mut query =
            Observe::within(given.unwrap_or(settings.default_wait.min(settings.max_wait)));
        query.watches.extend(self.pattern("pattern")?.map(Watch::Pattern));
        query.watches.extend(self.args.port("port")?.map(Watch::Port));
        query.watches.extend(self.args.is_on("listen").then_some(Watch::ANY_PORT));
        let (ids, all) = (self.named_tasks("task_ids").await?, self.args.is_on("all"));
        query.until_question = true;
        // What a finished command has left running may yet print the line or open the port.
        query.until_settled = !query.watches.is_empty();
        query.until_news = query.watches.is_empty() && !all;

        self.hold(&ids).await;
        match &ids[..] {
            [] if query.watches.is_empty() => self.next_notice(query.wait).await,
            [] => Err(Error::invalid("pattern and port need task_ids: say which tasks to watch")),
            [id] => {
                let mut section = self.watch(id, query).await?;
                self.explain_silence([&mut section]).await;
                self.sections.push(section);
                Ok(())
            }
            _ => self.several(&ids, query, all).await,
        }
    }

    async fn next_notice(&mut self, wait: Duration) -> Result<()> {
        let (tools, deadline) = (self.tools, deadline(wait));
        let (inbox, claim) = (tools.inbox(), Claim::default());
        loop {
            let (pending, interruption) = tokio::select! {
                biased;
                pending = inbox.pending(&claim, deadline) => (pending?, None),
                why = self.interruption() => (Vec::new(), Some(why)),
            };
            let claimed = tools.in_flight.claim(&tools.tasks, claim.clone(), CLAIM_TIMEOUT).await;
            let claimed = claimed.map_err(|error| match pending.first() {
                Some(notice) => Error::new(
                    error.kind(),
                    format!("{} has a notice, so use get_task on it; the notice cannot be taken, since {error}", notice.task.id),
                ),
                None => error,
            })?;
            if !claimed.notices().is_empty() {
                self.claimed = Some(claimed);
                return Ok(());
            }
            // Otherwise another call has taken what was pending, and the wait goes on.
            if pending.is_empty() {
                let live = tools.tasks.list(ListQuery::live()).await?.tasks;
                let why = interruption.unwrap_or("timed out");
                self.lines.push(format!("No notice came; {why}; live tasks: {}", live.len()));
                if interruption.is_none() {
                    self.lines.extend(self.activities(&live).await);
                }
                return Ok(());
            }
        }
    }

    async fn several(&mut self, ids: &[TaskId], query: Observe, all: bool) -> Result<()> {
        let mut met = Met::new();
        let (is_over, interruption) = tokio::select! {
            biased;
            is_over = self.until_met(ids, &query, all, &mut met) => (is_over?, None),
            why = self.interruption() => (false, Some(why)),
        };

        // Each task is looked at again, since the first may have moved on while the last was awaited.
        let mut look = query;
        look.wait = Duration::ZERO;
        let looks = ids.iter().map(|id| self.tools.tasks.observe(id, look.clone()));
        for mut seen in try_join_all(looks).await? {
            let earlier = met.remove(&seen.snapshot.id);
            let is_unmet = !is_over && earlier.is_none() && seen.timed_out;
            seen.matched = seen.matched.or(earlier.flatten());
            let mut section = Section::new(seen);
            section.labelled = true;
            section.timed_out = is_unmet && interruption.is_none();
            section.ran_out = section.timed_out;
            section.name_unmatched(&look.watches);
            section.details.extend(interruption.filter(|_| is_unmet).map(str::to_owned));
            self.sections.push(section);
        }
        let mut sections = std::mem::take(&mut self.sections);
        self.explain_silence(&mut sections).await;
        self.sections = sections;
        self.share_room().await
    }

    /// Returns false if the time ran out. A question ends even a wait for all, since the others may
    /// depend on its answer.
    async fn until_met(
        &self,
        ids: &[TaskId],
        query: &Observe,
        all: bool,
        met: &mut Met,
    ) -> Result<bool> {
        let mut waits: FuturesUnordered<_> =
            ids.iter().map(|id| self.tools.tasks.observe(id, query.clone())).collect();
        while let Some(seen) = waits.next().await {
            let Observation { snapshot, matched, timed_out, .. } = seen?;
            if !timed_out {
                let asks = snapshot.status == Status::InputRequired && matched.is_none();
                met.insert(snapshot.id, matched);
                if !all || asks {
                    return Ok(true);
                }
            }
        }
        Ok(met.len() == ids.len())
    }
}
