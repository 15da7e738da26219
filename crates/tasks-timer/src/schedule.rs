//! When a timer fires. Nothing here reads a clock.

use std::time::Duration;

use croner::Cron;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use tasks_core::{Error, Result};

use crate::{
    Timer, cron,
    moment::{self, LocalZone},
};

const MIN_INTERVAL_MS: u64 = 1_000;
const MAX_CRON_BYTES: usize = 1_000;

/// A timer's checked arguments.
#[derive(Debug)]
pub(crate) struct Schedule {
    /// When it first fires.
    pub(crate) first: Timestamp,
    /// Whether it counts time down, which a pause holds up, rather than waiting for a set moment.
    pub(crate) counts_down: bool,
    repeat: Repeat,
    zone: TimeZone,
}

#[derive(Debug)]
enum Repeat {
    Never,
    Every(SignedDuration),
    Cron(Box<Cron>),
}

impl Schedule {
    /// The schedule of a timer that starts at `start`, on a machine whose zone is `local`.
    pub(crate) fn read(timer: &Timer, local: &LocalZone, start: Timestamp) -> Result<Self> {
        let repeat = match timer.every_ms {
            None => Repeat::Never,
            Some(interval) if interval < MIN_INTERVAL_MS => {
                return Err(Error::invalid(format!(
                    "every_ms is {interval}, but must be at least {MIN_INTERVAL_MS}"
                )));
            }
            Some(interval) => {
                Repeat::Every(start.duration_until(later("every_ms", start, interval)?))
            }
        };
        // A delay or an interval needs a zone only to say when it is due.
        let shown = local.clone().unwrap_or(TimeZone::UTC);
        let (first, zone) = match (timer.delay_ms, &timer.at, timer.every_ms, &timer.cron) {
            (None, None, None, Some(expression)) => return Self::cron(expression, local, start),
            (Some(delay), None, _, None) => (later("delay_ms", start, delay)?, shown),
            (None, None, Some(every), None) => (later("every_ms", start, every)?, shown),
            (None, Some(at), _, None) => {
                let at = moment::read(at, local).map_err(|cause| {
                    let (at, now) = (excerpt(at), moment::format(start, &shown));
                    Error::invalid(format!("at {at:?} {cause}; write it like the time now: {now}"))
                })?;
                (at.timestamp(), at.time_zone().clone())
            }
            (None, None, None, None) => {
                return Err(Error::invalid("a timer needs delay_ms, at, every_ms or cron"));
            }
            (_, _, _, Some(_)) => {
                return Err(Error::invalid("give cron without delay_ms, at and every_ms"));
            }
            (Some(_), Some(_), _, None) => {
                return Err(Error::invalid("give either delay_ms or at, not both"));
            }
        };
        Ok(Self { first, counts_down: timer.at.is_none(), repeat, zone })
    }

    fn cron(text: &str, local: &LocalZone, start: Timestamp) -> Result<Self> {
        let refuse = |cause: &str| {
            Error::invalid(format!(
                "cron {:?} {cause}; give minute, hour, day, month and weekday, as in \"0 9 * * 1-5\"",
                excerpt(text)
            ))
        };
        if text.len() > MAX_CRON_BYTES {
            return Err(refuse("is too long"));
        }
        let text = text.trim();
        let zoned = text.strip_prefix("CRON_TZ=").or_else(|| text.strip_prefix("TZ="));
        let (zone, fields) = match zoned.and_then(|rest| rest.split_once(char::is_whitespace)) {
            Some((name, fields)) => {
                let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
                (zone.ok_or_else(|| refuse("names an unknown time zone"))?, fields)
            }
            None => (local.clone().map_err(|cause| refuse(&cause))?, text),
        };
        let cron =
            cron::parse(fields).map_err(|error| refuse(&format!("is not valid ({error})")))?;
        let first = cron::next(&cron, &zone, start).ok_or_else(|| refuse("never fires"))?;
        Ok(Self { first, counts_down: false, repeat: Repeat::Cron(Box::new(cron)), zone })
    }

    /// Refuses a first moment that has passed.
    pub(crate) fn check_ahead(&self, now: Timestamp) -> Result<()> {
        if self.first < now {
            let [first, now] = [self.first, now].map(|time| moment::format(time, &self.zone));
            return Err(Error::invalid(format!("at {first} is in the past; it is now {now}")));
        }
        Ok(())
    }

    /// When it fires next, having fired at `now` for the moment `due`. Missed moments are skipped.
    pub(crate) fn next(&self, due: Timestamp, now: Timestamp) -> Option<Timestamp> {
        match &self.repeat {
            Repeat::Never => None,
            Repeat::Every(interval) => {
                let intervals = due.duration_until(now).as_nanos() / interval.as_nanos() + 1;
                let next = due.as_nanosecond() + intervals * interval.as_nanos();
                Timestamp::from_nanosecond(next).ok()
            }
            Repeat::Cron(cron) => cron::next(cron, &self.zone, now),
        }
    }

    /// The task's detail while it waits for `due`.
    pub(crate) fn describe(&self, due: Timestamp) -> String {
        let due = moment::format(due, &self.zone);
        match &self.repeat {
            Repeat::Never => format!("due {due}"),
            Repeat::Every(interval) => format!("every {interval:#}, next due {due}"),
            Repeat::Cron(cron) => format!("cron {cron}, next due {due}"),
        }
    }
}

fn later(field: &str, start: Timestamp, milliseconds: u64) -> Result<Timestamp> {
    let too_far =
        |_| Error::invalid(format!("{field} reaches past the year 9999; make it smaller"));
    start.checked_add(Duration::from_millis(milliseconds)).map_err(too_far)
}

fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(60)]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn time(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    /// Read on Thursday 2030-01-31 at noon UTC, an hour east of there.
    fn read(args: Value) -> Result<Schedule> {
        let (zone, now) = (TimeZone::fixed(jiff::tz::offset(1)), time("2030-01-31T12:00:00.5Z"));
        let schedule = Schedule::read(&serde_json::from_value(args).unwrap(), &Ok(zone), now)?;
        schedule.check_ahead(now).map(|()| schedule)
    }

    #[test]
    fn each_form_says_when_it_is_due() {
        for (args, detail) in [
            (json!({"delay_ms": 60_000}), "due 2030-01-31T13:01:00+01:00"),
            (json!({"at": "2030-02-01 08:00"}), "due 2030-02-01T08:00:00+01:00"),
            (json!({"every_ms": 90_000}), "every 1m 30s, next due 2030-01-31T13:01:30+01:00"),
            (
                json!({"delay_ms": 2_000, "every_ms": 60_000}),
                "every 1m, next due 2030-01-31T13:00:02+01:00",
            ),
            (json!({"cron": "0 9 * * 1"}), "next due 2030-02-04T09:00:00+01:00"),
            (json!({"cron": "0/5 * * * *"}), "next due 2030-01-31T13:05:00+01:00"),
            (json!({"cron": "*/2 * * * * *"}), "next due 2030-01-31T13:00:02+01:00"),
            (json!({"cron": "@daily"}), "next due 2030-02-01T00:00:00+01:00"),
            (json!({"cron": "TZ=UTC 0 9 * * *"}), "next due 2030-02-01T09:00:00+00:00[UTC]"),
        ] {
            let schedule = read(args).unwrap();
            let described = schedule.describe(schedule.first);
            assert!(described.ends_with(detail), "{described}");
        }
    }

    #[test]
    fn a_refusal_names_the_field_and_the_cause() {
        for (args, words) in [
            (json!({"message": "when?"}), ["needs", "delay_ms"]),
            (json!({"at": "2001-01-01T00:00:00Z"}), ["at ", "past"]),
            (json!({"at": "15:30"}), ["at ", "2030-01-31T13:00:00+01:00"]),
            (json!({"cron": "61 * * * *"}), ["cron", "not valid"]),
            (json!({"cron": "0 0 30 2 *"}), ["cron", "never"]),
            (json!({"cron": "TZ=Nowhere 0 0 * * *"}), ["cron", "zone"]),
            (json!({"every_ms": 999}), ["every_ms", "1000"]),
            (json!({"delay_ms": u64::MAX}), ["delay_ms", "9999"]),
            (json!({"delay_ms": 1, "at": "2031-01-01 00:00"}), ["delay_ms", "not both"]),
            (json!({"every_ms": 1000, "cron": "* * * * *"}), ["cron", "every_ms"]),
        ] {
            let error = read(args).unwrap_err().to_string();
            assert!(words.iter().all(|word| error.contains(word)), "{error}");
        }
    }

    #[test]
    fn missed_moments_are_skipped_and_the_rhythm_is_kept() {
        for args in [
            json!({"at": "2030-01-31T13:00:00Z", "every_ms": 3_600_000}),
            json!({"cron": "0 * * * *"}),
        ] {
            let hourly = read(args).unwrap();
            let next = |now| hourly.next(hourly.first, time(now));
            assert_eq!(next("2030-01-31T13:00:00Z"), Some(time("2030-01-31T14:00:00Z")));
            assert_eq!(next("2030-02-03T07:20:00Z"), Some(time("2030-02-03T08:00:00Z")));
        }
    }
}
