//! Cron around changes of the clocks, by example and against a clock that is read every minute.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;

const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";
const NEW_YORK: &str = "EST5EDT,M3.2.0,M11.1.0";
/// It changes by half an hour.
const LORD_HOWE: &str = "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0";
/// It skips the last hour of a Saturday.
const NUUK: &str = "<-02>2<-01>,M3.5.0/-1,M10.5.0/0";
const MINUTE: SignedDuration = SignedDuration::from_mins(1);

fn firings(fields: &str, zone: &TimeZone, after: Timestamp) -> impl Iterator<Item = Timestamp> {
    let cron = parse(fields).unwrap();
    std::iter::successors(next(&cron, zone, after), move |last| next(&cron, zone, *last))
}

#[test]
fn fixed_times_fire_once_and_intervals_keep_their_pace() {
    for (fields, zone, midnight, expected) in [
        ("30 1,13 * * *", NEW_YORK, "2030-11-03", "01:30-04 13:30-05 01:30-05"),
        ("30 2,14 * * *", NEW_YORK, "2030-03-10", "03:00-04 14:30-04 02:30-04"),
        ("30 2,14 * * *", BERLIN, "2030-10-27", "02:30+02 14:30+01 02:30+01"),
        ("0,30 2-3 * * *", BERLIN, "2030-03-31", "03:00+02 03:30+02 02:00+02"),
        ("0 1-5/2 * * *", NEW_YORK, "2030-11-03", "01:00-04 03:00-05 05:00-05"),
        ("0 * * * *", NEW_YORK, "2030-11-03", "01:00-04 01:00-05 02:00-05"),
        ("0 0-23 * * *", NEW_YORK, "2030-11-03", "01:00-04 01:00-05 02:00-05"),
        ("30 * * * *", BERLIN, "2030-03-31", "00:30+01 01:30+01 03:30+02"),
        ("0/30 2 * * *", BERLIN, "2030-10-27", "02:00+02 02:30+02 02:00+01"),
    ] {
        let zone = TimeZone::posix(zone).unwrap();
        let start = zone.to_timestamp(midnight.parse().unwrap()).unwrap();
        let show = |due: Timestamp| due.to_zoned_datetime(zone.clone()).strftime("%R%:::z");
        let times: Vec<_> =
            firings(fields, &zone, start).take(3).map(|due| show(due).to_string()).collect();
        assert_eq!(times.join(" "), expected, "{fields}");
    }
}

#[test]
fn an_interval_that_lies_wholly_in_the_skipped_hour_never_fires() {
    let zone = TimeZone::posix(BERLIN).unwrap();
    assert_eq!(firings("* * 2 * 3 0L", &zone, Timestamp::UNIX_EPOCH).next(), None);
}

/// A field of `size` values: its text, and whether it makes the expression an interval.
/// Fixed values are mostly small, since that is where the clocks change.
fn field(size: u8) -> impl Strategy<Value = (String, bool)> {
    let value = move || prop_oneof![0..4_u8, Just(size - 1), 0..size];
    prop_oneof![
        Just(("*".to_owned(), true)),
        (select(&["*", "0"][..]), 2..13_u8).prop_map(|(all, step)| (format!("{all}/{step}"), true)),
        (value(), value(), value()).prop_map(|(a, b, c)| (format!("{a},{b},{c}"), false)),
        value().prop_map(|a| (a.to_string(), false)),
        (0..4_u8, 4..12_u8).prop_map(|(a, b)| (format!("{a}-{b}"), false)),
        (0..4_u8, 4..12_u8, 2..5_u8).prop_map(|(a, b, step)| (format!("{a}-{b}/{step}"), false)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(15),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn it_agrees_with_a_clock_that_is_read_every_minute(
        (minutes, hours) in (field(60), field(24)),
        weekday in select(&["*", "*", "SAT", "SUN"][..]),
        zone in select(&[BERLIN, NEW_YORK, LORD_HOWE, NUUK][..]),
        change in 0..2_usize,
        // When it is asked, in minutes from three hours before the change.
        asked in 0..360_i32,
    ) {
        let fields = format!("{} {} * * {weekday}", minutes.0, hours.0);
        let (cron, zone) = (parse(&fields).unwrap(), TimeZone::posix(zone).unwrap());
        let change = zone.following("2030-01-01T00:00Z".parse().unwrap()).nth(change).unwrap();
        let start = change.timestamp() - MINUTE * 180;
        let (asked, end) = (start + MINUTE * asked, start + MINUTE * 1800);

        let matches = |local: DateTime| cron.is_time_matching(&local).unwrap();
        let (mut expected, mut latest_shown) = (Vec::new(), zone.to_datetime(start));
        for now in (1..=1800).map(|minute| start + MINUTE * minute) {
            // A fixed time fires when the clock first reaches or passes it.
            let mut reached = false;
            while latest_shown < zone.to_datetime(now) {
                latest_shown += MINUTE;
                reached |= matches(latest_shown);
            }
            let fires = if minutes.1 || hours.1 { matches(zone.to_datetime(now)) } else { reached };
            expected.extend((fires && now > asked).then_some(now));
        }
        let fired: Vec<_> = firings(&fields, &zone, asked).take_while(|due| *due <= end).collect();
        prop_assert_eq!(fired, expected, "{}", fields);
    }

    #[test]
    fn any_text_is_refused_or_fires_later(
        fields in prop::collection::vec(
            "[*?1-7]|[*?1-7]|[*1-7]|([-*/,#?LW+@éß]|[0-9]{1,6}|MON|JAN|daily){1,4}",
            1..8,
        ),
        after in select(vec![Timestamp::MAX, Timestamp::constant(1_800_000_000, 5)]),
    ) {
        let zone = TimeZone::posix(BERLIN).unwrap();
        let due = parse(&fields.join(" ")).ok().and_then(|cron| next(&cron, &zone, after));
        prop_assert!(due.is_none_or(|due| due > after));
    }
}
