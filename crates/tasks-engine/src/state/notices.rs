//! Pending notices: posting, leasing and acknowledging them.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use tasks_core::{Cause, Claim, Match, Matches, Notice, Shown, Snapshot, Status, Watch};

use super::{Millis, Record, Unknown, time};

/// How many patterns' last reported matches a record remembers.
const MATCHES_TOLD: usize = 32;
/// How many spans that results have left out a record keeps apart.
const LEFT_OUT: usize = 16;

/// A notice that the model has not been told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub(crate) number: u64,
    pub(crate) at: Millis,
    pub(crate) status: Status,
    pub(crate) reason: Reason,
    pub(crate) lease: Option<Lease>,
    #[serde(flatten)]
    unknown: Unknown,
}

/// The stored form of a [`Cause`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reason {
    Ended,
    Matched {
        watch: Watch,
        line: String,
        end: u64,
        #[serde(flatten)]
        unknown: Unknown,
    },
    Asked(String),
    /// It also stands for the causes that release 1 lacks, which that then tells as a tick.
    Tick {
        message: String,
        count: u64,
        /// For [`Cause::Watched`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        matches: Option<Box<Matches>>,
        /// For [`Cause::ListensInstead`].
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        listening: Vec<SocketAddr>,
        #[serde(flatten)]
        unknown: Unknown,
    },
}

impl Reason {
    pub(super) fn tick(message: String) -> Self {
        Self::Tick {
            message,
            count: 1,
            matches: None,
            listening: Vec::new(),
            unknown: Unknown::new(),
        }
    }

    pub(super) fn watched(latest: String, matches: Matches) -> Self {
        let (message, count, matches) = (latest, matches.count, Some(matches.into()));
        Self::Tick { message, count, matches, listening: Vec::new(), unknown: Unknown::new() }
    }

    pub(super) fn listens_instead(message: String, listening: Vec<SocketAddr>) -> Self {
        Self::Tick { message, count: 1, matches: None, listening, unknown: Unknown::new() }
    }

    /// Makes this tick stand for an earlier one too.
    fn absorb(&mut self, earlier: Self) {
        if let Self::Tick { count, matches, .. } = self
            && let Self::Tick { count: earlier_count, matches: earlier_matches, .. } = earlier
        {
            *count += earlier_count;
            if let (Some(mut all), Some(later)) = (earlier_matches, matches.take()) {
                all.append(*later);
                *matches = Some(all);
            }
        }
    }
}

/// A claim's hold on a notice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) token: u64,
    pub(crate) holder: String,
    pub(crate) until: Millis,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Lease {
    pub(crate) fn new(holder: &str, until: Millis) -> Self {
        Self { token: fastrand::u64(..), holder: holder.to_owned(), until, unknown: Unknown::new() }
    }
}

impl Pending {
    pub(crate) fn is_free(&self, now: Millis) -> bool {
        self.lease.as_ref().is_none_or(|lease| lease.until <= now)
    }

    pub(crate) fn is_outcome(&self) -> bool {
        self.reason == Reason::Ended
    }

    pub(crate) fn is_question(&self) -> bool {
        matches!(self.reason, Reason::Asked(_))
    }

    pub(super) fn is_tick(&self) -> bool {
        matches!(&self.reason, Reason::Tick { listening, .. } if listening.is_empty())
    }

    /// What it reports, if it is from a repeating watch.
    pub(super) fn matches(&self) -> Option<&Matches> {
        if let Reason::Tick { matches, .. } = &self.reason { matches.as_deref() } else { None }
    }

    /// The notice as callers see it. `task` is the snapshot of its `record`.
    pub(crate) fn notice(&self, record: &Record, task: Snapshot) -> Notice {
        let cause = match self.reason.clone() {
            Reason::Ended => Cause::Ended,
            Reason::Matched { watch, line, end, .. } => {
                Cause::Matched(Match::new(watch, line, end))
            }
            Reason::Asked(question) => Cause::Asked(question),
            Reason::Tick { matches: Some(mut matches), .. } => {
                // Earlier ones may be on their way to the model, and not yet counted as told.
                let up_to_this = |it: &&Self| it.matches().is_some() && it.number <= self.number;
                let untold = record.notices.iter().filter(up_to_this).count() as u64;
                matches.is_last = record.watch_notices_left().is_some_and(|left| left <= untold);
                Cause::Watched(*matches)
            }
            Reason::Tick { listening, .. } if !listening.is_empty() => {
                Cause::ListensInstead(listening)
            }
            Reason::Tick { message, count, .. } => Cause::tick(message, count),
        };
        let mut notice = Notice::new(self.number, cause, task);
        (notice.at, notice.status) = (time(self.at), self.status);
        notice
    }
}

/// Adds a notice.
pub(super) fn post(record: &mut Record, reason: Reason, now: Millis) {
    if record.replaced_by.is_some() {
        return;
    }
    record.notice_count += 1;
    let (number, status, unknown) = (record.notice_count, record.status(), Unknown::new());
    record.notices.push(Pending { number, at: now, status, reason, lease: None, unknown });
}

/// Makes one notice of the ticks that nobody holds and whose numbers are above `after`, and another
/// of a repeating watch's matches. Each keeps the latest number, so that a receipt for a smaller
/// count cannot acknowledge it.
pub(crate) fn join_ticks(record: &mut Record, after: u64, now: Millis) {
    for of_watch in [false, true] {
        let joins = |it: &Pending| {
            it.is_tick()
                && it.matches().is_some() == of_watch
                && it.number > after
                && it.is_free(now)
        };
        let Some(latest) = record.notices.iter().rposition(joins) else { continue };
        let earlier: Vec<_> = record.notices.extract_if(..latest, |it| joins(it)).collect();
        let joined = &mut record.notices[latest - earlier.len()].reason;
        earlier.into_iter().rev().for_each(|notice| joined.absorb(notice.reason));
    }
}

/// What a claim could deliver, oldest first, as indexes of a record and of its notice. It is
/// empty unless one of them is urgent enough.
pub(crate) fn due(records: &[Record], claim: &Claim, now: Millis) -> Vec<(usize, usize)> {
    let mut due = Vec::new();
    for (index, record) in records.iter().enumerate() {
        if !record.is_noticed() || claim.except.contains(&record.id) {
            continue;
        }
        let shown = claim.shown.iter().filter(|shown| shown.task_id == record.id);
        let is_shown = |notice: &Pending| shown.clone().any(|shown| tells(shown, notice));
        let is_due = |it: &Pending| it.is_free(now) && !is_shown(it) && !record.holds_back(it);
        let free = record.notices.iter().enumerate().filter(|(_, notice)| is_due(notice));
        due.extend(free.map(|(place, _)| (index, place)));
    }
    if !due.iter().any(|&(index, _)| records[index].notify >= claim.urgency) {
        due.clear();
    }
    due.sort_by_key(|&(index, place)| (records[index].notices[place].at, records[index].rank));
    due
}

/// When the first of the leases on these records runs out.
pub(crate) fn first_expiry(records: &[Record], now: Millis) -> Option<Millis> {
    let leases = records.iter().flat_map(|record| &record.notices).flat_map(|n| &n.lease);
    leases.map(|lease| lease.until).filter(|&until| until > now).min()
}

/// Records that the model has been told this.
pub(crate) fn acknowledge(record: &mut Record, shown: &Shown) {
    record.read_position = record.read_position.max(shown.read_to);
    remember_left_out(record, shown.left_out.iter().map(|span| (span.start, span.end)));
    let told: Vec<_> = record.notices.extract_if(.., |notice| tells(shown, notice)).collect();
    let noticed = told.iter().filter_map(|notice| match &notice.reason {
        Reason::Matched { watch, end, .. } => Some((watch, *end)),
        _ => None,
    });
    for (watch, end) in noticed.chain(shown.matched.iter().map(|it| (&it.watch, it.end))) {
        if let Watch::Pattern(pattern) = watch {
            remember_match(record, pattern.as_str(), end);
        }
    }
    let repeated: Vec<_> = told.iter().filter_map(Pending::matches).collect();
    repeated.iter().for_each(|it| remember_match(record, it.pattern.as_str(), it.end));
    record.repeating.iter_mut().for_each(|watch| watch.count_told(repeated.len()));
    if shown.attended {
        record.attend();
    }
    if let Some(found) = &shown.matched {
        record.watches.retain(|watch| *watch != found.watch);
    }
}

/// Ends the leases that `which` picks.
pub(crate) fn give_back(record: &mut Record, which: impl Fn(&Lease) -> bool) {
    for notice in &mut record.notices {
        notice.lease.take_if(|lease| which(lease));
    }
}

impl Record {
    /// Whether no claim gets this notice for now, because it is from a watch that rests.
    pub(super) fn holds_back(&self, notice: &Pending) -> bool {
        notice.matches().is_some() && self.watch_notices_left() == Some(0)
    }

    /// Leases the notices that a result tells by itself.
    pub(crate) fn lease_shown(&mut self, shown: &Shown, lease: &Lease, now: Millis) {
        for notice in self.notices.iter_mut().filter(|n| n.is_free(now) && tells(shown, n)) {
            notice.lease = Some(lease.clone());
        }
    }

    /// Takes over the leases with this token from another copy of the record.
    pub(crate) fn copy_leases(&mut self, from: &Self, token: u64) {
        for leased in from.notices.iter().filter(|n| n.lease.iter().any(|it| it.token == token)) {
            if let Some(notice) = self.notices.iter_mut().find(|it| it.number == leased.number) {
                notice.lease.clone_from(&leased.lease);
            }
        }
    }

    /// Whether the model has read the output just before this cursor.
    pub(crate) fn was_shown(&self, cursor: u64) -> bool {
        cursor <= self.read_position
            && !self.left_out.iter().any(|&(start, end)| start < cursor && cursor <= end)
    }

    /// The cursor after the last reported match of this pattern.
    pub(crate) fn told_to(&self, pattern: &str) -> u64 {
        self.matches_told.iter().find(|(told, _)| told == pattern).map_or(0, |(_, end)| *end)
    }
}

/// A result that reports a match also tells the notice of a watch for the same thing.
fn tells(shown: &Shown, notice: &Pending) -> bool {
    shown.notices.contains(&notice.number)
        || matches!((&notice.reason, &shown.matched),
            (Reason::Matched { watch, .. }, Some(found)) if *watch == found.watch)
        || matches!((notice.matches(), &shown.matched),
            (Some(all), Some(Match { watch: Watch::Pattern(pattern), end, .. }))
                if all.pattern == *pattern && all.end <= *end)
}

pub(super) fn remember_left_out(record: &mut Record, spans: impl IntoIterator<Item = (u64, u64)>) {
    let left_out = &mut record.left_out;
    left_out.extend(spans);
    left_out.sort_unstable();
    left_out.dedup();
    // The oldest become one span, so that nothing counts as shown that was not.
    if let Some(excess) = left_out.len().checked_sub(LEFT_OUT) {
        let end = left_out[..=excess].iter().map(|&(_, end)| end).max().unwrap_or(0);
        left_out.drain(1..=excess);
        left_out[0].1 = end;
    }
}

/// Records that a pattern's matches up to the cursor `end` have been reported.
pub(super) fn remember_match(record: &mut Record, pattern: &str, end: u64) {
    let end = end.max(record.told_to(pattern));
    record.matches_told.retain(|(told, _)| told != pattern);
    record.matches_told.insert(0, (pattern.to_owned(), end));
    record.matches_told.truncate(MATCHES_TOLD);
}
