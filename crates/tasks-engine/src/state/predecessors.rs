//! What a task needs of the tasks that it runs after.

use std::sync::Arc;

use tasks_core::{Status, TaskId};

use super::Record;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Need {
    Completed,
    Ready,
}

impl Record {
    /// The tasks that it still waits for.
    pub(crate) fn predecessors(&self) -> impl Iterator<Item = (&TaskId, Need)> {
        let completed = self.after.iter().map(|id| (id, Need::Completed));
        completed.chain(self.after_ready.iter().map(|id| (id, Need::Ready)))
    }

    /// Whether it has done what a successor needs. The error says why it never will.
    pub(crate) fn meets(&self, need: Need) -> Result<bool, String> {
        let (id, status) = (&self.id, self.status());
        if let Some(new) = &self.replaced_by
            && (need, status) != (Need::Completed, Status::Completed)
        {
            return Err(format!("{id} was restarted as {new}"));
        }
        match need {
            Need::Completed if status.is_terminal() && status != Status::Completed => {
                Err(format!("{id} ended as {status}"))
            }
            Need::Completed => Ok(status == Status::Completed),
            // What a finished command has left running may yet match.
            Need::Ready if !self.ready && !self.live => {
                Err(format!("{id} ended as {status} before it was ready"))
            }
            Need::Ready => Ok(self.ready),
        }
    }

    /// Makes it wait for `new` in place of `old`.
    pub(crate) fn follow(&mut self, old: &TaskId, new: &TaskId) {
        let origin = Arc::make_mut(&mut self.origin);
        let lists =
            [&mut self.after, &mut self.after_ready, &mut origin.after, &mut origin.after_ready];
        lists.into_iter().flatten().filter(|id| *id == old).for_each(|id| id.clone_from(new));
    }

    /// Whether its runner has anything to wait for before it begins.
    pub(crate) fn waits_to_start(&self) -> bool {
        let has_reason = self.predecessors().next().is_some()
            || self.queue.is_some()
            || self.replaces.is_some()
            || self.script_owner.is_some();
        has_reason && self.started_at.is_none()
    }
}
