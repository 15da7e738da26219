//! A pattern search that keeps to the [`Marks`]: it starts at the last input and skips its echo.

mod tally;

use std::time::Duration;

use tasks_core::{Match, Matches, Pattern, Result, Watch, backend::offload_steps, scan::Scanner};
use tasks_terminal::{Line, Replay};

use self::tally::{Sighting, Tally};
use crate::{Batch, logs::batch_size, state::Marks};

/// How long output must be quiet before an unfinished line counts as ending where it does.
pub(crate) const QUIET: Duration = Duration::from_millis(30);

/// The most output of a pipe that is searched for plain text on the runtime. Nothing else is.
const MAX_INLINE: usize = 4 << 10;

/// How much is searched between two checks that someone still wants the result.
const STEP: usize = 16 << 10;

/// Searches a run of output, which begins at the cursor `start`, for every pattern.
///
/// If it fails or is dropped, `searches` is left empty.
pub(crate) async fn search_all(
    searches: &mut Vec<Search>,
    (start, batch): (u64, Batch),
    marks: Marks,
) -> Result<()> {
    let is_quick = batch_size(&batch) <= MAX_INLINE
        && searches.iter().all(|it| it.replay.is_none() && it.scanner.pattern().is_plain());
    let mut moved = std::mem::take(searches);
    let work = move |is_dropped: &dyn Fn() -> bool| {
        for search in &mut moved {
            // This compiles the pattern while there is time, and not when the awaited line comes.
            search.scanner.pattern().is_regex();
            let steps = batch.iter().flat_map(|bytes| bytes.chunks(STEP));
            let mut cursor = start;
            for bytes in [&[][..]].into_iter().chain(steps).take_while(|_| !is_dropped()) {
                search.feed(cursor, bytes, &marks);
                cursor += bytes.len() as u64;
            }
            search.look(&marks);
        }
        moved
    };
    *searches = if is_quick { work(&|| false) } else { offload_steps(work).await? };
    Ok(())
}

/// Which of several matches a search wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    First,
    Latest,
    /// It has no one result, and [counts](Search::take_matches) them all.
    Every,
}

/// A line that matched: the cursor after it, and its text.
type Found = (u64, String);

impl Wanted {
    fn of<T: Ord>(self, found: impl IntoIterator<Item = T>) -> Option<T> {
        if self == Self::First { found.into_iter().min() } else { found.into_iter().max() }
    }
}

/// One pattern's progress through one log.
#[derive(Debug)]
pub(crate) struct Search {
    /// It takes the raw output of a pipe, and the lines that leave the screen of a terminal.
    scanner: Scanner,
    replay: Option<Box<Replay>>,
    wanted: Wanted,
    /// The match among the lines that can no longer change.
    found: Option<Found>,
    /// The match among the other lines on the screen, except for the unfinished one.
    on_screen: Option<Found>,
    /// The line that is being written, if it matches so far.
    unfinished: Option<Found>,
    /// Takes the place of those three, if every match is wanted.
    tally: Option<Box<Tally>>,
}

impl Search {
    /// A search of the output after `cursor`.
    pub(crate) fn new(pattern: Pattern, wanted: Wanted, cursor: u64, marks: &Marks) -> Self {
        let cursor = cursor.max(marks.from);
        let has_terminal = !marks.layouts.is_empty();
        Self {
            tally: (wanted == Wanted::Every).then(|| Box::new(Tally::new(pattern.clone()))),
            scanner: Scanner::new(pattern, cursor),
            replay: has_terminal.then(|| Box::new(Replay::new(&marks.layouts, cursor))),
            wanted,
            found: None,
            on_screen: None,
            unfinished: None,
        }
    }

    /// The cursor of the next byte that it needs.
    pub(crate) fn cursor(&self) -> u64 {
        self.replay.as_ref().map_or(self.scanner.cursor(), |replay| replay.cursor())
    }

    /// The match, if there is one. Unless the output is `quiet`, a pattern that looks at what
    /// follows it does not match an unfinished line: `^done$` must not match half of `done: 3`.
    pub(crate) fn result(&self, quiet: bool) -> Option<Match> {
        let unfinished = self.unfinished.iter().filter(|_| quiet || !self.looks_ahead());
        let (end, text) =
            self.wanted.of(self.found.iter().chain(&self.on_screen).chain(unfinished))?;
        Some(Match::new(Watch::Pattern(self.scanner.pattern().clone()), text.clone(), *end))
    }

    /// Whether quiet alone would bring a result.
    pub(crate) fn awaits_quiet(&self) -> bool {
        self.looks_ahead() && self.unfinished.is_some()
            || self.tally.as_ref().is_some_and(|tally| tally.has_unfinished())
    }

    /// Lets an unfinished line count among [every](Wanted::Every) match, as the output is quiet.
    pub(crate) fn count_unfinished(&mut self) {
        self.tally.iter_mut().for_each(|tally| tally.count_unfinished());
    }

    /// Whether [`take_matches`](Self::take_matches) has any.
    pub(crate) fn has_matches(&self) -> bool {
        self.tally.as_ref().is_some_and(|tally| tally.has_matches())
    }

    /// [Every](Wanted::Every) match since the last call.
    pub(crate) fn take_matches(&mut self) -> Option<Matches> {
        self.tally.as_mut().map(|tally| tally.take())
    }

    /// Searches what it has not seen of `bytes`, which begin at the cursor `start`.
    fn feed(&mut self, start: u64, bytes: &[u8], marks: &Marks) {
        let Some(replay) = &mut self.replay else { return self.feed_raw(start, bytes, marks) };
        replay.update(&marks.layouts);
        replay.advance(marks.from);
        let from = replay.new_after();
        replay.feed(start, bytes, &mut |line| {
            let found = matching(&mut self.scanner, &line, from, marks);
            match (&mut self.tally, found) {
                (Some(tally), Some(found)) => tally.see_last(on_terminal(&line, found)),
                (_, found) => {
                    self.found = self.wanted.of(self.found.take().into_iter().chain(found))
                }
            }
        });
    }

    fn feed_raw(&mut self, start: u64, bytes: &[u8], marks: &Marks) {
        let end = start + bytes.len() as u64;
        while self.found.is_none() || self.wanted == Wanted::Latest {
            let at = self.cursor();
            let echo = marks.echoes.iter().find(|(_, echo_end)| *echo_end > at);
            let resume = match echo {
                Some(&(echo_start, echo_end)) if echo_start <= at => echo_end,
                _ => start.max(marks.from),
            };
            if resume > at {
                self.scanner.skip_to(resume);
            } else if at < end {
                let stop = echo.map_or(end, |(echo_start, _)| end.min(*echo_start));
                let bytes = &bytes[(at - start) as usize..(stop - start) as usize];
                let line = match self.wanted {
                    Wanted::First => self.scanner.feed(bytes),
                    Wanted::Latest => self.scanner.feed_all(bytes),
                    Wanted::Every => {
                        self.count_all(bytes);
                        None
                    }
                };
                self.found = line.map(|line| (line.end, line.text)).or(self.found.take());
            } else {
                break;
            }
        }
    }

    /// Counts the lines that match in a pipe's output, where clearing the screen ends a line too.
    fn count_all(&mut self, mut bytes: &[u8]) {
        while let Some(end) = after_clearing(bytes) {
            self.count_lines(&bytes[..end]);
            if let (Some(tally), Some(line)) = (&mut self.tally, self.scanner.unfinished()) {
                tally.see_last(on_pipe(line));
            }
            self.scanner.skip_to(self.scanner.cursor());
            bytes = &bytes[end..];
        }
        self.count_lines(bytes);
    }

    fn count_lines(&mut self, bytes: &[u8]) {
        let Self { scanner, tally: Some(tally), .. } = self else { return };
        let start = scanner.cursor();
        let Some(first) = scanner.feed(bytes) else { return };
        tally.see_last(on_pipe(first));
        // Searching all the rest again after each match would take quadratic time.
        let rest = &bytes[(scanner.cursor() - start) as usize..];
        for line in rest.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            scanner.feed_all(line).into_iter().for_each(|line| tally.see_last(on_pipe(line)));
        }
    }

    /// Searches the lines that may yet change.
    fn look(&mut self, marks: &Marks) {
        let Some(replay) = &self.replay else {
            match (&mut self.tally, self.scanner.unfinished()) {
                (Some(tally), line) => tally.see(Vec::new(), line.map(on_pipe)),
                (None, line) => self.unfinished = line.map(|line| (line.end, line.text)),
            }
            return;
        };
        let mut scanner = Scanner::new(self.scanner.pattern().clone(), 0);
        let mut search = |lines: Vec<Line>| -> Vec<_> {
            let mut sight = |line: &Line| {
                Some(on_terminal(line, matching(&mut scanner, line, replay.new_after(), marks)?))
            };
            lines.iter().filter_map(&mut sight).collect()
        };
        let is_unfinished = |line: &Line| line.caret.is_some() && !line.is_ended;
        let (unfinished, others) = replay.on_screen().into_iter().partition(is_unfinished);
        let (mut unfinished, others) = (search(unfinished), search(others));
        if let Some(tally) = &mut self.tally {
            return tally.see(others, unfinished.pop());
        }
        let choose =
            |all: Vec<Sighting>| self.wanted.of(all.into_iter().map(|it| (it.end, it.text)));
        (self.unfinished, self.on_screen) = (choose(unfinished), choose(others));
    }

    fn looks_ahead(&self) -> bool {
        let text = self.scanner.pattern().as_str();
        ["$", r"\b", r"\B", r"\z", r"\>"].iter().any(|assertion| text.contains(assertion))
    }
}

/// A line that has only been painted again since the cursor `from` is no new match.
fn matching(scanner: &mut Scanner, line: &Line, from: u64, marks: &Marks) -> Option<Found> {
    let text = line.search(scanner).filter(|_| line.written > from && !marks.is_echo(line.end))?;
    Some((if line.written < line.changed { line.written } else { line.end }, text))
}

/// The offset after the first sequence that clears the screen.
fn after_clearing(bytes: &[u8]) -> Option<usize> {
    const CLEARINGS: [&[u8]; 3] = [b"\x1bc", b"\x1b[2J", b"\x1b[H\x1b[J"];
    memchr::memchr_iter(0x1b, bytes).find_map(|at| {
        CLEARINGS.iter().find(|it| bytes[at..].starts_with(it)).map(|it| at + it.len())
    })
}

fn on_terminal(line: &Line, (end, text): Found) -> Sighting {
    Sighting { place: line.row, written: line.written, end, text }
}

/// A pipe's line never changes, but only grows.
fn on_pipe(line: tasks_core::scan::Line) -> Sighting {
    Sighting { place: line.start, written: line.start, end: line.end, text: line.text }
}
