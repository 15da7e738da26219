//! Counting every line that matches exactly once, though a line may be seen again and again while
//! it is being written or stays on a screen.

use std::collections::HashMap;

use tasks_core::{Matches, Pattern};

use crate::state::clip;

/// How much of a line is kept.
const MAX_LINE: usize = 300;

/// One sight of a line that matches.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    /// Tells the line from others: the id of its row on a terminal, and else its first cursor.
    pub(super) place: u64,
    /// The cursor at which it got this text.
    pub(super) written: u64,
    pub(super) end: u64,
    pub(super) text: String,
}

#[derive(Debug)]
pub(super) struct Tally {
    /// What has been counted since it was last taken.
    matches: Matches,
    /// The counted lines that may be seen again, and whether each was unfinished.
    counted: HashMap<u64, (Sighting, bool)>,
    /// The line that is being written, if it matches and has not been counted.
    unfinished: Option<Sighting>,
}

impl Tally {
    pub(super) fn new(pattern: Pattern) -> Self {
        Self { matches: Matches::new(pattern), counted: HashMap::new(), unfinished: None }
    }

    /// Takes a line that will not be seen again.
    pub(super) fn see_last(&mut self, line: Sighting) {
        let is_new = self.is_new(&line);
        self.counted.remove(&line.place);
        if is_new {
            self.matches.add(clip(line.text, MAX_LINE), 1, line.end);
        }
    }

    /// Takes all the lines that match and may be seen again.
    pub(super) fn see(&mut self, mut finished: Vec<Sighting>, unfinished: Option<Sighting>) {
        let places: Vec<_> = finished.iter().chain(&unfinished).map(|line| line.place).collect();
        finished.sort_by_key(|line| line.written);
        finished.into_iter().for_each(|line| self.count(line, false));
        self.unfinished = unfinished.filter(|line| self.is_new(line));
        // A row that is blank for a moment may be painted again, so the latest few are remembered.
        if self.counted.len() > 2 * places.len() + 64 {
            self.counted.retain(|place, _| places.contains(place));
        }
    }

    pub(super) fn has_unfinished(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Counts the unfinished line, because the output is quiet.
    pub(super) fn count_unfinished(&mut self) {
        if let Some(line) = self.unfinished.take() {
            self.count(line, true);
        }
    }

    pub(super) fn has_matches(&self) -> bool {
        self.matches.count > 0
    }

    pub(super) fn take(&mut self) -> Matches {
        let none = Matches::new(self.matches.pattern.clone());
        std::mem::replace(&mut self.matches, none)
    }

    fn count(&mut self, line: Sighting, is_unfinished: bool) {
        if self.is_new(&line) {
            let text = format!("{}{}", line.text, if is_unfinished { "…" } else { "" });
            self.matches.add(clip(text, MAX_LINE), 1, line.end);
        }
        self.counted.insert(line.place, (line, is_unfinished));
    }

    /// It is not if it is the same line as before, or that line with more at its end.
    fn is_new(&self, line: &Sighting) -> bool {
        self.counted.get(&line.place).is_none_or(|(before, was_unfinished)| {
            let start = before.text.trim_end();
            let has_grown =
                line.text.trim_end().len() > start.len() && line.text.starts_with(start);
            line.written > before.written && !(*was_unfinished && has_grown)
        })
    }
}
