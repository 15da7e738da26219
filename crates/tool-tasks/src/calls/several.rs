//! Fitting what there is to say about several tasks into one result.

use tasks_core::{Result, Span, Status};

use super::Call;
use crate::{output::Log, section::Section};

/// How many tasks share one result's budget for output. The others keep theirs unread.
const SHOWN: usize = 8;

/// What each task whose output is cut adds to a result: tags, a remark, its log and a cursor.
const CUT_NOTES: usize = 300;

impl Call<'_> {
    /// Keeps the sections that fit, and gives them their output.
    pub(super) async fn share_room(&mut self) -> Result<()> {
        self.leave_out_what_does_not_fit();
        self.share_output().await
    }

    /// Drops the sections that the host would cut off, those without news first.
    fn leave_out_what_does_not_fit(&mut self) {
        let (settings, all) = (&self.tools.settings, self.sections.len());
        if settings.sections_that_fit(&self.sections) == all {
            return;
        }
        self.sections.sort_by_key(|section| !section.has_news());
        // Half as many leave room for their output.
        self.sections.truncate(settings.sections_that_fit(&self.sections).div_ceil(2));
        let rest = all - self.sections.len();
        self.lines.push(format!("{rest} more tasks do not fit here: list_tasks shows them."));
    }

    /// Divides the budget among the tasks with unread output, the ones in trouble first.
    async fn share_output(&mut self) -> Result<()> {
        let tasks = &self.tools.tasks;
        let mut room = self.tools.settings.output_room(&self.sections);
        room.bytes = room.bytes.saturating_sub(self.sections.len().min(SHOWN) * CUT_NOTES).max(256);
        let budget = self.budget().at_most(room);
        let unread = |it: &Section| it.task.output_len.saturating_sub(it.task.read_position);
        let mut sections: Vec<_> = self.sections.iter_mut().filter(|it| unread(it) > 0).collect();
        sections.sort_by_key(|section| match section.task.status {
            Status::Failed | Status::InputRequired => 0,
            status if status.is_terminal() => 1,
            _ => 2,
        });
        let budget = budget.shared_by(sections.len().min(SHOWN));
        for (index, section) in sections.into_iter().enumerate() {
            if index < SHOWN {
                let log = Log { tasks, task: &section.task };
                let first = log.read(Span::Unread(budget.window())).await?;
                section.excerpt = log.unread(first, budget).await?;
            } else {
                section.details.push(format!("{} bytes unread", unread(section)));
            }
        }
        Ok(())
    }
}
