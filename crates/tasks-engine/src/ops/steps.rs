//! Tying a step to its script, and letting the script's owner reach it.

use tasks_core::{Error, ErrorKind, Owner, Result, TaskId};

use crate::{Engine, Scan};

impl Engine {
    /// For a new step of the owner `by`, the owner of its outermost script. A step has none unless
    /// this process runs the task that starts it.
    pub(super) fn script_owner(&self, by: &Owner) -> Option<Owner> {
        let parent = self.running(&by.ancestors().next()?)?.task()?.record();
        let is_parent = parent.owner.child(&parent.id) == *by;
        is_parent.then(|| parent.script_owner.unwrap_or(parent.owner))
    }

    /// The owner of the task `id`, if that is a step of one of the scripts of `by`.
    pub(crate) async fn owner_of_step(&self, by: &Owner, id: &TaskId) -> Option<Owner> {
        let record = match self.running(id).and_then(|it| Some(it.task()?.record())) {
            Some(record) => record,
            None => self.parts().store.scan(Scan::Prefix(id.to_string(), 1)).await.ok()?.pop()?,
        };
        (record.id == *id && record.script_owner.as_ref() == Some(by)).then_some(record.owner)
    }

    /// The error of a start that waits for these tasks. A task can wait only for its own owner's,
    /// and it would be false to call a step unknown.
    pub(crate) async fn explain_refusal(
        &self,
        by: &Owner,
        awaited: &[TaskId],
        error: Error,
    ) -> Error {
        for id in awaited.iter().filter(|_| error.kind() == ErrorKind::NotFound) {
            if self.owner_of_step(by, id).await.is_some() {
                return Error::invalid(format!(
                    "{id} is a step, which after cannot name; name its script"
                ));
            }
        }
        error
    }

    /// Calls `act` as the owner `by` or, if the task is a step of one of its scripts, as the step's.
    pub(crate) async fn on_task_or_step<T, F: Future<Output = Result<T>>>(
        &self,
        by: &Owner,
        id: &TaskId,
        act: impl Fn(Owner) -> F,
    ) -> Result<T> {
        let mut owner = by.clone();
        loop {
            match act(owner.clone()).await {
                Err(error) if error.kind() == ErrorKind::NotFound && owner == *by => {
                    owner = Box::pin(self.owner_of_step(by, id)).await.ok_or(error)?;
                }
                result => return result,
            }
        }
    }
}
