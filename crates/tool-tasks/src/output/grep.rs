//! Searching a whole log for lines.

use std::collections::VecDeque;

use tasks_core::{
    Chunk, Pattern, Result, Span,
    backend::offload_steps,
    scan::{Line, Scanner},
};
use tokio::time::Instant;

use super::{Budget, Excerpt, Log, cut::shown};
use crate::text::clean;

/// How much a scanner is fed at once. After each match it looks at the rest of that again.
const PIECE: usize = 4 << 10;

impl Log<'_> {
    /// The first lines from `cursor` on that match, or the `last` ones. At the deadline it stops
    /// and says where.
    pub(crate) async fn grep(
        self,
        pattern: Pattern,
        cursor: u64,
        last: bool,
        budget: Budget,
        deadline: Instant,
    ) -> Result<Excerpt> {
        let mut excerpt = Excerpt::default();
        let mut search = Search::new(Scanner::new(pattern, cursor), budget, last);
        let (len, deadline) = (self.task.output_len, deadline.into_std());
        while search.scanner.cursor() < len && search.stopped_at.is_none() {
            let cursor = search.scanner.cursor();
            let chunk = self.read(Span::at(cursor, Span::MAX)).await?;
            if chunk.end() <= cursor {
                break;
            }
            excerpt.skipped(cursor..chunk.start);
            let work = move |is_dropped: &dyn Fn() -> bool| {
                search
                    .through(&chunk, len, || is_dropped() || std::time::Instant::now() >= deadline)
            };
            search = offload_steps(work).await?;
        }
        if search.found.is_empty() && search.stopped_at.is_none() {
            excerpt.remark("no such lines".into());
        }
        excerpt.output(search.found.into_iter().collect());
        if search.stopped_at.is_some() {
            excerpt.remark("the search stopped here: repeat it with the next cursor".into());
            excerpt.next_cursor = search.stopped_at;
        }
        Ok(excerpt)
    }
}

struct Search {
    scanner: Scanner,
    budget: Budget,
    /// Whether later lines push out earlier ones.
    last: bool,
    found: VecDeque<String>,
    bytes: usize,
    stopped_at: Option<u64>,
}

impl Search {
    fn new(scanner: Scanner, budget: Budget, last: bool) -> Self {
        Self { scanner, budget, last, found: VecDeque::new(), bytes: 0, stopped_at: None }
    }

    /// Searches a chunk of a log that is `len` long. It stops early once `is_late`.
    fn through(mut self, chunk: &Chunk, len: u64, is_late: impl Fn() -> bool) -> Self {
        if chunk.start != self.scanner.cursor() {
            self.scanner.skip_to(chunk.start);
        }
        while self.scanner.cursor() < chunk.end() && self.stopped_at.is_none() {
            let rest = &chunk.bytes[(self.scanner.cursor() - chunk.start) as usize..];
            let found = self.scanner.feed(&rest[..rest.len().min(PIECE)]);
            if let Some(line) = found.and_then(|line| self.as_redrawn(line, chunk)) {
                self.keep(&line);
            }
            if self.scanner.cursor() < len && is_late() {
                // The next search starts with the line that this one has begun.
                let searched = &chunk.bytes[..(self.scanner.cursor() - chunk.start) as usize];
                let line = searched.iter().rposition(|&byte| byte == b'\n');
                let line = line.map_or(searched.len(), |lf| lf + 1);
                self.stopped_at.get_or_insert(chunk.start + line as u64);
            }
        }
        if self.stopped_at.is_none()
            && self.scanner.cursor() >= len
            && let Some(line) = self.scanner.unfinished()
        {
            self.keep(&line);
        }
        self
    }

    /// A scanner finds each frame of a progress bar. This gives the row as it was left, if that
    /// still matches, and moves the scanner past it.
    fn as_redrawn(&mut self, mut line: Line, chunk: &Chunk) -> Option<Line> {
        let (bytes, is_lf) = (&chunk.bytes, |byte: &u8| *byte == b'\n');
        let at = line.start.saturating_sub(chunk.start) as usize;
        let start = bytes[..at].iter().rposition(is_lf).map_or(0, |lf| lf + 1);
        let end = bytes[at..].iter().position(is_lf).map_or(bytes.len(), |lf| at + lf + 1);
        if !bytes[start..end].trim_ascii_end().contains(&b'\r') {
            return Some(line);
        }
        self.scanner.skip_to(chunk.start + end as u64);
        line.start = chunk.start + start as u64;
        line.text = clean(&bytes[start..end]).trim_end_matches('\n').to_owned();
        self.scanner.pattern().is_match(&line.text).then_some(line)
    }

    fn keep(&mut self, line: &Line) {
        let mut text = shown(&clean(line.text.as_bytes()));
        if text.len() > self.budget.bytes {
            text.truncate(text.floor_char_boundary(self.budget.bytes.saturating_sub(1)));
            text.push('\n');
        }
        while self.bytes + text.len() > self.budget.bytes || self.found.len() >= self.budget.lines {
            if !self.last {
                self.stopped_at = Some(line.start);
                return;
            }
            let Some(oldest) = self.found.pop_front() else { return };
            self.bytes -= oldest.len();
        }
        self.bytes += text.len();
        self.found.push_back(text);
    }
}
