//! Reminders for **tasks**: after a delay, at a time, at an interval, or by cron.
//!
//! Give a backend the [`TimerProducer`], then start a [`Timer`]:
//!
//! ```
//! use std::time::Duration;
//!
//! use tasks_core::{Producers, TaskSpec};
//! use tasks_timer::{Timer, TimerProducer};
//!
//! let producers = Producers::new().with(TimerProducer::new())?;
//!
//! // What `tasks.start(..)` takes.
//! let once = Timer::delay(Duration::from_secs(600)).message("check the deploy");
//! let daily = Timer::cron("TZ=UTC 0 9 * * MON-FRI").message("triage new issues");
//!
//! for spec in [once, daily].map(TaskSpec::from) {
//!     let label = producers.prepare(&spec.kind, &spec.args)?.label;
//!     assert!(label.detail.unwrap().contains("due"));
//! }
//! # Ok::<(), tasks_core::Error>(())
//! ```
//!
//! A timer that fires once completes, with its message as output. One that repeats stays `working`
//! and ticks. Timers follow the wall clock, so one that fell due while the machine slept or its
//! host was gone fires once, however many moments it missed.
#![forbid(unsafe_code)]
#![allow(unexpected_cfgs, reason = "cargo-fuzz sets `fuzzing`")]

mod cron;
mod moment;
mod producer;
mod schedule;
mod timer;

pub use producer::TimerProducer;
pub use timer::Timer;

/// Reads `text` as a time and as a cron expression, for a fuzz target.
#[cfg(fuzzing)]
pub fn fuzz_times(text: &str) {
    let now = jiff::Timestamp::constant(1_800_000_000, 0);
    for timer in [Timer::at_text(text), Timer::cron(text)] {
        if let Ok(schedule) = schedule::Schedule::read(&timer, &Ok(jiff::tz::TimeZone::UTC), now) {
            schedule.describe(schedule.first);
            schedule.next(schedule.first, schedule.first);
        }
    }
}
