//! Taking over a task that has no runner.

use futures_util::future::BoxFuture;
use tasks_core::{Owner, Result, TaskId, backend::Job};

use super::start::without_secrets;
use crate::{Engine, Millis, Record, Select, engine::to_completion, run::Slot, state::Draft};

enum Attempt {
    /// With its work, whether that is interactive, and the store's time.
    Taken(Record, Job, bool, Millis),
    /// It needs a turn in its queue first.
    Queued(Record),
    /// It has ended, or another process has it.
    Late,
}

impl Engine {
    /// Runs a pool's task or a parked one here. Returns false if another process was first, or if
    /// the task has to wait for its turn in a queue.
    pub async fn take(&self, owner: &Owner, id: &TaskId) -> Result<bool> {
        self.spawn_take(owner, id).await
    }

    // Boxed, because taking a task reads others, and reading a parked one takes that.
    fn spawn_take(&self, owner: &Owner, id: &TaskId) -> BoxFuture<'static, Result<bool>> {
        Box::pin(to_completion(self.clone().take_over(owner.clone(), id.clone())))
    }

    async fn take_over(self, owner: Owner, id: TaskId) -> Result<bool> {
        let Some(slot) = Slot::reserve(&self, &id) else { return Ok(false) };
        self.check_open()?;
        let mut has_turn = false;
        loop {
            match self.try_take(&owner, &id, has_turn).await? {
                Attempt::Taken(record, job, interactive, now) => {
                    slot.launch(record, job, interactive, now);
                    return Ok(true);
                }
                Attempt::Queued(record) if self.ask_for_turn(&record).await? => has_turn = true,
                Attempt::Queued(_) | Attempt::Late => return Ok(false),
            }
        }
    }

    /// Whether a worker may take a task that is in a queue. One that waits there stays in its pool,
    /// so that it fills no worker's slot and dies with no worker.
    async fn ask_for_turn(&self, record: &Record) -> Result<bool> {
        let ids = record.predecessors().map(|(id, _)| id.clone());
        let mut earlier = Draft::new(self.read(&record.owner, Select::ids(ids)).await?);
        let mut needs = record.predecessors();
        // Its runner is the one to cancel a task whose predecessor has failed.
        let is_doomed =
            needs.any(|(id, need)| !earlier.get(id).is_ok_and(|it| it.meets(need).is_ok()));
        if is_doomed || self.join_queue(record).await? {
            return Ok(true);
        }
        self.set_held_by_queue(record, true).await?;
        // Its turn may have come meanwhile.
        self.check_turns(record.queue.as_ref().map(|queue| queue.name.as_str())).await?;
        Ok(false)
    }

    async fn try_take(&self, owner: &Owner, id: &TaskId, has_turn: bool) -> Result<Attempt> {
        let (engine, id) = (self.clone(), id.clone());
        let taken = self.edit(owner, Select::ids([id.clone()]), move |draft| {
            let (now, revision) = (draft.now, draft.revision());
            let record = draft.get(&id)?;
            let is_pooled = record.live && record.runner.is_none() && record.pool.is_some();
            if is_pooled && record.queue.is_some() && record.waits_to_start() && !has_turn {
                return Ok(Attempt::Queued(record.clone()));
            }
            let Some(args) = record.args.take_if(|_| record.runner.is_none()) else {
                return Ok(Attempt::Late);
            };
            let info = engine.parts().producers.get(&record.kind)?;
            // Arguments that this producer cannot read fail the task, so that it is not retried.
            let job = engine.parts().producers.resume(&record.kind, &args);
            let job = job.unwrap_or_else(|error| Job::new(|_| async { Err(error.into()) }));
            record.args = record.resumable.then(|| without_secrets(args, info));
            engine.assign(record, now);
            record.revision = revision;
            Ok(Attempt::Taken(record.clone(), job, info.interactive, now))
        });
        taken.await
    }
}
