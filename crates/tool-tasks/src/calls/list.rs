//! `list_tasks`.

use tasks_core::{ListQuery, Result};

use super::Call;
use crate::section::Section;

const MAX_LIMIT: usize = 200;

impl Call<'_> {
    pub(super) async fn list_tasks(&mut self) -> Result<()> {
        let mut query = ListQuery::default();
        query.status = self.args.choice("status")?;
        query.limit = self.args.size("limit", MAX_LIMIT).unwrap_or(query.limit);
        query.offset = self.args.size("offset", u32::MAX as usize).unwrap_or(0);
        let page = self.tools.tasks.list(query.clone()).await?;
        // These sections have no news in them, so each outcome still gets its notice.
        for task in page.tasks {
            let mut section = Section::listed(task);
            section.labelled = true;
            self.sections.push(section);
        }
        let found = self.sections.len();
        self.sections.truncate(self.tools.settings.sections_that_fit(&self.sections));
        if page.more || self.sections.len() < found {
            let next = query.offset + self.sections.len();
            self.lines.push(format!("More follow: use offset {next}."));
        } else if found == 0 {
            let is_filtered = query.status.is_some() || query.offset > 0;
            self.lines.push(if is_filtered { "No such tasks." } else { "No tasks." }.to_owned());
        }
        Ok(())
    }
}
