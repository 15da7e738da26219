//! How a task looks as an MCP task, and what an answer to its question means.

use std::time::{Duration, SystemTime};

use rmcp::model::{InputRequests, Task, TaskStatus};
use serde_json::{Value, json};
use tasks_core::{Snapshot, Status};
use tool_tasks::text;

use super::handle;
use crate::handler::{Answer, from_json};

/// How the registry's detail begins when a producer panicked.
const PANICKED: &str = "its producer panicked";

/// `failed` is for faults of the server. Work that failed is `completed`, with `isError`.
pub(super) fn status(task: &Snapshot) -> TaskStatus {
    let panicked = task.detail.as_deref().is_some_and(|detail| detail.starts_with(PANICKED));
    match task.status {
        Status::InputRequired => TaskStatus::InputRequired,
        Status::Cancelled => TaskStatus::Cancelled,
        Status::Failed if panicked => TaskStatus::Failed,
        status if status.is_terminal() => TaskStatus::Completed,
        _ => TaskStatus::Working,
    }
}

/// The fields that every status has. `output` is the end of the task's output, cleaned.
pub(super) fn summary(task: &Snapshot, updated_at: SystemTime, output: &str) -> Task {
    let mut message = format!("{} {}", task.id, task.status);
    let last_line = output.lines().rfind(|line| !line.trim().is_empty());
    for part in text::details(task).into_iter().chain(last_line.map(|it| text::one_line(it, 200))) {
        message += "; ";
        message += &part;
    }
    let age = task.created_at.elapsed().unwrap_or_default();
    let poll = (age / 10).clamp(Duration::from_millis(100), Duration::from_secs(2));
    Task::new(handle::of(task), status(task), timestamp(task.created_at), timestamp(updated_at))
        .with_status_message(message)
        .with_poll_interval_ms(poll.as_millis() as u64)
}

/// The key of the task's latest question. No two questions share one.
pub(super) fn question_key(task: &Snapshot) -> String {
    format!("question-{}", task.questions)
}

/// The task's question, as a form with one field.
pub(super) fn question(task: &Snapshot) -> Answer<InputRequests> {
    let asked = task.question.as_deref().unwrap_or_default();
    from_json(json!({ question_key(task): {
        "method": "elicitation/create",
        "params": {
            "mode": "form",
            "message": format!("{} asks: {}", task.id, text::one_line(asked, 2048)),
            "requestedSchema": {
                "type": "object",
                "properties": { "answer": { "type": "string", "title": "Answer" } },
                "required": ["answer"],
            },
        },
    }}))
}

/// What the user did with a [`question`].
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reply {
    Typed(String),
    Declined,
    Dismissed,
}

impl Reply {
    /// Reads an elicitation's result. A lone field is the answer, whatever its name.
    pub(super) fn read(response: &Value) -> Option<Self> {
        match response["action"].as_str()? {
            "accept" => {
                let content = response["content"].as_object()?;
                let lone = content.values().next().filter(|_| content.len() == 1);
                match content.get("answer").or(lone)? {
                    Value::String(text) => Some(Self::Typed(text.clone())),
                    scalar @ (Value::Bool(_) | Value::Number(_)) => {
                        Some(Self::Typed(scalar.to_string()))
                    }
                    _ => None,
                }
            }
            "decline" => Some(Self::Declined),
            "cancel" => Some(Self::Dismissed),
            _ => None,
        }
    }
}

fn timestamp(time: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use tasks_core::{Kind, TaskId};

    use super::*;

    #[test]
    fn every_status_has_its_counterpart() {
        let id = TaskId::new(&Kind::BASH, 1);
        let mut task = Snapshot::new(id, Kind::BASH, "me".into(), SystemTime::UNIX_EPOCH);
        for (statuses, expected) in [
            (&["pending", "working", "paused", "stopping"][..], TaskStatus::Working),
            (&["input_required"], TaskStatus::InputRequired),
            (&["completed", "failed", "lost"], TaskStatus::Completed),
            (&["cancelled"], TaskStatus::Cancelled),
        ] {
            for name in statuses {
                task.status = name.parse().unwrap();
                assert_eq!(status(&task), expected, "{name}");
            }
        }
    }

    #[test]
    fn an_empty_form_is_no_answer() {
        let accept = |content| Reply::read(&json!({ "action": "accept", "content": content }));
        assert_eq!(accept(json!({ "answer": "", "x": 1 })), Some(Reply::Typed(String::new())));
        assert_eq!(accept(json!({ "count": 3 })), Some(Reply::Typed("3".into())));
        assert_eq!(accept(json!({})), None);
        assert_eq!(accept(json!({ "a": 1, "b": 2 })), None);
    }
}
