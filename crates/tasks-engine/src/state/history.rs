//! Events as they are stored.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tasks_core::{Event, EventType, TaskId};

use super::{Millis, Record, time, transition::clip};

/// The most bytes kept of an event's text, and of its metadata.
const MAX_BYTES: usize = 4 << 10;

/// One event of one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredEvent {
    /// The task.
    pub task: TaskId,
    /// Counts from 1 within the task.
    pub number: u64,
    at: Millis,
    event_type: EventType,
    text: String,
    metadata: Value,
}

impl StoredEvent {
    /// The record's next event.
    pub(crate) fn next(record: &mut Record, event: Event, now: Millis) -> Self {
        record.event_count += 1;
        let fits = event.metadata.is_null() || event.metadata.to_string().len() <= MAX_BYTES;
        Self {
            task: record.id.clone(),
            number: record.event_count,
            at: now,
            event_type: event.event_type,
            text: clip(event.text, MAX_BYTES),
            metadata: if fits { event.metadata } else { Value::Null },
        }
    }
}

/// The last `count` events. The start and the end come from the record, so that a quick command
/// stores no event at all.
pub(crate) fn with_lifecycle(
    record: &Record,
    stored: Vec<StoredEvent>,
    count: usize,
) -> Vec<Event> {
    let event = |at, event_type, text| {
        let mut event = Event::new(event_type, text);
        event.at = time(at);
        event
    };
    let started = record.started_at.map(|at| event(at, EventType::Started, String::new()));
    let stored =
        stored.into_iter().map(|it| event(it.at, it.event_type, it.text).metadata(it.metadata));
    let ended =
        record.ending.as_ref().map(|it| event(it.at, EventType::Ended, it.status.to_string()));
    let mut events: Vec<_> = started.into_iter().chain(stored).chain(ended).collect();
    events.sort_by_key(|event| event.at);
    events.split_off(events.len().saturating_sub(count))
}
