//! A task's question as a form: whether it may be sent as one, and what the answer means.

use rmcp::model::InputRequests;
use serde_json::{Value, json};
use tasks_core::Snapshot;
use tool_tasks::text;

use crate::handler::{Answer, Context, from_json};

/// A question with one of these, as whole words, is taken to ask for a secret.
const SECRET_WORDS: [&str; 14] = [
    "password",
    "passwd",
    "passphrase",
    "pass phrase",
    "passcode",
    "pin",
    "otp",
    "token",
    "secret",
    "api key",
    "access key",
    "private key",
    "one time",
    "verification code",
];

/// Whether the client takes forms. An `elicitation` that names no mode means forms.
pub(super) fn is_declared(context: &Context) -> bool {
    let declared = context.client_capabilities().and_then(|client| client.elicitation);
    declared.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

/// Whether the task's question may go to a client. MCP forbids asking for a secret in a form, since
/// a client may log the answer or show it to its model.
pub(super) fn may_ask(task: &Snapshot, takes_forms: bool) -> bool {
    let question = task.question.as_deref().unwrap_or_default();
    takes_forms && !task.asks_for_secret && !names_a_secret(question)
}

/// If a program reads from a pipe or masks typing by itself, only the wording of its question
/// shows that it wants a secret.
fn names_a_secret(question: &str) -> bool {
    let words = format!(" {} ", question.to_lowercase().replace(|c: char| !c.is_alphabetic(), " "));
    SECRET_WORDS.iter().any(|word| words.contains(&format!(" {word} ")))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_whole_words() {
        for question in ["[sudo] password for me:", "Enter PIN:", "GITHUB_TOKEN=", "API key?"] {
            assert!(names_a_secret(question), "{question}");
        }
        for question in ["Keep spinning? [y/N]", "Tokenizer name:", "Press any key"] {
            assert!(!names_a_secret(question), "{question}");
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
