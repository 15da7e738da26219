//! Turning an agent's session updates into its task's output and events.

use agent_client_protocol::v1::schema::{
    ContentBlock, Plan, PlanEntryStatus, SessionUpdate, ToolCallContent, ToolCallId, ToolCallStatus,
};
use serde_json::json;
use tasks_core::{Event, EventType};

use crate::Child;

/// A thought is recorded once it is this long, since an event keeps only 4 KiB.
const THOUGHT_BYTES: usize = 2048;

/// Thoughts arrive a few words at a time. They are joined, so that they do not fill the history.
pub(super) struct Updates {
    child: Child,
    thought: String,
}

impl Updates {
    pub(super) fn new(child: Child) -> Self {
        Self { child, thought: String::new() }
    }

    pub(super) async fn record(&mut self, update: SessionUpdate) {
        if let SessionUpdate::AgentThoughtChunk(chunk) = &update {
            self.thought.push_str(text_of(&chunk.content));
            if self.thought.len() < THOUGHT_BYTES {
                return;
            }
        }
        self.end_thought().await;
        if let SessionUpdate::AgentMessageChunk(chunk) = &update {
            self.child.say(text_of(&chunk.content)).await;
        }
        for event in events(update) {
            self.child.event(event).await;
        }
    }

    pub(super) fn is_thinking(&self) -> bool {
        !self.thought.is_empty()
    }

    pub(super) async fn end_thought(&mut self) {
        if !self.thought.trim().is_empty() {
            self.child.event(Event::new(EventType::Thought, self.thought.trim())).await;
        }
        self.thought.clear();
    }
}

fn events(update: SessionUpdate) -> Vec<Event> {
    match update {
        SessionUpdate::ToolCall(call) => {
            let result = result(&call.tool_call_id, call.status, &call.content);
            let metadata = json!({ "id": call.tool_call_id, "input": call.raw_input });
            let call = Event::new(EventType::ToolCall, call.title).metadata(metadata);
            std::iter::once(call).chain(result).collect()
        }
        SessionUpdate::ToolCallUpdate(update) => {
            let status = update.fields.status.unwrap_or_default();
            let content = update.fields.content.unwrap_or_default();
            Vec::from_iter(result(&update.tool_call_id, status, &content))
        }
        SessionUpdate::Plan(plan) => vec![progress(&plan)],
        _ => Vec::new(),
    }
}

/// The event for a tool call's result, if the call has ended.
fn result(id: &ToolCallId, status: ToolCallStatus, content: &[ToolCallContent]) -> Option<Event> {
    let (event_type, fallback) = match status {
        ToolCallStatus::Completed => (EventType::Observation, "the tool call completed"),
        ToolCallStatus::Failed => (EventType::Error, "the tool call failed"),
        _ => return None,
    };
    let parts = content.iter().filter_map(|part| match part {
        ToolCallContent::Content(part) => Some(text_of(&part.content).to_owned()),
        ToolCallContent::Diff(diff) => Some(format!("changed {}", diff.path.display())),
        _ => None,
    });
    let text = parts.reduce(|all, part| all + "\n" + &part).unwrap_or_else(|| fallback.to_owned());
    Some(Event::new(event_type, text).metadata(json!({ "id": id })))
}

fn progress(plan: &Plan) -> Event {
    let steps = plan.entries.iter().map(|entry| {
        let mark = if entry.status == PlanEntryStatus::Completed { 'x' } else { ' ' };
        format!("[{mark}] {}", entry.content)
    });
    Event::new(EventType::Progress, steps.collect::<Vec<_>>().join("\n"))
}

fn text_of(content: &ContentBlock) -> &str {
    match content {
        ContentBlock::Text(content) => &content.text,
        ContentBlock::ResourceLink(link) => &link.uri,
        ContentBlock::Image(_) => "[image]",
        ContentBlock::Audio(_) => "[audio]",
        _ => "[attachment]",
    }
}
