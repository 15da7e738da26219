//! A timer's arguments, and the builder for them.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tasks_core::{Kind, TaskSpec};

/// A timer to start. Errors, such as a time in the past, show when it is started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Timer {
    pub(crate) delay_ms: Option<u64>,
    pub(crate) at: Option<String>,
    pub(crate) every_ms: Option<u64>,
    pub(crate) cron: Option<String>,
    pub(crate) message: Option<String>,
}

impl Timer {
    const UNSET: Self =
        Self { delay_ms: None, at: None, every_ms: None, cron: None, message: None };

    /// Fires once, this long after it starts.
    pub fn delay(delay: Duration) -> Self {
        Self { delay_ms: Some(milliseconds(delay)), ..Self::UNSET }
    }

    /// Fires once, at this moment.
    pub fn at(moment: SystemTime) -> Self {
        Self::at_text(Timestamp::try_from(moment).map_or("out of range".into(), |t| t.to_string()))
    }

    /// Fires once, at `2030-01-31T09:00:00Z`, at `2030-01-31 09:00` in the machine's zone, or at
    /// `2030-01-31T09:00[Europe/Paris]`.
    pub fn at_text(moment: impl Into<String>) -> Self {
        Self { at: Some(moment.into()), ..Self::UNSET }
    }

    /// Ticks at this interval, which is a second or more.
    pub fn every(interval: Duration) -> Self {
        Self::UNSET.then_every(interval)
    }

    /// Ticks by a cron expression of five fields, or six with seconds first. It is read in the
    /// machine's zone, unless it starts with one: `TZ=Asia/Tokyo 0 9 * * *`.
    pub fn cron(expression: impl Into<String>) -> Self {
        Self { cron: Some(expression.into()), ..Self::UNSET }
    }

    /// Makes a [`delay`](Self::delay) or an [`at`](Self::at) the first tick of a repeating timer.
    pub fn then_every(self, interval: Duration) -> Self {
        Self { every_ms: Some(milliseconds(interval)), ..self }
    }

    /// What it says when it fires.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }
}

impl From<Timer> for TaskSpec {
    fn from(timer: Timer) -> Self {
        Self::new(Kind::TIMER, json!(timer))
    }
}

/// Rounds up, so that no timer fires early.
fn milliseconds(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}
