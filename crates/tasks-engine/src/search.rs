//! A pattern search that keeps to the [`Marks`]: it starts at the last input and skips its echo.

use std::time::Duration;

use tasks_core::{Match, Pattern, Result, Watch, backend::offload_steps, scan::Scanner};
use tasks_terminal::{Line, Replay};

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
}

impl Search {
    /// A search of the output after `cursor`.
    pub(crate) fn new(pattern: Pattern, wanted: Wanted, cursor: u64, marks: &Marks) -> Self {
        let cursor = cursor.max(marks.from);
        let has_terminal = !marks.layouts.is_empty();
        Self {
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
    }

    /// Searches what it has not seen of `bytes`, which begin at the cursor `start`.
    fn feed(&mut self, start: u64, bytes: &[u8], marks: &Marks) {
        let Some(replay) = &mut self.replay else { return self.feed_raw(start, bytes, marks) };
        replay.update(&marks.layouts);
        replay.advance(marks.from);
        let from = replay.new_after();
        replay.feed(start, bytes, &mut |line| {
            let found = matching(&mut self.scanner, &line, from, marks);
            self.found = self.wanted.of(self.found.take().into_iter().chain(found));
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
                };
                self.found = line.map(|line| (line.end, line.text)).or(self.found.take());
            } else {
                break;
            }
        }
    }

    /// Searches the lines that may yet change.
    fn look(&mut self, marks: &Marks) {
        let Some(replay) = &self.replay else {
            self.unfinished = self.scanner.unfinished().map(|line| (line.end, line.text));
            return;
        };
        let mut scanner = Scanner::new(self.scanner.pattern().clone(), 0);
        let mut search = |lines: Vec<Line>| {
            self.wanted.of(lines
                .iter()
                .filter_map(|line| matching(&mut scanner, line, replay.new_after(), marks)))
        };
        let is_unfinished = |line: &Line| line.caret.is_some() && !line.is_ended;
        let (unfinished, others) = replay.on_screen().into_iter().partition(is_unfinished);
        (self.unfinished, self.on_screen) = (search(unfinished), search(others));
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
