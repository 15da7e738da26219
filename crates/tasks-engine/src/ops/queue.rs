//! Taking and giving up places in queues.
//!
//! A place and its task's record are written apart, so a crash can come between the two. The record
//! decides: whoever finds a turn held by a task that is over passes it on.

use futures_util::future::BoxFuture;
use tasks_core::{Queue, Result, Snapshot, Status, TaskId, TaskSpec, backend::offload};

use crate::{
    Engine, Record, Select,
    state::{Draft, Membership, Queues},
};

impl Engine {
    /// The queue that a request names, or else the one that the settings put its command in.
    pub(super) async fn queue_for(&self, spec: &TaskSpec) -> Result<Option<Membership>> {
        let configured = &self.limits().queues;
        let queue = match (&spec.queue, spec.args["command"].as_str()) {
            _ if spec.step.as_ref().is_some_and(|step| step.replay_of.is_some()) => None,
            (Some(name), _) => {
                let named = Queue::new(name)?;
                configured.iter().find(|it| it.name == named.name).cloned().or(Some(named))
            }
            (None, Some(command)) if configured.iter().any(|it| it.commands.is_some()) => {
                let (queues, command) = (configured.clone(), command.trim().to_owned());
                let takes = move |it: &Queue| it.commands.iter().any(|it| it.is_match(&command));
                offload(move || queues.into_iter().find(takes)).await?
            }
            _ => None,
        };
        Ok(queue.map(|queue| Membership { name: queue.name, slots: queue.slots.max(1) }))
    }

    /// Gives a task a place in its queue, unless it has one. Returns whether it may run.
    pub(crate) async fn join_queue(&self, record: &Record) -> Result<bool> {
        let Some(queue) = record.queue.clone() else { return Ok(true) };
        let (id, owner, runner) = (record.id.clone(), record.owner.clone(), record.runner.clone());
        let join = move |draft: &mut Draft| {
            draft.ledger.queues.join(&id, &owner, &queue, runner);
            Ok(draft.ledger.queues.place_of(&id).is_none())
        };
        self.edit(&Queues::owner(), Select::ids([]), join).await
    }

    /// Gives up the place of a task that is over. If that fails, the sweep does it later.
    // Boxed, because reading the next task's record may find its runner dead, and come back here.
    pub(crate) fn leave_queue(&self, record: &Record) -> BoxFuture<'static, ()> {
        let (engine, id, queue) = (self.clone(), record.id.clone(), record.queue.clone());
        Box::pin(async move {
            let Some(queue) = queue else { return };
            let left = async {
                engine.remove_places(vec![id.clone()]).await?;
                engine.check_turns(Some(&queue.name)).await
            };
            if let Err(error) = left.await {
                tracing::warn!(task = %id, %error, "could not pass on its turn in its queue");
            }
        })
    }

    /// Sees to it that each turn, in one queue or in all, is with a task that can use it. Returns
    /// the queues as they then are, and the records of those tasks.
    pub(crate) async fn check_turns(&self, name: Option<&str>) -> Result<(Queues, Vec<Record>)> {
        loop {
            let (queues, mut holders, mut over) = (self.queues().await?, Vec::new(), Vec::new());
            for place in queues.with_turn() {
                if name.is_some_and(|name| name != place.queue.name) {
                    continue;
                }
                let found = self.read(&place.owner, Select::ids([place.task.clone()])).await?;
                match found.records.into_iter().find(Record::keeps_place) {
                    Some(record) => holders.push(record),
                    None => over.push(place.task.clone()),
                }
            }
            for record in holders.iter().filter(|record| record.held_by_queue) {
                self.set_held_by_queue(record, false).await?;
            }
            if over.is_empty() {
                return Ok((queues, holders));
            }
            self.remove_places(over).await?;
        }
    }

    pub(super) async fn set_held_by_queue(&self, record: &Record, is_held: bool) -> Result<()> {
        let id = record.id.clone();
        let set = move |draft: &mut Draft| {
            let record = draft.get(&id)?;
            record.held_by_queue = is_held && record.runner.is_none();
            Ok(())
        };
        self.edit(&record.owner, Select::ids([record.id.clone()]), set).await
    }

    /// Says of each task that waits in a queue where it stands.
    pub(crate) async fn add_queue_places(&self, tasks: &mut [Snapshot]) {
        let may_wait = |task: &Snapshot| task.queue.is_some() && task.status == Status::Pending;
        if !tasks.iter().any(may_wait) {
            return;
        }
        let queues = self.read_or(self.queues(), || Some(Queues::default())).await;
        let mut queues = queues.unwrap_or_default();
        // The sweep has yet to find a process that has just died.
        let runners = queues.waiting().filter_map(|place| place.runner.as_deref());
        let dead = self.dead_among(runners.collect()).await;
        queues.drop_waiting(&dead);
        for task in tasks.iter_mut().filter(|task| may_wait(task)) {
            task.queue_place = queues.place_of(&task.id);
            if let (Some(name), Some(place)) = (&task.queue, task.queue_place) {
                task.detail = Some(format!("waits in the queue {name}, at place {place}"));
            }
        }
    }

    async fn queues(&self) -> Result<Queues> {
        Ok(self.parts().store.read(&Queues::owner(), Select::ids([])).await?.ledger.queues)
    }

    async fn remove_places(&self, tasks: Vec<TaskId>) -> Result<()> {
        let leave = move |draft: &mut Draft| {
            draft.ledger.queues.leave(&tasks);
            Ok(())
        };
        self.edit(&Queues::owner(), Select::ids([]), leave).await
    }
}
