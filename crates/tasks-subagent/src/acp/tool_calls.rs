//! Turning an agent's tool calls, and its updates to them, into events.
//!
//! Many agents announce a call by its tool's name alone, and send what it does in an update. They
//! then repeat all of that with each piece of output, so only what is new becomes an event.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
};

use agent_client_protocol::v1::schema::{
    ToolCall, ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate,
};
use serde_json::{Value, json};
use tasks_core::{Event, EventType};
use tool_tasks::text::one_line;

use super::updates::text_of;

/// How many calls that have not ended are remembered, and how much of each one's title.
const MAX_OPEN: usize = 64;
const MAX_TITLE_BYTES: usize = 4 << 10;
/// The most events for one call's output before its end, so that they do not fill the history.
const MAX_PROGRESS: usize = 10;
/// How much of the end of that output an event has.
const PROGRESS_BYTES: usize = 250;

#[derive(Default)]
pub(super) struct ToolCalls {
    open: VecDeque<Open>,
    /// The call that the last event was about.
    latest: Option<ToolCallId>,
}

struct Open {
    id: ToolCallId,
    title: String,
    /// The hashes of its input and its output, as last told.
    input: u64,
    output: u64,
    progress_events: usize,
}

impl ToolCalls {
    pub(super) fn begin(&mut self, call: ToolCall) -> Vec<Event> {
        self.open.retain(|open| open.id != call.tool_call_id);
        let ToolCall { tool_call_id: id, title, raw_input, status, content, .. } = call;
        self.record(id, Some(title), raw_input, status, &content)
    }

    pub(super) fn update(&mut self, update: ToolCallUpdate) -> Vec<Event> {
        let ToolCallUpdate { tool_call_id: id, fields, .. } = update;
        let (status, content) =
            (fields.status.unwrap_or_default(), fields.content.unwrap_or_default());
        self.record(id, fields.title, fields.raw_input, status, &content)
    }

    fn record(
        &mut self,
        id: ToolCallId,
        title: Option<String>,
        input: Option<Value>,
        status: ToolCallStatus,
        content: &[ToolCallContent],
    ) -> Vec<Event> {
        let known =
            self.open.iter().position(|open| open.id == id).and_then(|at| self.open.remove(at));
        let mut call = known.unwrap_or(Open {
            id,
            title: String::new(),
            input: 0,
            output: 0,
            progress_events: 0,
        });
        let described = call.describe(title, input);
        // Among several calls, a reader would take an event for that of the call just before it.
        let is_plain = described.is_some() || self.latest.as_ref() == Some(&call.id);
        let output = output_of(content);
        let ended = |fallback: &str| Some(output.clone().unwrap_or_else(|| fallback.to_owned()));
        let (event_type, text) = match status {
            ToolCallStatus::Completed => (EventType::Observation, ended("the tool call completed")),
            ToolCallStatus::Failed => (EventType::Error, ended("the tool call failed")),
            _ => (EventType::Progress, output.as_deref().and_then(|it| call.progress(it))),
        };
        let named = |text| match is_plain || call.title.is_empty() {
            true => text,
            false => format!("{}: {text}", one_line(&call.title, 80)),
        };
        let event =
            text.map(|it| Event::new(event_type, named(it)).metadata(json!({ "id": call.id })));
        let events = Vec::from_iter(described.into_iter().chain(event));
        if !events.is_empty() {
            self.latest = Some(call.id.clone());
        }
        if event_type == EventType::Progress {
            self.open.truncate(MAX_OPEN - 1);
            self.open.push_front(call);
        }
        events
    }
}

impl Open {
    /// The event for a new title or a new input.
    fn describe(&mut self, title: Option<String>, input: Option<Value>) -> Option<Event> {
        let title = title.map(|it| it[..it.floor_char_boundary(MAX_TITLE_BYTES)].to_owned());
        let input_hash = input.as_ref().map_or(self.input, hash);
        if title.as_ref().is_none_or(|title| *title == self.title) && input_hash == self.input {
            return None;
        }
        (self.title, self.input) = (title.unwrap_or(std::mem::take(&mut self.title)), input_hash);
        let metadata = Value::from_iter([("id", json!(self.id)), ("input", input.into())]);
        Some(Event::new(EventType::ToolCall, &self.title).metadata(metadata))
    }

    /// The end of its output, if that is news.
    fn progress(&mut self, output: &str) -> Option<String> {
        let is_new = std::mem::replace(&mut self.output, hash(output)) != self.output;
        (is_new && !output.trim().is_empty() && self.progress_events < MAX_PROGRESS).then(|| {
            self.progress_events += 1;
            let start = output.ceil_char_boundary(output.len().saturating_sub(PROGRESS_BYTES));
            output[start..].to_owned()
        })
    }
}

fn output_of(content: &[ToolCallContent]) -> Option<String> {
    let parts = content.iter().filter_map(|part| match part {
        ToolCallContent::Content(part) => Some(text_of(&part.content).to_owned()),
        ToolCallContent::Diff(diff) => Some(format!("changed {}", diff.path.display())),
        _ => None,
    });
    parts.reduce(|all, part| all + "\n" + &part)
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
