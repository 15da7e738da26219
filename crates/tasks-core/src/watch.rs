//! What a task is watched for, and what a repeating watch reports.

use serde::{Deserialize, Serialize};

use crate::Pattern;

/// Something to look out for while a task runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Watch {
    /// A line of its output matches.
    Pattern(Pattern),
    /// This TCP port opens on IPv4 or IPv6 loopback, where the task runs. Zero is
    /// [`ANY_PORT`](Self::ANY_PORT).
    Port(u16),
    /// As `Pattern`, but it sends a notice at [every match](crate::Cause::Watched). A task can have
    /// one of these, and a wait none.
    Every(Pattern),
}

impl Watch {
    /// One of the task's own processes listens on a TCP port. The [line](crate::Match::line) of
    /// the match lists the addresses.
    pub const ANY_PORT: Self = Self::Port(0);

    /// Whether both are of one sort, so that either can take the other's place in a restart.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let sort = |it: &Self| (std::mem::discriminant(it), *it == Self::ANY_PORT);
        sort(self) == sort(other)
    }
}

/// The matches of a [`Watch::Every`] that one notice stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Matches {
    /// The watch's pattern.
    pub pattern: Pattern,
    /// How many lines matched.
    pub count: u64,
    /// The latest 16 distinct lines, each with how often it has come since it was among them. The
    /// newest is last. Untrusted text.
    pub lines: Vec<(String, u64)>,
    /// The cursor after the newest line.
    pub end: u64,
    /// Whether the watch [rests](crate::Limits::max_watch_notices) after this notice.
    #[serde(skip)]
    pub is_last: bool,
}

impl Matches {
    /// How many distinct lines are kept.
    const MAX_LINES: usize = 16;

    /// None yet.
    pub fn new(pattern: Pattern) -> Self {
        Self { pattern, count: 0, lines: Vec::new(), end: 0, is_last: false }
    }

    /// Adds a line that has matched this many times, last of all before the cursor `end`.
    #[doc(hidden)]
    pub fn add(&mut self, line: String, times: u64, end: u64) {
        let same = self.lines.iter().position(|(earlier, _)| *earlier == line);
        let before = same.map_or(0, |index| self.lines.remove(index).1);
        self.lines.push((line, before + times));
        self.lines.drain(..self.lines.len().saturating_sub(Self::MAX_LINES));
        (self.count, self.end) = (self.count + times, self.end.max(end));
    }

    /// Adds the matches that came after these.
    #[doc(hidden)]
    pub fn append(&mut self, later: Self) {
        let count = self.count + later.count;
        later.lines.into_iter().for_each(|(line, times)| self.add(line, times, later.end));
        self.count = count;
    }
}
