//! A pattern search that keeps to the [`Marks`]: it starts at the last input and skips its echo.

use std::time::Duration;

use tasks_core::{
    Match, Pattern, Result, Watch,
    backend::offload_steps,
    scan::{Line, Scanner},
};

use crate::{Batch, logs::batch_size, state::Marks};

/// How long output must be quiet before an unfinished line counts as ending where it does.
pub(crate) const QUIET: Duration = Duration::from_millis(30);

/// The most output that is searched for plain text on the runtime. A regex never runs there.
const MAX_INLINE: usize = 4 << 10;

/// How much is searched between two checks that someone still wants the result.
const STEP: usize = 16 << 10;

/// Searches these runs of output, each of which begins at its cursor, for every pattern.
///
/// If it fails or is dropped, `searches` is left empty.
pub(crate) async fn search_all(
    searches: &mut Vec<Search>,
    output: Vec<(u64, Batch)>,
    marks: Marks,
) -> Result<()> {
    let size: usize = output.iter().map(|(_, batch)| batch_size(batch)).sum();
    let is_quick = searches.iter().all(|it| size <= MAX_INLINE && it.scanner.pattern().is_plain());
    let mut moved = std::mem::take(searches);
    let work = move |is_dropped: &dyn Fn() -> bool| {
        for search in &mut moved {
            // This compiles the pattern while there is time, and not when the awaited line comes.
            search.scanner.pattern().is_regex();
            for &(mut cursor, ref batch) in &output {
                search.feed(cursor, &[], &marks);
                let steps = batch.iter().flat_map(|bytes| bytes.chunks(STEP));
                for bytes in steps.take_while(|_| !is_dropped()) {
                    search.feed(cursor, bytes, &marks);
                    cursor += bytes.len() as u64;
                }
            }
            search.unfinished = search.scanner.unfinished();
        }
        moved
    };
    *searches = if is_quick { work(&|| false) } else { offload_steps(work).await? };
    Ok(())
}

/// One pattern's progress through one log.
#[derive(Debug)]
pub(crate) struct Search {
    scanner: Scanner,
    /// The first finished line that matched.
    found: Option<Line>,
    /// The last line, if it is unfinished and matches so far.
    unfinished: Option<Line>,
}

impl Search {
    pub(crate) fn new(pattern: Pattern, cursor: u64) -> Self {
        Self { scanner: Scanner::new(pattern, cursor), found: None, unfinished: None }
    }

    pub(crate) fn cursor(&self) -> u64 {
        self.scanner.cursor()
    }

    /// Searches what it has not seen of `bytes`, which begin at the cursor `start`.
    fn feed(&mut self, start: u64, bytes: &[u8], marks: &Marks) {
        let end = (start + bytes.len() as u64).min(marks.hold.unwrap_or(u64::MAX));
        while self.found.is_none() {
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
                self.found =
                    self.scanner.feed(&bytes[(at - start) as usize..(stop - start) as usize]);
            } else {
                break;
            }
        }
    }

    /// The match, if there is one. Unless the output is `quiet`, a pattern that looks at what
    /// follows it does not match an unfinished line: `^done$` must not match half of `done: 3`.
    pub(crate) fn result(&self, quiet: bool) -> Option<Match> {
        let unfinished = self.unfinished.as_ref().filter(|_| quiet || !self.looks_ahead());
        let Line { text, end, .. } = self.found.as_ref().or(unfinished)?;
        Some(Match::new(Watch::Pattern(self.scanner.pattern().clone()), text.clone(), *end))
    }

    /// Whether quiet alone would bring a result.
    pub(crate) fn awaits_quiet(&self) -> bool {
        self.looks_ahead() && self.unfinished.is_some()
    }

    fn looks_ahead(&self) -> bool {
        let text = self.scanner.pattern().as_str();
        ["$", r"\b", r"\B", r"\z", r"\>"].iter().any(|assertion| text.contains(assertion))
    }
}
