//! Turning an agent's session updates into its task's output and events.

use agent_client_protocol::v1::schema::{ContentBlock, Plan, PlanEntryStatus, SessionUpdate};
use tasks_core::{Event, EventType};

use super::tool_calls::ToolCalls;
use crate::Child;

/// A thought is recorded once it is this long, since an event keeps only 4 KiB.
const THOUGHT_BYTES: usize = 2048;

/// Thoughts arrive a few words at a time. They are joined, so that they do not fill the history.
pub(super) struct Updates {
    child: Child,
    thought: String,
    tool_calls: ToolCalls,
}

impl Updates {
    pub(super) fn new(child: Child) -> Self {
        Self { child, thought: String::new(), tool_calls: ToolCalls::default() }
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
        let events = match update {
            SessionUpdate::ToolCall(call) => self.tool_calls.begin(call),
            SessionUpdate::ToolCallUpdate(update) => self.tool_calls.update(update),
            SessionUpdate::Plan(plan) => vec![progress(&plan)],
            _ => Vec::new(),
        };
        for event in events {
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

fn progress(plan: &Plan) -> Event {
    let steps = plan.entries.iter().map(|entry| {
        let mark = if entry.status == PlanEntryStatus::Completed { 'x' } else { ' ' };
        format!("[{mark}] {}", entry.content)
    });
    Event::new(EventType::Progress, steps.collect::<Vec<_>>().join("\n"))
}

pub(super) fn text_of(content: &ContentBlock) -> &str {
    match content {
        ContentBlock::Text(content) => &content.text,
        ContentBlock::ResourceLink(link) => &link.uri,
        ContentBlock::Image(_) => "[image]",
        ContentBlock::Audio(_) => "[audio]",
        _ => "[attachment]",
    }
}
