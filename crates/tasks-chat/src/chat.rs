//! One transcript and its model loop. The user's agent and every subagent have one each.
//!
//! One rule keeps notices from being lost or told twice: record first, then commit.

use std::collections::VecDeque;

use anyhow::{Result, bail};
use genai::chat::{ChatMessage, ChatRequest, ChatRole, Tool, ToolCall, ToolResponse};
use tasks_core::{Event, EventType, async_trait};
use tool_tasks::{CallOptions, Message, Tools};

use crate::model::Model;

/// The most model requests in one turn. The wake budget bounds only how often a turn starts.
const MAX_STEPS: usize = 100;

/// Who is shown what happens in a chat: the user, or a subagent's task.
#[async_trait]
pub(crate) trait Observer: Send + Sync {
    async fn say(&self, text: &str);
    async fn event(&self, event: Event);
}

pub(crate) struct Chat {
    model: Model,
    tools: Tools,
    observer: Box<dyn Observer>,
    transcript: ChatRequest,
    unanswered: VecDeque<ToolCall>,
}

impl Chat {
    pub(crate) fn new(
        model: Model,
        tools: Tools,
        role: &str,
        observer: impl Observer + 'static,
    ) -> Self {
        let offered = tools.definitions().into_iter().map(|tool| {
            Tool::new(tool.name).with_description(tool.description).with_schema(tool.schema)
        });
        let system = format!("{role}\n\n{}", tools.system_prompt());
        let transcript = ChatRequest::from_system(system).with_tools(offered);
        let observer = Box::new(observer);
        Self { model, tools, observer, transcript, unanswered: VecDeque::new() }
    }

    /// Records a message for the model.
    pub(crate) fn record(&mut self, text: &str) {
        // Providers refuse a transcript in which a call has no result, as after Ctrl-C.
        let interrupted = |call| ToolResponse::from_tool_call(&call, "Interrupted.").into();
        self.transcript.messages.extend(self.unanswered.drain(..).map(interrupted));
        self.transcript.messages.push(ChatMessage::user(text));
    }

    /// Records the user's message after whatever was deferred, and refills the wake budget.
    pub(crate) async fn record_user_message(&mut self, line: &str) -> Result<()> {
        if let Some(notices) = self.tools.inbox().user_spoke().await? {
            self.record_notices(notices).await?;
        }
        self.record(line);
        Ok(())
    }

    pub(crate) async fn record_notices(&mut self, notices: Message) -> Result<()> {
        self.record(notices.text());
        self.observer.event(Event::new(EventType::Progress, notices.text())).await;
        Ok(notices.commit().await?)
    }

    /// Runs the model until it calls no more tools. Between steps it records the lines from `typed`.
    pub(crate) async fn turn(&mut self, mut typed: impl FnMut() -> Option<String>) -> Result<()> {
        for _ in 0..MAX_STEPS {
            while let Some(line) = typed() {
                self.record_user_message(&line).await?;
            }
            if !self.step().await? {
                return Ok(());
            }
        }
        bail!("the turn was ended after {MAX_STEPS} steps")
    }

    /// Asks the model once and runs its tool calls. Returns whether the turn goes on.
    async fn step(&mut self) -> Result<bool> {
        let inbox = self.tools.inbox();
        if let Some(notices) = inbox.take().await? {
            self.record_notices(notices).await?;
        }
        let reply = tokio::select! {
            reply = self.model.reply(&self.transcript) => reply?,
            // The next step begins by taking the urgent notice.
            urgent = inbox.interrupted() => return Ok(urgent.map(|()| true)?),
        };

        if let Some(thought) = &reply.reasoning_content {
            self.observer.event(Event::new(EventType::Thought, thought)).await;
        }
        self.observer.say(&reply.texts().concat()).await;
        self.unanswered.extend(reply.tool_calls().into_iter().cloned());
        if !reply.content.is_empty() {
            let message = ChatMessage::assistant(reply.content);
            self.transcript.messages.push(message.with_reasoning_content(reply.reasoning_content));
        }
        let goes_on = !self.unanswered.is_empty();
        while let Some(call) = self.unanswered.front().cloned() {
            self.answer(call).await?;
        }
        Ok(goes_on)
    }

    /// Forgets the older half of a transcript of over `limit` messages, but not what still runs.
    pub(crate) async fn compact(&mut self, limit: usize) -> Result<()> {
        let messages = &mut self.transcript.messages;
        if messages.len() <= limit {
            return Ok(());
        }
        // Cutting before a user message never separates a tool call from its result.
        let older = &messages[..messages.len() - limit / 2];
        let cut = older.iter().rposition(|message| message.role == ChatRole::User).unwrap_or(0);
        let digest = self.tools.inbox().digest().await?;
        messages.splice(..cut, digest.map(ChatMessage::user));
        Ok(())
    }

    async fn answer(&mut self, call: ToolCall) -> Result<()> {
        let shown = format!("{} {}", call.fn_name, call.fn_arguments);
        self.observer.event(Event::new(EventType::ToolCall, shown)).await;
        let options = CallOptions::default().call_id(&call.call_id);
        let result = self.tools.call_with(&call.fn_name, call.fn_arguments.clone(), options).await;

        self.transcript.messages.push(ToolResponse::from_tool_call(&call, result.text()).into());
        self.unanswered.pop_front();
        let event_type = if result.is_error() { EventType::Error } else { EventType::Observation };
        let event = Event::new(event_type, result.text());
        result.commit().await?;
        self.observer.event(event).await;
        Ok(())
    }
}
