//! Saying what a task does, when a wait for it has run out with nothing to show.

use futures_util::future::join_all;
use tasks_core::{Observe, Snapshot};

use super::Call;
use crate::{facts, section::Section, text};

/// How many tasks of one wait are looked at.
const MAX_INSPECTED: usize = 8;

impl Call<'_> {
    pub(super) async fn explain_silence<'s>(
        &self,
        sections: impl IntoIterator<Item = &'s mut Section>,
    ) {
        let mut looks = Vec::new();
        for section in sections.into_iter().filter(|it| it.is_silent()).take(MAX_INSPECTED) {
            looks.push(async { section.lines.extend(self.activity(&section.task).await) });
        }
        join_all(looks).await;
    }

    /// A status line and an activity for each of these tasks that has processes.
    pub(super) async fn activities(&self, tasks: &[Snapshot]) -> Vec<String> {
        let mut looks = Vec::new();
        for task in tasks.iter().filter(|task| task.cwd.is_some()).take(MAX_INSPECTED) {
            looks.push(async { Some([text::status_line(task), self.activity(task).await?]) });
        }
        join_all(looks).await.into_iter().flatten().flatten().collect()
    }

    /// A look that fails does not fail the wait.
    async fn activity(&self, task: &Snapshot) -> Option<String> {
        let mut query = Observe::default();
        query.inspect = task.last_activity.is_none();
        let inspection = self.tools.tasks.observe(&task.id, query).await.ok()?.inspection?;
        Some(facts::line(facts::activity(task, &inspection.activity)))
    }
}
