//! Finding a live task that does the same work as a new one.
//!
//! Listing every live task at each start would soon cost more than the start. So the list is
//! remembered, and each start asks only for the tasks that have changed since the last.

use tasks_core::{Kind, ListQuery, Result, Snapshot, TaskId, Tasks};
use tokio::sync::Mutex;

#[derive(Debug, Default)]
pub(crate) struct Twins(Mutex<Known>);

#[derive(Debug, Default)]
struct Known {
    revision: u64,
    /// Tasks that were live when they were listed, oldest first.
    tasks: Vec<(TaskId, Work)>,
}

/// A task's kind and fingerprint.
type Work = (Kind, u64);

impl Twins {
    /// The newest other live task that does the same work as this one.
    pub(crate) async fn of(&self, tasks: &Tasks, id: &TaskId) -> Result<Option<TaskId>> {
        let mut known = self.0.lock().await;
        known.update(tasks).await?;
        let own = match known.tasks.iter().rfind(|(other, _)| other == id) {
            Some((_, work)) => Some(work.clone()),
            None => work(&tasks.handle(id.clone()).snapshot().await?),
        };
        let is_twin = |(other, work): &(TaskId, Work)| other != id && Some(work) == own.as_ref();
        while let Some(index) = known.tasks.iter().rposition(is_twin) {
            let other = &known.tasks[index].0;
            if tasks.handle(other.clone()).snapshot().await.is_ok_and(|task| task.live) {
                return Ok(Some(other.clone()));
            }
            known.tasks.remove(index);
        }
        Ok(None)
    }
}

impl Known {
    async fn update(&mut self, tasks: &Tasks) -> Result<()> {
        if self.tasks.len() > tasks.capabilities().limits.max_tasks.saturating_mul(2) {
            // Most of them have ended.
            *self = Self::default();
        }
        let mut query = ListQuery::live();
        query.changed_since = Some(self.revision);
        let page = tasks.list(query).await?;
        self.revision = page.revision;
        for task in page.tasks.into_iter().rev() {
            if self.tasks.iter().all(|(id, _)| *id != task.id) {
                self.tasks.extend(work(&task).map(|work| (task.id, work)));
            }
        }
        Ok(())
    }
}

fn work(task: &Snapshot) -> Option<Work> {
    Some((task.kind.clone(), task.fingerprint?))
}
