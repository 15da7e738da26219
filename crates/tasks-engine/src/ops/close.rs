//! Ending all of an owner's tasks, or all that this process runs.

use std::{pin::Pin, sync::atomic::Ordering, time::Duration};

use tasks_core::{Close, Error, Owner, Result, TaskId};
use tokio::{
    sync::oneshot,
    time::{timeout, timeout_at},
};

use crate::{
    Engine, Record, Select,
    engine::to_completion,
    run::{STOP_MARGIN, STORE_TIMEOUT},
    signals::Topic,
    state::{Draft, Halt, millis},
};

const CLOSED: &str = "its owner was closed";

impl Engine {
    // Boxed, because a task that ends closes its children, which may close theirs.
    pub(crate) fn close_owner(
        &self,
        by: &Owner,
        how: Close,
    ) -> Pin<Box<dyn Future<Output = Result<()>> + Send>> {
        let wait = match how {
            Close::Wait(wait) => wait.min(self.limits().max_wait),
            Close::Cancel => Duration::ZERO,
            _ => return Box::pin(async { Err(Error::unsupported("this backend cannot do that")) }),
        };
        Box::pin(to_completion(self.clone().close_after(by.clone(), wait)))
    }

    async fn close_after(self, by: Owner, wait: Duration) -> Result<()> {
        let stop_time = self.grace().saturating_add(STOP_MARGIN);
        let ((marked, is_marked), (ended, has_ended)) = (oneshot::channel(), oneshot::channel());
        let longest = wait.saturating_add(stop_time);
        let refusing =
            tokio::spawn(self.clone().refuse_starts(by.clone(), longest, marked, has_ended));
        // The stops must not wait for a store that is stuck.
        let _ = timeout(STORE_TIMEOUT, is_marked).await;
        let result = self.end_tasks(&by, wait, stop_time).await;
        let _ = ended.send(());
        let _ = timeout(STORE_TIMEOUT, refusing).await;
        result
    }

    /// Marks an owner as closing until its tasks have `ended`, or for at most `longest`.
    async fn refuse_starts(
        self,
        by: Owner,
        longest: Duration,
        marked: oneshot::Sender<()>,
        ended: oneshot::Receiver<()>,
    ) -> Result<()> {
        let begin = move |draft: &mut Draft| {
            let (now, until) = (draft.now, draft.now + millis(longest));
            draft.ledger.closing.retain(|&until| until > now);
            draft.ledger.closing.push(until);
            Ok(until)
        };
        let until = self.edit(&by, Select::ids([]), begin).await?;
        let is_late = marked.send(()).is_err();
        let _ = ended.await;
        if is_late {
            // A start that was waiting for the store too may have got in before the mark.
            let _ = self.end_tasks(&by, Duration::ZERO, longest).await;
        }
        let end = move |draft: &mut Draft| {
            let closing = &mut draft.ledger.closing;
            closing.iter().position(|&at| at == until).map(|index| closing.remove(index));
            Ok(())
        };
        self.edit(&by, Select::ids([]), end).await
    }

    async fn end_tasks(&self, by: &Owner, wait: Duration, stop_time: Duration) -> Result<()> {
        let _ = timeout(wait, self.await_undetached(by, wait, false)).await;
        // The tasks that run here are stopped without a read of the store.
        for task in self.local_tasks(Some(by)).iter().filter(|task| !task.record().detached) {
            let halt = Halt::Cancel(Some(CLOSED.to_owned()));
            self.running(&task.id).inspect(|running| running.halt(halt, self.grace()));
        }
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
        let mut changes = self.subscribe(by, Topic::Everything, wait).await;
        loop {
            changes.take();
            let mut live = self.read(by, Select::live()).await?.records;
            live.retain(|record| !record.detached);
            // On every round, since a task that was being parked has not heard the first stop.
            for record in live.iter().filter(|record| stop && record.halt.is_none()) {
                let reason = Some(CLOSED.to_owned());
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

    /// Kills this process's tasks, and stores no more about them. This is for a process that the
    /// others are about to take for dead.
    pub fn abandon(&self) {
        self.0.abandoned.store(true, Ordering::SeqCst);
        self.local_tasks(None).iter().for_each(|task| task.release());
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
        let (ended, live): (Vec<_>, Vec<_>) =
            self.local_tasks(None).into_iter().partition(|task| !task.record().live);
        all_stopped(live.iter().map(|task| task.id.clone()))?;
        ended.first().map_or(Ok(()), |task| {
            let message = format!("{} has ended, but its outcome could not be stored", task.id);
            Err(Error::unavailable(message))
        })
    }
}

fn all_stopped(left: impl Iterator<Item = TaskId>) -> Result<()> {
    match left.take(10).map(|id| id.to_string()).collect::<Vec<_>>().join(", ") {
        ids if ids.is_empty() => Ok(()),
        ids => Err(Error::unavailable(format!("told to stop, but not yet seen to end: {ids}"))),
    }
}
