//! Reading a task's log in windows, which grow only while redraws leave the budget unspent.

use std::ops::Range;

use tasks_core::{Chunk, Observe, Result, Snapshot, Span, Status, Tasks, backend::offload};
use tasks_terminal::Replay;

use super::{
    Budget, Excerpt,
    cut::{Cut, Edge, Window},
};

/// What is shown of more output than fits, where only its end matters.
const SHORT_TAIL: Budget = Budget { bytes: 1 << 10, lines: 10 };

/// A task's log, as long as the snapshot says or longer.
#[derive(Clone, Copy)]
pub(crate) struct Log<'a> {
    pub(crate) tasks: &'a Tasks,
    pub(crate) task: &'a Snapshot,
}

impl Budget {
    /// The size of the first window. The caller reads it along with the snapshot.
    pub(crate) fn window(self) -> usize {
        self.bytes.saturating_mul(2).clamp(16 << 10, Span::MAX)
    }

    /// The same, for the last lines, of which few may be wanted.
    pub(crate) fn tail_window(self) -> usize {
        self.lines.saturating_mul(128).clamp(1 << 10, self.window())
    }
}

impl Log<'_> {
    /// Everything from the window `first` on or, if that is over budget, its head and its tail, and
    /// the lines that explain a failure.
    pub(crate) async fn rest(self, first: Chunk, budget: Budget) -> Result<Excerpt> {
        let ends = self.all_or_ends(first.clone(), budget, true).await?;
        let is_all_seen = ends.left_out.is_none() && self.task.left_out.is_empty();
        let has_news = !first.bytes.is_empty() || !self.task.reported;
        if self.task.status != Status::Failed || is_all_seen || !has_news {
            return Ok(ends);
        }
        Ok(self.ends_with_causes(first, budget).await?.unwrap_or(ends))
    }

    /// As [`rest`](Self::rest), for output that nobody asked for. Of a task that was given up, a
    /// short tail will do.
    pub(crate) async fn unread(self, first: Chunk, budget: Budget) -> Result<Excerpt> {
        match self.task.status {
            Status::Cancelled => self.all_or_ends(first, budget, false).await,
            _ => self.rest(first, budget).await,
        }
    }

    async fn all_or_ends(self, first: Chunk, budget: Budget, with_head: bool) -> Result<Excerpt> {
        let mut excerpt = Excerpt::default();
        excerpt.skipped(first.start.saturating_sub(first.skipped)..first.start);
        let (window, all) = self.head(first, budget).await?;
        if all.exhausted && matches!(window.edge, Edge::Live | Edge::End) {
            excerpt.read_to = all.end;
            excerpt.output(all.text);
            return Ok(excerpt);
        }
        let (head, budget) = if with_head {
            let head = opening(window, budget.shared_by(2)).await?;
            let left = budget.without(&head.text);
            (head, left)
        } else {
            (Cut { end: window.start, ..Cut::default() }, budget.at_most(SHORT_TAIL))
        };
        let tail = self.tail_after(head.end, budget).await?;
        excerpt.output(head.text);
        self.leave_out(&mut excerpt, head.end..tail.start);
        excerpt.output(tail.text);
        excerpt.read_to = tail.end;
        Ok(excerpt)
    }

    /// Notes a gap, if it is one. The first also says how to read it.
    pub(super) fn leave_out(self, excerpt: &mut Excerpt, gap: Range<u64>) {
        if gap.is_empty() {
            return;
        }
        let mut remark = format!("gap of {} bytes from cursor {}", gap.end - gap.start, gap.start);
        if excerpt.left_out.is_none() {
            remark += ": use read_output with cursor or grep";
            if self.is_capped() {
                remark += "; the log's cap has skipped some for good";
            }
        }
        excerpt.remark(remark);
        excerpt.next_cursor.get_or_insert(gap.start);
        excerpt.left_out.get_or_insert(gap.clone()).end = gap.end;
    }

    pub(super) fn is_capped(self) -> bool {
        self.task.output_len > self.tasks.capabilities().limits.max_log_bytes
    }

    /// The last lines after the cursor `floor`.
    pub(super) async fn tail_after(self, floor: u64, budget: Budget) -> Result<Cut> {
        self.tail(self.read(Span::Last(budget.tail_window())).await?, floor, budget).await
    }

    /// One page, from the window `first` on.
    pub(crate) async fn page(self, first: Chunk, budget: Budget) -> Result<Excerpt> {
        let mut excerpt = Excerpt::default();
        excerpt.skipped(first.start.saturating_sub(first.skipped)..first.start);
        let (_, page) = self.head(first, budget).await?;
        excerpt.next_cursor = Some(page.end);
        excerpt.output(page.text);
        Ok(excerpt)
    }

    /// The last lines after the cursor `floor`, given the window `last` at the end.
    pub(crate) async fn last_lines(
        self,
        last: Chunk,
        floor: u64,
        budget: Budget,
    ) -> Result<Excerpt> {
        let tail = self.tail(last, floor, budget).await?;
        let mut excerpt = Excerpt::default();
        if tail.exhausted && tail.start > floor + 3 {
            excerpt.remark(format!("what came before cursor {} is skipped", tail.start));
        } else if tail.is_partial || !tail.exhausted && tail.text.lines().count() < budget.lines {
            excerpt.remark(format!("cut to {} bytes, at cursor {}", budget.bytes, tail.start));
        }
        excerpt.output(tail.text);
        Ok(excerpt)
    }

    /// What a notice quotes: the last unread lines, after a line with an ellipsis if there are
    /// more. The cause of a failure comes before them.
    pub(crate) async fn quote(self, budget: Budget) -> Result<String> {
        let tail = self.tail_after(self.task.read_position, budget).await?;
        let is_all_seen = tail.exhausted && self.task.left_out.is_empty();
        // What a deadline has stopped did not fail of an error in its log.
        if self.task.status == Status::Failed
            && self.task.last_activity.is_none()
            && !is_all_seen
            && let Some(quote) = self.quote_cause(budget).await?
        {
            return Ok(quote);
        }
        Ok(if tail.exhausted { tail.text } else { format!("…\n{}", tail.text) })
    }

    pub(crate) async fn read(self, span: Span) -> Result<Chunk> {
        Ok(self.tasks.observe(&self.task.id, Observe::default().read(span)).await?.output)
    }

    pub(super) async fn head(self, mut chunk: Chunk, budget: Budget) -> Result<(Window, Cut)> {
        let (cursor, mut size) = (chunk.start, budget.window());
        loop {
            let window = self.window(chunk, size, cursor).await?;
            let (cut, window) = window.compute(move |it| (it.head(budget), it)).await?;
            if !cut.exhausted || window.edge != Edge::More || size == Span::MAX {
                return Ok((window, cut));
            }
            size = grown(size);
            chunk = self.read(Span::at(cursor, size)).await?;
        }
    }

    async fn tail(self, mut chunk: Chunk, floor: u64, budget: Budget) -> Result<Cut> {
        let mut size = budget.tail_window();
        loop {
            let has_earlier = chunk.start > floor && chunk.bytes.len() >= size;
            let window = self.window(chunk, size, floor).await?;
            let cut = window.compute(move |window| window.tail(budget)).await?;
            if !cut.exhausted || !has_earlier || size == Span::MAX {
                return Ok(cut);
            }
            size = grown(size);
            chunk = self.read(Span::Last(size)).await?;
        }
    }

    /// What a read of `size` bytes gave, from the cursor `floor` on.
    pub(super) async fn window(self, chunk: Chunk, size: usize, floor: u64) -> Result<Window> {
        let edge = match chunk.end() >= self.task.output_len {
            true if self.task.live => Edge::Live,
            true => Edge::End,
            false if chunk.bytes.len() < size => Edge::Gap,
            false => Edge::More,
        };
        let terminal =
            if chunk.bytes.is_empty() { None } else { self.terminal_at(chunk.start).await? };
        let window = Window { start: chunk.start, raw: chunk.bytes, edge, terminal };
        window
            .compute(move |mut window| {
                window.trim_to(floor);
                window
            })
            .await
    }

    /// The task's terminal as it was at this cursor, if it has one.
    pub(super) async fn terminal_at(self, cursor: u64) -> Result<Option<Replay>> {
        if self.task.layouts.is_empty() {
            return Ok(None);
        }
        let mut replay = Replay::new(&self.task.layouts, cursor);
        while replay.cursor() < cursor {
            let from = replay.cursor();
            let mut chunk = self.read(Span::at(from, (cursor - from) as usize)).await?;
            if chunk.bytes.is_empty() || chunk.start >= cursor {
                chunk = Chunk::new(cursor, Vec::new(), 0);
            }
            chunk.bytes.truncate((cursor - chunk.start) as usize);
            replay = offload(move || {
                replay.feed(chunk.start, &chunk.bytes, &mut drop);
                replay
            })
            .await?;
        }
        Ok(Some(replay))
    }
}

/// The head that goes before a gap.
pub(super) async fn opening(window: Window, budget: Budget) -> Result<Cut> {
    let (start, edge) = (window.start, window.edge);
    let head = window.compute(move |window| window.opening(budget)).await?;
    // If the largest window held one short line, still being redrawn, the tail has its end.
    let is_redrawn = head.exhausted && head.is_partial && edge == Edge::More;
    Ok(if is_redrawn { Cut { end: start, ..Cut::default() } } else { head })
}

fn grown(size: usize) -> usize {
    (size * 8).min(Span::MAX)
}
