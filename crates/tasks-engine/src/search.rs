//! A pattern search that keeps to the [`Marks`]: it starts at the last input and skips its echo.

use std::time::{Duration, Instant};

use tasks_core::{
    Match, Pattern, Result, Watch,
    scan::{Line, Scanner},
};

use crate::{offload, state::Marks};

/// How long output must be quiet before an unfinished line counts as ending where it does.
pub(crate) const QUIET: Duration = Duration::from_millis(30);

/// A search that should take less than this is not worth the trip to another thread.
const INLINE: Duration = Duration::from_micros(500);

/// One pattern's progress through one log.
#[derive(Debug)]
pub(crate) struct Search {
    scanner: Scanner,
    found: Option<Line>,
    /// Seconds for each byte: at first those of a slow pattern, and then as last measured.
    pace: f64,
}

impl Search {
    pub(crate) fn new(pattern: Pattern, cursor: u64) -> Self {
        Self { scanner: Scanner::new(pattern, cursor), found: None, pace: 50e-9 }
    }

    pub(crate) fn cursor(&self) -> u64 {
        self.scanner.cursor()
    }

    /// Searches what it has not seen of `bytes`, which begin at the cursor `start`.
    pub(crate) fn feed(&mut self, start: u64, bytes: &[u8], marks: &Marks) {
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
    pub(crate) fn result(&mut self, quiet: bool) -> Option<Match> {
        let settled = quiet || !self.looks_ahead();
        let line = self.found.clone().or_else(|| settled.then(|| self.scanner.unfinished())?)?;
        Some(Match::new(Watch::Pattern(self.scanner.pattern().clone()), line.text, line.end))
    }

    /// Whether quiet alone would bring a result.
    pub(crate) fn awaits_quiet(&mut self) -> bool {
        self.looks_ahead() && self.scanner.unfinished().is_some()
    }

    fn looks_ahead(&self) -> bool {
        let text = self.scanner.pattern().as_str();
        ["$", r"\b", r"\B", r"\z", r"\>"].iter().any(|assertion| text.contains(assertion))
    }
}

/// Does `feed` to each search, off the runtime if that many bytes would take long.
pub(crate) async fn feed_all(
    searches: &mut Vec<Search>,
    bytes: usize,
    feed: impl Fn(&mut Search) + Send + 'static,
) -> Result<()> {
    let feed = move |search: &mut Search| {
        let began = Instant::now();
        feed(search);
        search.pace = began.elapsed().as_secs_f64() / bytes.max(1) as f64;
    };
    if searches.iter().map(|search| search.pace * bytes as f64).sum::<f64>() <= INLINE.as_secs_f64()
    {
        searches.iter_mut().for_each(feed);
    } else {
        let mut moved = std::mem::take(searches);
        let work = move || {
            moved.iter_mut().for_each(feed);
            moved
        };
        *searches = offload(work).await?;
    }
    Ok(())
}
