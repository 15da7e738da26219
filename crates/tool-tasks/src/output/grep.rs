//! Searching a whole log for lines.

use std::{collections::BTreeMap, time::Duration};

use tasks_core::{
    Chunk, Pattern, Result, Span,
    backend::offload_steps,
    scan::{Line, Scanner},
};
use tasks_terminal::Replay;
use tokio::time::Instant;

use super::{Budget, Excerpt, Log, cut::shown, groups::Hit};
use crate::text::clean;

/// How much a scanner is fed at once. After each match it looks at the rest of that again.
const PIECE: usize = 4 << 10;
/// How long a search goes on only to count, once it has all the lines that fit.
const COUNTING_TIME: Duration = Duration::from_secs(2);

/// What to search for.
pub(crate) struct Grep {
    pub(crate) pattern: Pattern,
    pub(crate) cursor: u64,
    /// Whether the last lines that match are wanted, and not the first.
    pub(crate) last: bool,
    /// How many lines to show on each side of a match.
    pub(crate) context: usize,
    /// At this time it stops, and says where.
    pub(crate) deadline: Instant,
}

impl Log<'_> {
    /// The lines that match, and words that say how many there are in all. Those lines are kept
    /// within `budget`, and with their context within `room`.
    pub(crate) async fn grep(
        self,
        grep: Grep,
        budget: Budget,
        room: Budget,
    ) -> Result<(Excerpt, String)> {
        let Grep { pattern, cursor, last, context, deadline } = grep;
        let mut excerpt = Excerpt::default();
        let found = Found::new(budget, last, cursor, deadline.into_std());
        let (scanner, terminal) = (Scanner::new(pattern, cursor), self.terminal_at(cursor).await?);
        let (mut search, len) = (Search { scanner, terminal, found }, self.task.output_len);
        while search.cursor() < len && !search.found.ran_out {
            let cursor = search.cursor();
            let chunk = self.read(Span::at(cursor, Span::MAX)).await?;
            if chunk.end() <= cursor {
                break;
            }
            excerpt.skipped(cursor..chunk.start);
            let work = move |is_dropped: &dyn Fn() -> bool| {
                let Search { scanner, terminal, found } = &mut search;
                match terminal {
                    Some(replay) => found.on_terminal(replay, scanner, &chunk, len, is_dropped),
                    None => found.on_pipe(scanner, &chunk, len, is_dropped),
                }
                search
            };
            search = offload_steps(work).await?;
        }
        let Found { lines, mut stopped_at, count, ran_out, .. } = search.found;
        if lines.is_empty() && stopped_at.is_none() {
            excerpt.remark("no such lines".into());
        }
        let hits = lines.into_values().collect();
        if context == 0 {
            Hit::list(hits, &mut excerpt);
        } else {
            stopped_at = self.groups(hits, context, last, room, &mut excerpt).await?.or(stopped_at);
        }
        if stopped_at.is_some() {
            excerpt.remark("the search stopped here: repeat it with the next cursor".into());
            excerpt.next_cursor = stopped_at;
        }
        let least = if ran_out { "at least " } else { "" };
        let scope = if cursor > 0 { "from there on" } else { "in all" };
        let plural = if count == 1 { "" } else { "s" };
        Ok((excerpt, format!("{least}{count} matching line{plural} {scope}")))
    }
}

struct Search {
    scanner: Scanner,
    terminal: Option<Replay>,
    found: Found,
}

impl Search {
    fn cursor(&self) -> u64 {
        self.terminal.as_ref().map_or(self.scanner.cursor(), Replay::cursor)
    }
}

/// The lines that have matched, as many as fit.
struct Found {
    budget: Budget,
    /// Whether later lines push out earlier ones.
    last: bool,
    /// By the cursor after each.
    lines: BTreeMap<u64, Hit>,
    bytes: usize,
    /// Where the next search should begin, if this one shows less than all.
    stopped_at: Option<u64>,
    /// How many lines have matched, kept or not.
    count: u64,
    deadline: std::time::Instant,
    /// The end of a terminal's last line that was searched. A read from there shows the next.
    previous_end: u64,
    /// Whether the time has run out.
    ran_out: bool,
}

impl Found {
    fn new(budget: Budget, last: bool, cursor: u64, deadline: std::time::Instant) -> Self {
        let lines = BTreeMap::new();
        Self {
            budget,
            last,
            lines,
            bytes: 0,
            stopped_at: None,
            count: 0,
            deadline,
            previous_end: cursor,
            ran_out: false,
        }
    }

    fn check_time(&mut self, is_dropped: &dyn Fn() -> bool) -> bool {
        self.ran_out = is_dropped() || std::time::Instant::now() >= self.deadline;
        self.ran_out
    }

    /// Searches a chunk of a log that is `len` long.
    fn on_pipe(
        &mut self,
        scanner: &mut Scanner,
        chunk: &Chunk,
        len: u64,
        is_dropped: &dyn Fn() -> bool,
    ) {
        if chunk.start != scanner.cursor() {
            scanner.skip_to(chunk.start);
        }
        while scanner.cursor() < chunk.end() && !self.ran_out {
            let rest = &chunk.bytes[(scanner.cursor() - chunk.start) as usize..];
            let found = scanner.feed(&rest[..rest.len().min(PIECE)]);
            if let Some(line) = found.and_then(|line| as_redrawn(scanner, line, chunk)) {
                self.keep(&line.text, line.end, Some(line.start));
            }
            if scanner.cursor() < len && self.check_time(is_dropped) {
                // The next search starts with the line that this one has begun.
                let searched = &chunk.bytes[..(scanner.cursor() - chunk.start) as usize];
                let line = searched.iter().rposition(|&byte| byte == b'\n');
                let line = line.map_or(searched.len(), |lf| lf + 1);
                self.stopped_at.get_or_insert(chunk.start + line as u64);
            }
        }
        if !self.ran_out
            && scanner.cursor() >= len
            && let Some(line) = scanner.unfinished()
        {
            self.keep(&line.text, line.end + 1, Some(line.start));
        }
    }

    /// The same for a terminal, whose lines count once they leave the screen or the search ends.
    fn on_terminal(
        &mut self,
        replay: &mut Replay,
        scanner: &mut Scanner,
        chunk: &Chunk,
        len: u64,
        is_dropped: &dyn Fn() -> bool,
    ) {
        let mut search = |found: &mut Self, line: tasks_terminal::Line| {
            if let Some(text) = line.search(scanner) {
                found.keep(&text, line.end, None);
            }
            found.previous_end = line.end;
        };
        for (piece, start) in chunk.bytes.chunks(PIECE).zip((chunk.start..).step_by(PIECE)) {
            replay.feed(start, piece, &mut |line| search(self, line));
            if replay.cursor() < len && self.check_time(is_dropped) {
                // The next search starts with the line that is being written.
                let mut screen = replay.on_screen();
                screen.retain(|line| line.caret.is_none());
                let end = screen.iter().map(|line| line.end).max().unwrap_or(replay.cursor());
                screen.into_iter().for_each(|line| search(self, line));
                self.stopped_at.get_or_insert(end);
                return;
            }
        }
        replay.feed(chunk.end(), &[], &mut |line| search(self, line));
        if replay.cursor() >= len {
            replay.on_screen().into_iter().for_each(|line| search(self, line));
        }
    }

    /// Adds a line. If there is no room for it, the search stops at its `start`, or else at the end
    /// of the line before.
    fn keep(&mut self, line: &str, end: u64, start: Option<u64>) {
        self.count += 1;
        if self.stopped_at.is_some_and(|cursor| cursor < end) {
            return;
        }
        let mut text = shown(&clean(line.as_bytes()));
        if text.len() > self.budget.bytes {
            text.truncate(text.floor_char_boundary(self.budget.bytes.saturating_sub(1)));
            text.push('\n');
        }
        self.bytes += text.len();
        let cursor = start.unwrap_or(self.previous_end.min(end.saturating_sub(1)));
        self.lines.insert(end, Hit { text, cursor, end });
        while self.bytes > self.budget.bytes || self.lines.len() > self.budget.lines {
            let dropped = if self.last { self.lines.pop_first() } else { self.lines.pop_last() };
            let Some((end, Hit { text, .. })) = dropped else { return };
            self.bytes -= text.len();
            if !self.last {
                self.stopped_at = start.or(self.lines.keys().next_back().copied()).or(Some(end));
                self.deadline = self.deadline.min(std::time::Instant::now() + COUNTING_TIME);
            }
        }
    }
}

/// A scanner finds each frame of a progress bar. This gives the row as it was left, if that still
/// matches, and moves the scanner past it.
fn as_redrawn(scanner: &mut Scanner, mut line: Line, chunk: &Chunk) -> Option<Line> {
    let (bytes, is_lf) = (&chunk.bytes, |byte: &u8| *byte == b'\n');
    let at = line.start.saturating_sub(chunk.start) as usize;
    let start = bytes[..at].iter().rposition(is_lf).map_or(0, |lf| lf + 1);
    let end = bytes[at..].iter().position(is_lf).map_or(bytes.len(), |lf| at + lf + 1);
    if !bytes[start..end].trim_ascii_end().contains(&b'\r') {
        return Some(line);
    }
    scanner.skip_to(chunk.start + end as u64);
    line.start = chunk.start + start as u64;
    line.text = clean(&bytes[start..end]).trim_end_matches('\n').to_owned();
    scanner.pattern().is_match(&line.text).then_some(line)
}
