//! Looking at one task, and waiting for it.

use std::{net::SocketAddr, time::Duration};

use crate::{Event, Inspection, Notice, Pattern, Snapshot, Watch};

/// What to wait for in one task, and what to bring back. The default is its snapshot, at once.
///
/// A wait ends when the task has its outcome, unless it is [`until_settled`](Self::until_settled).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Observe {
    /// The longest to wait.
    pub wait: Duration,
    /// End the wait when one of these matches.
    ///
    /// A pattern is searched from the task's start, its last input or the last reported match of
    /// that pattern, whichever is latest. The echo of the input is skipped. If several lines
    /// match, the latest counts. A port that is taken ends the wait once the task
    /// [listens elsewhere](Observation::listens_instead).
    pub watches: Vec<Watch>,
    /// End the wait at a question that the model has not been told or, if there are no watches,
    /// whose prompt it has not read.
    pub until_question: bool,
    /// End the wait at a tick, or a match of the task's own watches, that it has not been told.
    pub until_news: bool,
    /// End the wait once the output is longer than this.
    pub until_output: Option<u64>,
    /// Wait past the outcome, until the task is no longer [`live`](Snapshot::live).
    pub until_settled: bool,
    /// The output to read when the wait is over.
    pub read: Option<Span>,
    /// Lets a read from a cursor begin later, past output that is of no interest.
    pub seek: Option<Seek>,
    /// How many of the latest events to bring.
    pub events: usize,
    /// Whether to bring the screen of its terminal. It is an error if the task never had one.
    pub screen: bool,
    /// Whether to look at its processes, which takes up to a tenth of a second.
    pub inspect: bool,
}

impl Observe {
    /// Waits up to this long.
    pub fn within(wait: Duration) -> Self {
        Self { wait, ..Self::default() }
    }

    /// Adds to [`watches`](Self::watches).
    #[must_use]
    pub fn watch(mut self, watch: Watch) -> Self {
        self.watches.push(watch);
        self
    }

    /// Sets [`read`](Self::read).
    #[must_use]
    pub fn read(mut self, span: Span) -> Self {
        self.read = Some(span);
        self
    }
}

/// A part of a task's output. One read returns at most [`Span::MAX`] bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Span {
    /// Bytes from a cursor on.
    #[non_exhaustive]
    From {
        /// How many of the bytes that the task wrote come before the span.
        cursor: u64,
        /// The most bytes to read.
        max: usize,
    },
    /// Up to this many bytes from the model's read position on.
    Unread(usize),
    /// Up to this many bytes at the end.
    Last(usize),
}

impl Span {
    /// The most bytes in one read.
    pub const MAX: usize = 1 << 20;

    /// Up to `max` bytes [from](Self::From) `cursor` on.
    pub fn at(cursor: u64, max: usize) -> Self {
        Self::From { cursor, max }
    }
}

/// What a reader looks for in a long log. It spares the transfer of output that has none of it.
///
/// A backend may pass over any amount of such output, or none. So the reader goes by the
/// [`start`](Chunk::start) of what it gets, and searches that itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Seek {
    /// The read begins at least [`MARGIN`](Self::MARGIN) bytes before the first match of any of
    /// these in the raw output. A match must be shorter than that.
    pub patterns: Vec<Pattern>,
    /// It begins no later than this cursor.
    pub until: u64,
}

impl Seek {
    /// See [`patterns`](Self::patterns).
    pub const MARGIN: usize = 512;

    /// A seek for these patterns, up to the cursor `until`.
    pub fn new(patterns: Vec<Pattern>, until: u64) -> Self {
        Self { patterns, until }
    }
}

/// A run of raw output. It never spans the gap in a capped log, so it may be shorter than asked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chunk {
    /// The cursor of its first byte.
    pub start: u64,
    /// The bytes.
    pub bytes: Vec<u8>,
    /// How many bytes were asked for before `start`, but are no longer in the log.
    pub skipped: u64,
}

impl Chunk {
    /// These bytes at this cursor, after `skipped` missing ones.
    pub fn new(start: u64, bytes: Vec<u8>, skipped: u64) -> Self {
        Self { start, bytes, skipped }
    }

    /// The cursor after its last byte.
    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

/// A watch that matched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Match {
    /// The watch.
    pub watch: Watch,
    /// The line that matched, without escapes. Untrusted text. It is empty for a given port, and
    /// lists the addresses for [any port](Watch::ANY_PORT).
    pub line: String,
    /// The cursor after that line.
    pub end: u64,
}

impl Match {
    /// A match of `watch` in `line`, which ends at the cursor `end`.
    pub fn new(watch: Watch, line: String, end: u64) -> Self {
        Self { watch, line, end }
    }
}

/// The answer to an [`Observe`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Observation {
    /// The task when the wait ended.
    pub snapshot: Snapshot,
    /// The first of [`Observe::watches`] to match.
    pub matched: Option<Match>,
    /// Whether the model has read the line of that match already.
    pub already_shown: bool,
    /// Whether nothing that was waited for had happened by the end of the wait.
    pub timed_out: bool,
    /// How far the search for its patterns got, if time ran out before the end of the output. A
    /// line after this cursor may match.
    pub searched_to: Option<u64>,
    /// What the model has not been told about this task, whatever its notify policy.
    pub notices: Vec<Notice>,
    /// The output asked for.
    pub output: Chunk,
    /// The events asked for, oldest first.
    pub events: Vec<Event>,
    /// The screen, if asked for.
    pub screen: Option<String>,
    /// Its processes, if they were asked for. There is none for a task that has no processes, or
    /// whose runner does not answer within two seconds.
    pub inspection: Option<Inspection>,
    /// Where the task listens, if that ended a wait for a port that is
    /// [taken](Snapshot::taken_ports).
    pub listens_instead: Vec<SocketAddr>,
}

impl Observation {
    /// The snapshot alone, for a backend to fill in.
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            matched: None,
            already_shown: false,
            timed_out: false,
            searched_to: None,
            notices: Vec::new(),
            output: Chunk::default(),
            events: Vec::new(),
            screen: None,
            inspection: None,
            listens_instead: Vec::new(),
        }
    }
}
