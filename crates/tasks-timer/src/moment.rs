//! Parsing a date and time, and formatting one with its zone.

use jiff::{
    Timestamp, ZonedDateTime,
    fmt::temporal::{Pieces, PiecesOffset},
    tz::TimeZone,
};

/// The machine's time zone, or why it cannot be used, as a phrase that follows a field's value.
pub(crate) type LocalZone = Result<TimeZone, String>;

/// A machine with no zone at all is on UTC. A `TZ` that names no zone is an error.
pub(crate) fn local_zone() -> LocalZone {
    match (TimeZone::try_system(), std::env::var_os("TZ")) {
        (Ok(zone), _) if !zone.is_unknown() => Ok(zone),
        (_, Some(name)) => Err(format!(
            "is in local time, but the host's TZ={name:?} is an unknown time zone; \
             correct TZ, or name a zone"
        )),
        (_, None) => Ok(TimeZone::unknown()),
    }
}

/// Reads RFC 3339, or a date and time in a `[named]` zone or else in `local`.
///
/// A local time that the clocks skip moves forward by the gap. One that they repeat is the first.
pub(crate) fn read(text: &str, local: &LocalZone) -> Result<ZonedDateTime, String> {
    let text = text.trim();
    let text = text.strip_suffix(" UTC").map_or(text.to_owned(), |rest| format!("{rest}Z"));
    let pieces = Pieces::parse(&text).map_err(|_| "is not a date and time")?;
    let civil = pieces.date().to_datetime(pieces.time().ok_or("has no time of day")?);
    let named = pieces.to_time_zone().map_err(|_| "names an unknown time zone")?;
    let moment = match (pieces.offset(), named) {
        (Some(_), Some(_)) => {
            return text.parse().map_err(|_| "has an offset that its zone does not have".into());
        }
        (Some(PiecesOffset::Zulu), None) => TimeZone::UTC.to_zoned_datetime(civil),
        (Some(offset), None) => {
            TimeZone::fixed(offset.to_numeric_offset()).to_zoned_datetime(civil)
        }
        (None, Some(named)) => named.to_zoned_datetime(civil),
        (None, None) => local.clone()?.to_zoned_datetime(civil),
    };
    moment.map_err(|_| "is out of range".into())
}

/// The moment to the second, in a form that [`read`] takes: `2030-01-31T09:00:00+01:00[Europe/Paris]`.
pub(crate) fn format(moment: Timestamp, zone: &TimeZone) -> String {
    let time = moment.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string();
    match zone.iana_name() {
        Some(name) => format!("{time}[{name}]"),
        None => time,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restated(text: &str) -> Result<String, String> {
        let central = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        read(text, &Ok(central)).map(|moment| format(moment.timestamp(), moment.time_zone()))
    }

    #[test]
    fn a_time_is_stated_back_with_its_zone() {
        for (given, stated) in [
            ("2030-01-31T09:00:00Z", "2030-01-31T09:00:00+00:00[UTC]"),
            (" 2030-01-31t09:00:00.250z ", "2030-01-31T09:00:00+00:00[UTC]"),
            ("2030-01-31 09:00 UTC", "2030-01-31T09:00:00+00:00[UTC]"),
            ("2030-01-31T09:00[UTC]", "2030-01-31T09:00:00+00:00[UTC]"),
            ("2030-01-31T09:00:00-05:30", "2030-01-31T09:00:00-05:30"),
            ("2030-01-31 09:00", "2030-01-31T09:00:00+01:00"),
            ("2030-07-31T09:00:00", "2030-07-31T09:00:00+02:00"),
        ] {
            assert_eq!(restated(given).as_deref(), Ok(stated));
            assert_eq!(restated(stated).as_deref(), Ok(stated));
        }
    }

    #[test]
    fn a_skipped_time_moves_forward_and_a_repeated_one_is_the_first() {
        assert_eq!(restated("2030-03-31 02:30").unwrap(), "2030-03-31T03:30:00+02:00");
        assert_eq!(restated("2030-10-27 02:30").unwrap(), "2030-10-27T02:30:00+02:00");
    }

    #[test]
    fn each_error_is_named() {
        for (given, cause) in [
            ("tomorrow", "not a date"),
            ("01/02/2030 09:00", "not a date"),
            ("2030-02-30T09:00", "not a date"),
            ("2030-01-31", "no time of day"),
            ("2030-01-31T09:00[Mars/Olympus]", "unknown time zone"),
            ("2030-01-31T09:00+05:00[UTC]", "offset"),
        ] {
            assert!(restated(given).unwrap_err().contains(cause), "{given}");
        }
    }
}
