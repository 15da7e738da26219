//! Joining a runner's own copy of a record with the stored one.
//!
//! While a task runs, its runner decides everything but delivery. Any process may change the stored
//! record's delivery: it leases notices, removes those that were told, moves the read position,
//! and silences a task that has been restarted.
//! Both sides only move forward, so the two copies can be joined without knowing their past.

use super::{
    Millis, Record,
    notices::{Pending, Reason, join_ticks, remember_left_out, remember_match},
};

/// The runner's `own` copy, with the delivery that `stored` records.
pub(crate) fn merge(own: &Record, stored: &Record) -> Record {
    let mut merged = own.clone();
    (merged.rank, merged.revision) = (stored.rank, stored.revision);
    merged.unknown.clone_from(&stored.unknown);
    merged.read_position = own.read_position.max(stored.read_position);
    remember_left_out(&mut merged, stored.left_out.iter().copied());
    merged.matches_told.clone_from(&stored.matches_told);
    for (pattern, end) in own.matches_told.iter().rev() {
        if *end > stored.told_to(pattern) {
            remember_match(&mut merged, pattern, *end);
        }
    }
    merged.watches.retain(|watch| stored.watches.contains(watch));
    if let (Some(watch), Some(stored)) = (&mut merged.repeating, &stored.repeating) {
        watch.catch_up(stored);
    }
    merged.replaced_by.clone_from(&stored.replaced_by);
    let notices = own.notices.iter().filter(|_| stored.replaced_by.is_none());
    merged.notices = notices.filter_map(|it| merge_notice(it, stored)).collect();
    merged
}

/// As [`merge`], for writing: a new tick also absorbs the stored ticks that nobody holds.
pub(crate) fn merge_to_store(own: &Record, stored: &Record, now: Millis) -> Record {
    let mut merged = merge(own, stored);
    if merged.notices.iter().any(|it| it.is_tick() && it.number > stored.notice_count) {
        join_ticks(&mut merged, 0, now);
    }
    merged
}

/// Whether a notice was stored once, and has been told or absorbed since.
pub(crate) fn was_removed(notice: &Pending, stored: &Record) -> bool {
    notice.number <= stored.notice_count
        && stored.notices.iter().all(|it| it.number != notice.number)
}

fn merge_notice(own: &Pending, stored: &Record) -> Option<Pending> {
    if own.number > stored.notice_count {
        // A wait that reports a match also disarms the watch for it.
        let is_told = matches!(&own.reason,
            Reason::Matched { watch, .. } if !stored.watches.contains(watch))
            || own.matches().is_some_and(|it| it.end <= stored.told_to(it.pattern.as_str()));
        return (!is_told).then(|| own.clone());
    }
    let mut notice = stored.notices.iter().find(|it| it.number == own.number)?.clone();
    let leases = own.lease.clone().into_iter().chain(notice.lease.take());
    notice.lease = leases.max_by_key(|lease| lease.until);
    Some(notice)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use tasks_core::{Kind, Label, Outcome, Shown, TaskId, TaskSpec};

    use super::*;
    use crate::state::{Change, acknowledge};

    #[derive(Clone, Copy, Debug)]
    enum Step {
        Tick,
        /// The runner takes a copy to write. Other steps may come before it is written.
        BeginWrite,
        Write,
        FailWrite,
        /// Another process tells all that is stored.
        Tell,
    }

    /// Tells a record's notices, and returns their ticks and outcomes.
    fn tell(record: &mut Record) -> (u64, usize) {
        let ticks = record.notices.iter().map(|notice| match notice.reason {
            Reason::Tick { count, .. } => count,
            _ => 0,
        });
        let told = (ticks.sum(), record.notices.iter().filter(|it| it.is_outcome()).count());
        let mut shown = Shown::new(record.id.clone());
        shown.notices = record.notices.iter().map(|notice| notice.number).collect();
        acknowledge(record, &shown);
        told
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_tick_and_the_outcome_are_told_once_however_late_the_writes_are(
            steps in prop::collection::vec(prop::sample::select(vec![
                Step::Tick, Step::BeginWrite, Step::Write, Step::FailWrite, Step::Tell,
            ]), 0..60),
        ) {
            let spec = TaskSpec::new(Kind::TIMER, serde_json::Value::Null);
            let id = TaskId::new(&Kind::TIMER, 1);
            let mut own = Record::new(id, "me".into(), &spec, Label::default());
            let (mut stored, mut writing, mut ticks, mut told) = (own.clone(), None::<Record>, 0, 0);
            for step in steps {
                match step {
                    Step::Tick => {
                        own.apply(Change::Ticked(String::new()), 0);
                        join_ticks(&mut own, writing.as_ref().unwrap_or(&stored).notice_count, 0);
                        ticks += 1;
                    }
                    Step::BeginWrite => drop(writing.get_or_insert_with(|| own.clone())),
                    Step::Write => if let Some(copy) = writing.take() {
                        stored = merge_to_store(&copy, &stored, 0);
                        own.notices.retain(|notice| !was_removed(notice, &stored));
                    },
                    Step::FailWrite => {
                        writing = None;
                        join_ticks(&mut own, stored.notice_count, 0);
                    }
                    Step::Tell => told += tell(&mut stored).0,
                }
                prop_assert!(own.notices.len() <= 3 && stored.notices.len() <= 1);
            }
            own.apply(Change::Ended(Outcome::success()), 0);
            prop_assert_eq!(tell(&mut merge_to_store(&own, &stored, 0)), (ticks - told, 1));
        }
    }
}
