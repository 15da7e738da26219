//! `read_output`.

use tasks_core::{Observe, Result, Span, TaskId};

use super::Call;
use crate::{
    inbox::deadline,
    output::{Budget, Excerpt, Grep, Log},
    section::Section,
};

/// The most lines on each side of a match.
const MAX_CONTEXT: usize = 100;

impl Call<'_> {
    pub(super) async fn read_output(&mut self) -> Result<()> {
        let id = self.subject().await?;
        let tail_lines = self.args.size("tail_lines", usize::MAX);
        let (budget, room) = self.asked_budgets(tail_lines);
        let (cursor, grep) = (self.args.number("cursor", u64::MAX), self.pattern("grep")?);

        let context = self.args.size("context", MAX_CONTEXT).unwrap_or(0);
        if context > 0 && grep.is_none() {
            self.args.notes.push("context is ignored without grep".into());
        }

        let mut query = Observe::default();
        query.screen = self.args.is_on("screen");
        query.read = match (cursor, tail_lines) {
            _ if query.screen || grep.is_some() => None,
            (_, Some(_)) => Some(Span::Last(budget.tail_window())),
            (Some(cursor), None) => Some(Span::at(cursor, budget.window())),
            (None, None) => Some(Span::Unread(budget.window())),
        };
        let mut seen = self.tools.tasks.observe(&id, query).await?;
        let (chunk, screen) = (std::mem::take(&mut seen.output), seen.screen.take());
        let mut section = Section::new(seen);
        let budget = self.budget_beside(&section, budget);
        let room = self.budget_beside(&section, room);
        let log = Log { tasks: &self.tools.tasks, task: &section.task };
        let from = self.args.number("cursor", log.task.output_len);

        section.excerpt = match (screen, grep, tail_lines, from) {
            (Some(screen), ..) => Excerpt::of_screen(&screen, budget),
            (_, Some(pattern), ..) => {
                let (cursor, last) = (from.unwrap_or(0), tail_lines.is_some());
                let deadline = deadline(self.tools.settings.max_wait);
                let grep = Grep { pattern, cursor, last, context, deadline };
                let (excerpt, count) = log.grep(grep, budget, room).await?;
                section.details.push(count);
                excerpt
            }
            (_, _, Some(_), _) => log.last_lines(chunk, from.unwrap_or(0), budget).await?,
            (.., Some(_)) => log.page(chunk, budget).await?,
            _ => log.rest(chunk, budget).await?,
        };
        if section.excerpt.blocks().next().is_none() {
            section.ran_out = true;
            let is_unread = cursor.is_none() && tail_lines.is_none();
            section.details.push(if is_unread { "no new output" } else { "no output" }.to_owned());
        }
        self.sections.push(section);
        Ok(())
    }

    /// See [`Tools::outcome`](crate::Tools::outcome).
    pub(crate) async fn outcome(&mut self, id: &TaskId) -> Result<()> {
        self.hold(std::slice::from_ref(id)).await;
        let budget = self.budget();
        let query = Observe::default().read(Span::at(0, budget.window()));
        let seen = self.tools.tasks.observe(id, query).await?;
        self.sections.push(self.section(seen, budget).await?);
        Ok(())
    }

    /// The budget, and the same without `tail_lines`. Beside `grep`, that counts only the matches.
    fn asked_budgets(&mut self, tail_lines: Option<usize>) -> (Budget, Budget) {
        let (default, most) = (self.budget(), self.tools.settings.max_output_bytes);
        let (bytes, lines) =
            (self.args.size("max_bytes", most), self.args.size("max_lines", usize::MAX));
        // Whoever asks for more bytes and names no count of lines wants those bytes.
        let more = bytes.filter(|&bytes| bytes > default.bytes || bytes == most);
        let budget = |lines: Option<usize>| Budget {
            bytes: bytes.unwrap_or(default.bytes),
            lines: lines.or(more).unwrap_or(default.lines),
        };
        (budget(lines.into_iter().chain(tail_lines).min()), budget(lines))
    }
}
