//! Showing the lines that explain a failure, out of more output than fits.
//!
//! | Step | Module |
//! |---|---|
//! | In a long log, find the few places that are worth reading | [`scan`] |
//! | Tell errors from warnings and from passing tests | [`sign`] |
//! | Put the errors in order, distinct ones first | [`rank`] |
//! | Spend the budget on them and on the lines around them | [`choose`] |

mod choose;
mod rank;
mod scan;
mod sign;

use std::{iter::once, ops::Range};

use tasks_core::{Chunk, Result, backend::offload};

use self::choose::Purpose;
use super::{Budget, Excerpt, Log, log::opening, rows::Row};

/// The lines that were chosen, in order.
struct Causes {
    rows: Vec<Row>,
    /// What they leave of their budget, once their gaps are paid for.
    left: Budget,
    /// Where the search ran out of time, if it did.
    stopped_at: Option<u64>,
}

impl Log<'_> {
    /// A short head from the window `first` on, the causes, and a tail in the room that is left.
    /// It gives `None` if that would add nothing to the usual head and tail.
    pub(super) async fn ends_with_causes(
        self,
        first: Chunk,
        budget: Budget,
    ) -> Result<Option<Excerpt>> {
        let (from, skipped) = (first.start, first.skipped);
        let head = opening(self.head(first, budget).await?.0, budget.shared_by(8)).await?;
        let least_tail = budget.shared_by(4);
        let gap = head.end..self.tail_after(head.end, least_tail).await?.start;
        let earlier = self.task.left_out.iter().map(|span| span.start..span.end.min(from));
        let unseen = earlier.chain([gap]).collect();
        let room = budget.without(&head.text).less(least_tail);
        let Causes { rows, left, stopped_at } =
            self.causes(from, unseen, room, Purpose::Result).await?;
        if rows.is_empty() && stopped_at.is_none() {
            return Ok(None);
        }
        let tail = self.tail_after(head.end, least_tail.plus(left)).await?;
        let (earlier, later): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.span.start < from);

        let mut excerpt = Excerpt::default();
        if let Some(row) = earlier.first() {
            excerpt.remark(format!("left out of an earlier result, at cursor {}", row.span.start));
            self.show(&mut excerpt, earlier.iter().copied(), row.span.start..from);
            // The model's earlier results have dealt with those gaps.
            (excerpt.left_out, excerpt.next_cursor) = (None, None);
        }
        excerpt.skipped(from.saturating_sub(skipped)..from);
        excerpt.output(head.text);
        self.show(&mut excerpt, later.into_iter(), head.end..tail.start);
        excerpt.output(tail.text);
        if let Some(cursor) = stopped_at {
            excerpt.remark(format!("the search for errors ran out of time at cursor {cursor}"));
        }
        excerpt.read_to = tail.end;
        Ok(Some(excerpt))
    }

    /// Adds those of the rows that begin in `span`, and the gaps that they leave in it.
    fn show<'r>(
        self,
        excerpt: &mut Excerpt,
        rows: impl Iterator<Item = &'r Row>,
        span: Range<u64>,
    ) {
        let mut cursor = span.start;
        for row in rows.filter(|row| span.contains(&row.span.start)) {
            self.leave_out(excerpt, cursor..row.span.start);
            excerpt.output(row.shown());
            cursor = row.span.end;
        }
        self.leave_out(excerpt, cursor..span.end);
    }

    /// The causes that the model has not seen, and then the last lines. An ellipsis stands for each
    /// gap.
    pub(super) async fn quote_cause(self, budget: Budget) -> Result<Option<String>> {
        let from = self.task.read_position;
        let unseen = self.task.left_out.iter().cloned().chain(once(from..u64::MAX)).collect();
        let least_tail = budget.shared_by(6);
        let Causes { rows, left, .. } =
            self.causes(from, unseen, budget.less(least_tail), Purpose::Notice).await?;
        let (Some(first), Some(last)) = (rows.first(), rows.last()) else { return Ok(None) };
        let tail = self.tail_after(last.span.end.max(from), least_tail.plus(left)).await?;
        let blocks = rows.chunk_by(|earlier, row| row.follows(earlier));
        let blocks: Vec<String> = blocks.map(|it| it.iter().map(Row::shown).collect()).collect();
        let mut quote = blocks.join("…\n");
        if tail.start > last.span.end {
            quote += "…\n";
        } else if blocks.len() == 1 && first.span.start > from {
            // With no ellipsis at all, it would pass for the whole output.
            quote.insert_str(0, "…\n");
        }
        Ok(Some(quote + &tail.text))
    }

    /// Chooses among the lines in the spans `unseen`. The others from the cursor `from` on are
    /// shown anyway, so they are not chosen again and their repeats count as repeats.
    async fn causes(
        self,
        from: u64,
        unseen: Vec<Range<u64>>,
        budget: Budget,
        purpose: Purpose,
    ) -> Result<Causes> {
        let start = unseen.iter().map(|span| span.start).fold(from, u64::min);
        let (mut rows, stopped_at) = self.rows_worth_reading(start).await?;
        offload(move || {
            let is_unseen = |row: &Row| unseen.iter().any(|it| it.contains(&row.span.start));
            rows.retain(|row| row.span.start >= from || is_unseen(row));
            let (rows, left) = choose::choose(rows, is_unseen, budget, purpose);
            Causes { rows, left, stopped_at }
        })
        .await
    }
}
