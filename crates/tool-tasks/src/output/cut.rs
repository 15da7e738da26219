//! Choosing the start or the end of a window of output that fits a budget.

use super::render::{Line, render, render_from};
use crate::text::fence;

/// A line shorter than this is shown whole or not at all, unless it is the first.
const LONG_LINE: usize = 1 << 10;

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

    pub(crate) fn without(self, text: &str) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(text.len()),
            lines: self.lines.saturating_sub(text.lines().count()),
        }
    }

    /// The first of these lines that fit, as they are shown.
    pub(super) fn take<'a>(self, lines: impl Iterator<Item = &'a Line>) -> Vec<String> {
        let mut used = 0;
        let fits = |line: &String| {
            used += line.len();
            used <= self.bytes
        };
        lines.take(self.lines).map(|line| shown(&line.text)).take_while(fits).collect()
    }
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
    /// Drops what comes before `cursor`, and the rest of a character that began there.
    pub(super) fn trim_to(&mut self, cursor: u64) {
        let before = cursor.saturating_sub(self.start).min(self.raw.len() as u64) as usize;
        let inside = self.raw[before..].iter().take(3).take_while(|&&byte| byte >> 6 == 2).count();
        let count = if self.start + before as u64 == 0 { 0 } else { before + inside };
        self.raw.drain(..count);
        self.start += count as u64;
    }

    /// The first whole lines that fit, or the start of a first line that alone does not.
    pub(super) fn head(&self, budget: Budget) -> Cut {
        let rendering = render_from(self.start, &self.raw, self.edge == Edge::End);
        let lines = &rendering.lines;
        let mut taken = budget.take(lines.iter());
        let exhausted = taken.len() == lines.len();
        if exhausted && rendering.unfinished && self.edge == Edge::More && taken.len() > 1 {
            taken.pop();
        }
        let is_partial =
            if exhausted { rendering.unfinished && lines.len() == 1 } else { taken.is_empty() };
        let (text, length) = match lines.get(taken.len()) {
            Some(_) if taken.is_empty() && budget.lines > 0 => {
                let line = &self.raw[..lines.get(1).map_or(rendering.length, |next| next.start)];
                start_of_line(line, budget.bytes)
            }
            Some(next) => (taken.concat(), next.start),
            None if self.edge == Edge::Gap => (taken.concat(), self.raw.len()),
            None => (taken.concat(), rendering.length),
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
        let rendering = render_from(self.start, &self.raw, self.edge == Edge::End);
        let lines = &rendering.lines;
        let mut taken = budget.take(lines.iter().rev());
        taken.reverse();
        let exhausted = taken.len() == lines.len();
        let (text, from) = match lines.last() {
            Some(last) if taken.is_empty() => {
                let text = end_of_line(&last.text, budget.bytes);
                let from = rendering.length.saturating_sub(text.len()).max(last.start + 1);
                (text, from)
            }
            _ => (taken.concat(), lines.get(lines.len() - taken.len()).map_or(0, |it| it.start)),
        };
        let (start, end) = (self.start + from as u64, self.start + rendering.length as u64);
        Cut { text, start, end, exhausted, is_partial: !exhausted && taken.is_empty() }
    }
}

/// The longest start of a raw line that fits, and its raw length. One character always fits, so
/// that paging moves on.
fn start_of_line(raw: &[u8], bytes: usize) -> (String, usize) {
    let prefix = |length: usize| {
        let rendering = render(&raw[..length], false);
        let text: String = rendering.lines.iter().map(|line| shown(&line.text)).collect();
        (text, rendering.length)
    };
    let (mut fits, mut over) = (0, raw.len() + 1);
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
        // All that there is, is a character that the end of the log cuts short.
        (_, 0) => (shown("\u{fffd}"), raw.len()),
        prefix => prefix,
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
