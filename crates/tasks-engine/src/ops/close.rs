//! Ending all of an owner's tasks, or all that this process runs.

use std::{pin::Pin, sync::atomic::Ordering, time::Duration};

use tasks_core::{Close, Error, Owner, Result, TaskId};
use tokio::time::timeout_at;

use crate::{
    Engine, Record, Select,
    offload::to_completion,
    run::STOP_MARGIN,
    state::{Draft, Halt, millis},
};

impl Engine {
    // Boxed, because a runner closes its children, whose runners may close theirs.
    pub(crate) fn close_owner(
        &self,
        by: &Owner,
        how: Close,
    ) -> Pin<Box<dyn Future<Output = Result<()>> + Send>> {
        let patience = match how {
            Close::Wait(wait) => wait.min(self.limits().max_wait),
            Close::Cancel => Duration::ZERO,
            _ => return Box::pin(async { Err(Error::unsupported("this backend cannot do that")) }),
        };
        Box::pin(to_completion(self.clone().close_after(by.clone(), patience)))
    }

    async fn close_after(self, by: Owner, patience: Duration) -> Result<()> {
        let stop_time = self.grace().saturating_add(STOP_MARGIN);
        let longest = millis(patience.saturating_add(stop_time));
        let begin = move |draft: &mut Draft| {
            let now = draft.now;
            draft.ledger.closing.retain(|&until| until > now);
            draft.ledger.closing.push(now + longest);
            Ok(now + longest)
        };
        let until = self.edit(&by, Select::ids([]), begin).await?;
        let result = self.end_tasks(&by, patience, stop_time).await;
        let end = move |draft: &mut Draft| {
            let closing = &mut draft.ledger.closing;
            Ok(closing.iter().position(|&at| at == until).map(|index| closing.remove(index)))
        };
        self.edit(&by, Select::ids([]), end).await?;
        result
    }

    async fn end_tasks(&self, by: &Owner, patience: Duration, stop_time: Duration) -> Result<()> {
        self.await_undetached(by, patience, false).await?;
        let left = self.await_undetached(by, stop_time, true).await?;
        all_stopped(left.into_iter().map(|record| record.id))
    }

    /// Waits for an owner's undetached tasks to end, and returns those that are still live.
    async fn await_undetached(
        &self,
        by: &Owner,
        wait: Duration,
        stop: bool,
    ) -> Result<Vec<Record>> {
        let deadline = self.deadline(wait);
        let mut changes = self.subscribe(by, wait).await;
        loop {
            changes.take();
            let mut live = self.read(by, Select::live()).await?.records;
            live.retain(|record| !record.detached);
            // On every round, since a task that was being parked has not heard the first stop.
            for record in live.iter().filter(|record| stop && record.halt.is_none()) {
                let reason = Some("its owner was closed".to_owned());
                if let Err(error) = self.stop(record, reason, self.grace()).await {
                    tracing::debug!(task = %record.id, %error, "could not stop it");
                }
            }
            let is_last = live.is_empty() || tokio::time::Instant::now() >= deadline;
            if is_last || timeout_at(deadline, changes.changed()).await.is_err() {
                return Ok(live);
            }
        }
    }

    fn grace(&self) -> Duration {
        let limits = self.limits();
        if self.0.leaving.load(Ordering::SeqCst) { limits.leaving_grace } else { limits.grace }
    }

    /// Refuses starts from now on, and tells this process's tasks to stop. Resumable ones are
    /// parked, to go on when their owner returns.
    pub fn leave(&self) {
        self.0.leaving.store(true, Ordering::SeqCst);
        self.halt_all(self.limits().leaving_grace);
    }

    /// Whether [`leave`](Self::leave) has been called.
    pub fn is_leaving(&self) -> bool {
        self.0.leaving.load(Ordering::SeqCst)
    }

    /// For a runner that others are about to give up for dead: kills its tasks, and stores no more
    /// about them.
    pub fn abandon(&self) {
        self.0.abandoned.store(true, Ordering::SeqCst);
        self.halt_all(Duration::ZERO);
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.0.abandoned.load(Ordering::SeqCst)
    }

    /// Tells this process's tasks to stop within `grace`, and parks the resumable ones.
    fn halt_all(&self, grace: Duration) {
        self.0.running.iter().for_each(|running| running.halt(Halt::Park, grace));
    }

    /// How many tasks this process runs.
    pub fn running_count(&self) -> usize {
        self.0.running.len()
    }

    /// Waits until this process no longer runs this task.
    pub async fn done_with(&self, id: &TaskId) {
        if let Some(running) = self.running(id) {
            running.done().await;
        }
    }

    /// Waits for the tasks that were told to stop.
    pub(crate) async fn stopped(&self) -> Result<()> {
        let deadline = self.deadline(self.grace().saturating_add(STOP_MARGIN));
        let ids: Vec<_> = self.0.running.iter().map(|entry| entry.key().clone()).collect();
        for id in &ids {
            let _ = timeout_at(deadline, self.done_with(id)).await;
        }
        all_stopped(ids.into_iter().filter(|id| self.running(id).is_some()))
    }
}

fn all_stopped(left: impl Iterator<Item = TaskId>) -> Result<()> {
    match left.take(10).map(|id| id.to_string()).collect::<Vec<_>>().join(", ") {
        ids if ids.is_empty() => Ok(()),
        ids => Err(Error::unavailable(format!("told to stop, but not yet seen to end: {ids}"))),
    }
}
