//! Storing a new task, if its owner's state allows it, and setting it going.

use std::{slice, sync::atomic::Ordering};

use tasks_core::{Error, ErrorKind, Limits, Owner, Result, Snapshot, TaskId, backend::Job};
use tokio::time::timeout;

use super::restart::replace;
use crate::{
    Engine, Record, Select,
    run::{STOP_MARGIN, Slot},
    state::{Change, Draft, Need},
};

/// A task that has passed every check that needs no lock.
pub(super) struct Checked {
    pub(super) record: Record,
    /// Its work, if it runs here.
    pub(super) job: Option<Job>,
    pub(super) interactive: bool,
    /// For a restart, the task that the old one was last restarted as.
    pub(super) earlier_restart: Option<TaskId>,
}

impl Engine {
    /// Stores the record and, if it has a job, runs it here.
    pub(super) async fn admit(self, checked: Checked) -> Result<Snapshot> {
        let Checked { mut record, job, interactive, earlier_restart } = checked;
        for attempt in 0..8 {
            if attempt > 0 {
                record.id = (self.parts().ids)(&record.kind);
            }
            // The slot comes first, so that a stop or a shutdown finds every task that is listed.
            let Some(slot) = Slot::reserve(&self, &record.id) else { continue };
            self.check_open()?;
            let mut leaving = self.finished_but_unstored(&record.owner);
            leaving.extend(record.replaces.clone());
            let own = slice::from_ref(&record.id);
            let ids = [own, &record.after, &record.after_ready, &leaving].concat();
            let earlier_restart = earlier_restart.clone();
            let select = Select::Named { ids, key: record.key.clone() };
            let (engine, new, here) = (self.clone(), record.clone(), job.is_some());
            let stored = self.insert(&record.owner, select, move |draft| {
                let mut earlier = draft.records.iter().filter(|_| new.key.is_some());
                if let Some(first) = earlier.find(|earlier| earlier.key == new.key) {
                    return Ok((first.clone(), false, draft.now));
                }
                let mut new = accept(draft, new, &leaving, engine.limits())?;
                replace(draft, &new, earlier_restart.as_ref())?;
                if here {
                    engine.assign(&mut new, draft.now);
                }
                draft.records.push(new.clone());
                Ok((new, true, draft.now))
            });
            let stored = match stored.await {
                Err(full)
                    if full.kind() == ErrorKind::Limit && self.recount(&record.owner).await? =>
                {
                    continue;
                }
                stored => stored?,
            };
            let Some((record, is_new, now)) = stored else { continue };
            let snapshot = self.snapshot(&record, now);
            let has_first_steps = is_new && (record.queue.is_some() || record.replaces.is_some());
            let first_steps = has_first_steps.then(|| record.clone());
            match job.filter(|_| is_new) {
                Some(job) => slot.launch(record, job, interactive, now),
                None => drop(slot),
            }
            if let Some(record) = first_steps {
                let limit = self.limits().grace.saturating_add(STOP_MARGIN);
                let _ = timeout(limit, Box::pin(self.first_steps(&record))).await;
            }
            return Ok(snapshot);
        }
        Err(Error::unavailable("the id source gives only ids that are taken"))
    }

    /// Returns once the task that a new one replaces has stopped, and the new one has its place in
    /// its queue. So tasks that are started one after another run in that order.
    async fn first_steps(&self, record: &Record) {
        if record.runner.is_some() {
            if let Some(running) = self.running(&record.id) {
                running.past_first_steps().await;
            }
            return;
        }
        let _ = self.redirect_successors(record).await;
        // The worker that takes it does both again, and deals with a failure.
        let _ = self.stop_replaced(record).await;
        if record.predecessors().next().is_none() {
            let _ = self.join_queue(record).await;
        }
    }

    /// An owner's tasks that have finished here, and that the store may still count as live.
    fn finished_but_unstored(&self, owner: &Owner) -> Vec<TaskId> {
        let records = self.unstored_tasks(Some(owner)).into_iter().map(|task| task.record());
        records.filter(|record| !record.live).map(|record| record.id).collect()
    }

    /// Counts an owner's live tasks anew, and returns whether the ledger had too many. It does if
    /// the store has lost a record, or holds one that cannot be read.
    async fn recount(&self, owner: &Owner) -> Result<bool> {
        let recount = |draft: &mut Draft| {
            let live = draft.records.iter().filter(|record| !record.is_stand_in).count() as u64;
            Ok(std::mem::replace(&mut draft.ledger.live, live) > live)
        };
        self.edit(owner, Select::live(), recount).await
    }

    pub(super) fn assign(&self, record: &mut Record, now: u64) {
        record.runner = Some(self.name().to_owned());
        record.worker.clone_from(&self.parts().worker);
        record.parked_at = None;
        if !record.waits_to_start() {
            record.apply(Change::Started, now);
        }
    }

    pub(super) fn check_open(&self) -> Result<()> {
        if self.0.leaving.load(Ordering::SeqCst) {
            return Err(Error::new(
                ErrorKind::Closed,
                "the host is shutting down; nothing can start",
            ));
        }
        Ok(())
    }
}

/// Checks a new record against its owner's state. The `leaving` tasks take no place, whatever the
/// store says of them.
fn accept(
    draft: &mut Draft,
    mut new: Record,
    leaving: &[TaskId],
    limits: &Limits,
) -> Result<Record> {
    if draft.ledger.is_closing(draft.now) {
        let message = "this conversation's tasks are being closed; nothing can start meanwhile";
        return Err(Error::new(ErrorKind::Closed, message));
    }
    let freed = draft.records.iter().filter(|it| it.live && leaving.contains(&it.id)).count();
    // A script's steps wait for room, once they are accepted.
    let (max, name) = match new.script_owner {
        Some(_) => (limits.max_steps, "max_steps"),
        None => (limits.max_tasks, "max_tasks"),
    };
    if draft.ledger.live.saturating_sub(freed as u64) >= max as u64 {
        return Err(Error::new(
            ErrorKind::Limit,
            format!(
                "the limit of {max} live tasks ({name}) is reached; wait for one to end, or stop \
                 one with cancel_task"
            ),
        ));
    }
    for id in std::mem::take(&mut new.after) {
        if draft.get(&id)?.meets(Need::Completed) != Ok(true) && !new.after.contains(&id) {
            new.after.push(id);
        }
    }
    for id in std::mem::take(&mut new.after_ready) {
        let earlier = draft.get(&id)?;
        if earlier.origin.watches.is_empty() {
            return Err(Error::invalid(format!(
                "{id} has no wait_for, wait_for_port, wait_for_listen or watch, so it has nothing \
                 to match and is never ready; restart it with one, or leave out :ready to wait \
                 for its end, as for a task with until"
            )));
        } else if earlier.meets(Need::Ready) != Ok(true) && !new.after_ready.contains(&id) {
            new.after_ready.push(id);
        }
    }
    (new.created_at, new.rank, new.revision) = (draft.now, draft.revision(), draft.revision());
    Ok(new)
}
