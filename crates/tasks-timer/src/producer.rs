//! Running a timer: waiting by the wall clock, pausing, and leaving checkpoints.

use std::{fmt, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tasks_core::{
    Action, BoxError, Error, Field, Kind, Label, Outcome, Producer, ProducerInfo, Result, Signal,
    Status, TaskContext, async_trait,
};

use crate::{Timer, moment::local_zone, schedule::Schedule};

/// The longest sleep between looks at the wall clock. The runtime's own clock stands still while
/// the machine sleeps, so this bounds how late a timer is after waking.
const MAX_SLEEP: Duration = Duration::from_secs(5);
const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// Runs tasks of the kind `timer`.
#[derive(Clone)]
pub struct TimerProducer {
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

/// What a timer needs to carry on after a restart. It is stored.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Checkpoint {
    due: Timestamp,
    paused_since: Option<Timestamp>,
}

impl TimerProducer {
    /// A producer that follows the machine's clock and time zone.
    pub fn new() -> Self {
        Self { clock: Arc::new(Timestamp::now) }
    }
}

impl Default for TimerProducer {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TimerProducer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TimerProducer")
    }
}

#[async_trait]
impl Producer for TimerProducer {
    type Args = Timer;

    fn info(&self) -> ProducerInfo {
        ProducerInfo::new(Kind::TIMER, "a reminder")
            .field(Field::integer("delay_ms", "Timer: fire after this long").telltale())
            .field(Field::text("at", "Timer: fire at this RFC 3339 or local date-time").telltale())
            .field(Field::integer("every_ms", "Timer: repeat (1000 or more)").telltale())
            .field(Field::text("cron", "Timer: repeat by cron, local time").telltale())
            .field(Field::text("message", "Timer: what to tell you"))
            .interactive()
            .immediate()
            .resumable()
    }

    fn check(&self, timer: &Timer) -> Result<Label> {
        let now = (self.clock)();
        let schedule = Schedule::read(timer, &local_zone(), now)?;
        schedule.check_ahead(now)?;
        if message(timer).len() > MAX_MESSAGE_BYTES {
            let error = format!("message is over {MAX_MESSAGE_BYTES} bytes; shorten it");
            return Err(Error::invalid(error));
        }
        Ok(Label::new(message(timer)).detail(schedule.describe(schedule.first)))
    }

    async fn run(&self, timer: Timer, cx: TaskContext) -> Result<Outcome, BoxError> {
        tokio::select! {
            biased;
            _ = cx.stopped() => Ok(Outcome::stopped()),
            outcome = self.fire_when_due(timer, &cx) => outcome,
        }
    }
}

impl TimerProducer {
    /// Runs the timer until it has fired for the last time.
    async fn fire_when_due(&self, timer: Timer, cx: &TaskContext) -> Result<Outcome, BoxError> {
        let now = &*self.clock;
        let start = cx.task().started_at.map_or_else(|| Ok(now()), Timestamp::try_from)?;
        let schedule = Schedule::read(&timer, &local_zone(), start)?;
        let saved = cx.saved().map(Checkpoint::deserialize).transpose()?;
        let mut due = saved.map_or(schedule.first, |saved| saved.due);
        let mut paused_since = (cx.task().status == Status::Paused)
            .then(|| saved.and_then(|saved| saved.paused_since).unwrap_or_else(now));
        let mut changed = true;
        loop {
            if std::mem::take(&mut changed) {
                cx.checkpoint(json!(Checkpoint { due, paused_since })).await;
                cx.note(schedule.describe(due)).await;
            }
            let left = Duration::try_from(now().duration_until(due)).unwrap_or_default();
            tokio::select! {
                biased;
                request = cx.request() => {
                    match request.action() {
                        Action::Signal(Signal::Stop) => _ = paused_since.get_or_insert_with(now),
                        Action::Signal(Signal::Cont) => {
                            if let Some(since) = paused_since.take() && schedule.counts_down {
                                due = due.checked_add(since.duration_until(now()))?;
                            }
                        }
                        _ => continue,
                    }
                    request.accept().await;
                    changed = true;
                }
                () = tokio::time::sleep(left.min(MAX_SLEEP)), if paused_since.is_none() => {
                    let now = now();
                    if now < due {
                        continue;
                    }
                    let Some(next) = schedule.next(due, now) else {
                        cx.write(format!("{}\n", message(&timer).trim_end())).await;
                        return Ok(Outcome::success());
                    };
                    // The tick is reported before the checkpoint, so a crash may repeat it but
                    // cannot lose it.
                    cx.tick(message(&timer)).await;
                    (due, changed) = (next, true);
                }
            }
        }
    }
}

fn message(timer: &Timer) -> &str {
    timer.message.as_deref().unwrap_or("timer")
}

#[cfg(test)]
mod tests;
