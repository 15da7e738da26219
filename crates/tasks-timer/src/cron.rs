//! When a cron expression fires in a time zone, across changes of the clocks.
//!
//! `croner` finds the local times that match. This module turns them into instants.

use croner::{Cron, parser::CronParser};
use jiff::{
    SignedDuration, Timestamp,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone},
};

pub(crate) fn parse(fields: &str) -> Result<Cron, String> {
    // `0/5` is Quartz's spelling of `*/5`, and models write both.
    let parser = CronParser::builder().sloppy_ranges(true).build();
    parser.parse(fields).map_err(|error| error.to_string())
}

/// The first time that `cron` fires after `after`.
pub(crate) fn next(cron: &Cron, zone: &TimeZone, after: Timestamp) -> Option<Timestamp> {
    let after = Timestamp::from_second(after.as_second()).ok()?;
    if is_interval(cron) { next_interval(cron, zone, after) } else { next_fixed(cron, zone, after) }
}

/// Whether the minute or the hour runs through its whole range, as `*`, `0/15` and `0-23` do.
/// Any other expression names fixed times of day.
fn is_interval(cron: &Cron) -> bool {
    [&cron.pattern.minutes, &cron.pattern.hours].into_iter().any(|field| {
        field.from_wildcard || field.values().len() * usize::from(field.step) > field.max.into()
    })
}

/// A repeated time fires on its first pass only, and a skipped one at the end of the gap.
fn next_fixed(cron: &Cron, zone: &TimeZone, after: Timestamp) -> Option<Timestamp> {
    let mut local = zone.to_datetime(after);
    loop {
        local = cron.find_next_occurrence(&local, false).ok()?;
        let time = zone.to_ambiguous_timestamp(local);
        let due = match time.offset() {
            AmbiguousOffset::Gap { .. } => zone.following(time.earlier().ok()?).next()?.timestamp(),
            _ => time.earlier().ok()?,
        };
        if due > after {
            return Some(due);
        }
    }
}

/// An interval fires whenever the clock shows a matching time, so in both passes of a repeated hour.
fn next_interval(cron: &Cron, zone: &TimeZone, after: Timestamp) -> Option<Timestamp> {
    let mut from = after.checked_add(SignedDuration::from_secs(1)).ok()?;
    // The last search's start and result. Reusing it keeps a match that is centuries away cheap.
    let mut searched = DateTime::MAX..=DateTime::MIN;
    loop {
        let (offset, local) = (zone.to_offset(from), zone.to_datetime(from));
        if !searched.contains(&local) {
            searched = local..=cron.find_next_occurrence(&local, true).ok()?;
        }
        let due = offset.to_timestamp(*searched.end()).ok()?;
        match zone.following(from).next() {
            Some(change) if change.timestamp() <= due => from = change.timestamp(),
            _ => return Some(due),
        }
    }
}

#[cfg(test)]
mod tests;
