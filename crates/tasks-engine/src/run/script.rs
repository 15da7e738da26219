//! A running step's tie to its script, which counts it and has room for only so many at once.

use std::sync::{Arc, Mutex};

use tasks_core::{Status, Step, StepCounts};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{LocalTask, Running};
use crate::{Engine, engine::lock, state::Change};

/// What a script's steps share.
pub(super) struct Steps {
    room: Arc<Semaphore>,
    counts: Mutex<StepCounts>,
}

pub(super) struct Script {
    task: Arc<LocalTask>,
    steps: Arc<Steps>,
    step: Arc<Step>,
    /// The status under which the step is counted.
    counted: Option<Status>,
    room: Option<OwnedSemaphorePermit>,
}

impl Script {
    /// The script of this task, if it is a step. From now on that counts it.
    pub(super) fn of(engine: &Engine, step: &LocalTask) -> Option<Self> {
        let running = engine.running(&step.owner.ancestors().next()?)?;
        let record = Some(step.record()).filter(|record| record.script_owner.is_some())?;
        let steps = Arc::clone(running.steps.get_or_init(|| {
            let room = Semaphore::new(engine.limits().max_tasks.min(Semaphore::MAX_PERMITS));
            Arc::new(Steps { room: room.into(), counts: Mutex::default() })
        }));
        let task = Arc::clone(running.task()?);
        let mut script = Self { task, steps, step: record.step?, counted: None, room: None };
        script.count(step);
        Some(script)
    }

    /// Counts the step under the status that it has now.
    pub(super) fn count(&mut self, step: &LocalTask) {
        let (record, mut counts) = (step.record(), lock(&self.steps.counts));
        let status = record.status();
        if let Some(before) = self.counted.replace(status) {
            *counts.of(before) -= 1;
        }
        *counts.of(status) += 1;
        counts.replayed += u32::from(status == Status::Completed && self.step.replay_of.is_some());
        counts.worktrees += u32::from(record.worktree.is_some_and(|it| !it.removed));
        if let Some(own) = record.steps.filter(|_| status.is_terminal()) {
            counts.replayed += own.replayed;
            counts.worktrees += own.worktrees;
        }
        self.task.apply([Change::Steps(*counts)]);
    }

    /// Waits until fewer than `max_tasks` of the script's steps are past this point. The step keeps
    /// its room until this is dropped.
    pub(super) async fn await_room(&mut self, step: &Running) {
        if !self.step.is_piped {
            step.waiting(self.steps.room.available_permits() == 0);
            self.room = Arc::clone(&self.steps.room).acquire_owned().await.ok();
        }
    }
}
