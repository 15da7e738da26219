//! Choosing the start or the end of a window of output that fits a budget.

use tasks_core::{Result, backend::offload};
use tasks_terminal::Replay;

use super::{
    render::{Line, Rendering, render_from},
    terminal,
};
use crate::text::fence;

/// A line shorter than this is shown whole or not at all, unless it is the first.
const LONG_LINE: usize = 1 << 10;

/// More of a pipe's output than this would stall the runtime while it is rendered.
const MAX_INLINE: usize = 32 << 10;

/// How much text may be shown. It counts the text as the model gets it, line ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Budget {
    pub(crate) bytes: usize,
    pub(crate) lines: usize,
}

impl Budget {
    pub(crate) fn shared_by(self, count: usize) -> Self {
        Self { bytes: self.bytes / count.max(1), lines: self.lines / count.max(1) }
    }

    pub(crate) fn at_most(self, other: Self) -> Self {
        Self { bytes: self.bytes.min(other.bytes), lines: self.lines.min(other.lines) }
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, lines: self.lines + other.lines }
    }

    pub(super) fn less(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(other.bytes),
            lines: self.lines.saturating_sub(other.lines),
        }
    }

    pub(super) fn holds(self, other: Self) -> bool {
        self.bytes >= other.bytes && self.lines >= other.lines
    }

    pub(crate) fn without(self, text: &str) -> Self {
        self.less(Self { bytes: text.len(), lines: text.lines().count() })
    }

    /// How many of these lines fit.
    pub(super) fn count<'a>(self, lines: impl Iterator<Item = &'a Line>) -> usize {
        let mut used = 0;
        let fits = |line: &&Line| {
            used += shown(&line.text).len();
            used <= self.bytes
        };
        lines.take(self.lines).take_while(fits).count()
    }
}

/// These lines as the model gets them.
pub(super) fn text_of(lines: &[Line]) -> String {
    let mut lines: Vec<_> = lines.iter().collect();
    lines.sort_by_key(|line| line.place);
    lines.into_iter().map(|line| shown(&line.text)).collect()
}

/// A line as the model gets it.
pub(super) fn shown(line: &str) -> String {
    fence(line) + "\n"
}

/// Raw output, and what follows it.
#[derive(Clone, Debug)]
pub(super) struct Window {
    pub(super) start: u64,
    pub(super) raw: Vec<u8>,
    pub(super) edge: Edge,
    /// The task's terminal, if it has one, with all output before `start` drawn.
    pub(super) terminal: Option<Replay>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edge {
    /// The log has more.
    More,
    /// The cap dropped what came next.
    Gap,
    /// The task may write more.
    Live,
    /// The task has written all that it ever will.
    End,
}

/// Text, and the part of the log that it stands for.
#[derive(Debug, Default)]
pub(super) struct Cut {
    pub(super) text: String,
    pub(super) start: u64,
    pub(super) end: u64,
    /// Whether the window ran out before the budget did.
    pub(super) exhausted: bool,
    /// Whether the text is only a part of one line.
    pub(super) is_partial: bool,
}

impl Window {
    /// Does `work` on it, off the runtime unless that is sure to be quick.
    pub(super) async fn compute<T: Send + 'static>(
        self,
        work: impl FnOnce(Self) -> T + Send + 'static,
    ) -> Result<T> {
        if self.terminal.is_none() && self.raw.len() <= MAX_INLINE {
            return Ok(work(self));
        }
        offload(move || work(self)).await
    }

    /// Drops what comes before `cursor`. On a pipe, so does the rest of a character that began there.
    pub(super) fn trim_to(&mut self, cursor: u64) {
        let mut count = cursor.saturating_sub(self.start).min(self.raw.len() as u64) as usize;
        if let Some(terminal) = &mut self.terminal {
            terminal.advance(self.start + count as u64);
            terminal.feed(self.start, &self.raw[..count], &mut drop);
        } else if self.start + count as u64 > 0 {
            count += self.raw[count..].iter().take(3).take_while(|&&byte| byte >> 6 == 2).count();
        }
        self.raw.drain(..count);
        self.start += count as u64;
    }

    /// The text of its first `length` bytes.
    pub(super) fn render(&self, length: usize, complete: bool) -> Rendering {
        match self.terminal.clone() {
            Some(replay) => terminal::render(replay, self.start, &self.raw[..length]),
            None => render_from(self.start, &self.raw[..length], complete),
        }
    }

    /// The first whole lines that fit, or the start of a first line that alone does not.
    pub(super) fn head(&self, budget: Budget) -> Cut {
        let rendering = self.render(self.raw.len(), self.edge == Edge::End);
        let lines = &rendering.lines;
        let mut count = budget.count(lines.iter());
        let exhausted = count == lines.len();
        if exhausted && rendering.unfinished && self.edge == Edge::More && count > 1 {
            count -= 1;
        }
        let is_partial =
            if exhausted { rendering.unfinished && lines.len() == 1 } else { count == 0 };
        let (text, length) = match lines.get(count) {
            Some(_) if count == 0 && budget.lines > 0 => {
                let length = lines.get(1).map_or(rendering.length, |next| next.start);
                self.start_of_line(length, budget.bytes)
            }
            Some(next) => (text_of(&lines[..count]), next.start),
            None if self.edge == Edge::Gap => (text_of(lines), self.raw.len()),
            None => (text_of(lines), rendering.length),
        };
        Cut { text, start: self.start, end: self.start + length as u64, exhausted, is_partial }
    }

    /// As `head`, but a long line after short ones is begun, if there is room to make sense of it.
    pub(super) fn opening(mut self, budget: Budget) -> Cut {
        let head = self.head(budget);
        let left = budget.without(&head.text);
        if head.exhausted || head.is_partial || left.lines == 0 || left.bytes < LONG_LINE {
            return head;
        }
        self.trim_to(head.end);
        let begun = self.head(left);
        Cut { text: head.text + &begun.text, end: begun.end, ..head }
    }

    /// The last whole lines that fit, or the end of a last line that alone does not.
    pub(super) fn tail(&self, budget: Budget) -> Cut {
        let rendering = self.render(self.raw.len(), self.edge == Edge::End);
        let lines = &rendering.lines;
        let taken = &lines[lines.len() - budget.count(lines.iter().rev())..];
        let exhausted = taken.len() == lines.len();
        let (text, from) = match lines.last() {
            Some(last) if taken.is_empty() => {
                let text = end_of_line(&last.text, budget.bytes);
                let from = rendering.length.saturating_sub(text.len()).max(last.start + 1);
                (text, from)
            }
            _ => (text_of(taken), taken.first().map_or(0, |first| first.start)),
        };
        let (start, end) = (self.start + from as u64, self.start + rendering.length as u64);
        Cut { text, start, end, exhausted, is_partial: !exhausted && taken.is_empty() }
    }

    /// The longest start that fits of a first line of this raw length, and the raw length of that
    /// start. One character always fits, so that paging moves on.
    fn start_of_line(&self, length: usize, bytes: usize) -> (String, usize) {
        let prefix = |length: usize| {
            let rendering = self.render(length, false);
            (text_of(&rendering.lines), rendering.length)
        };
        let (mut fits, mut over) = (0, length + 1);
        while over - fits > 1 {
            let middle = fits.midpoint(over);
            let (text, _) = prefix(middle);
            if text.len() <= bytes || text.chars().nth(2).is_none() {
                fits = middle;
            } else {
                over = middle;
            }
        }
        match prefix(fits) {
            // One byte redraws a line that does not fit.
            (_, 0) if self.terminal.is_some() => {
                (end_of_line(prefix(length).0.trim_end(), bytes), length)
            }
            // All that there is, is a character that the end of the log cuts short.
            (_, 0) => (shown("\u{fffd}"), length),
            prefix => prefix,
        }
    }
}

fn end_of_line(line: &str, bytes: usize) -> String {
    let mut keep = bytes.saturating_sub(1);
    loop {
        let text = shown(&line[line.ceil_char_boundary(line.len().saturating_sub(keep))..]);
        if text.len() <= bytes || keep == 0 {
            return text;
        }
        keep = keep.saturating_sub(text.len() - bytes);
    }
}
