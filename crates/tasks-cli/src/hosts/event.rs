//! What a host tells a hook, and how the hook answers.

use std::io::BufRead;

use anyhow::{Context, Result};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json, value::RawValue};

use super::Host;

/// Starts the text that we queue into a host, by which we know it when it comes back as a prompt.
pub(super) const WAKE_PREFIX: &str = "[tasks]";

/// A hook's input holds the tool's whole result, which is skipped and not kept.
const MAX_INPUT_BYTES: u64 = 256 << 20;

/// The points in a conversation at which a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    /// It starts, is resumed, or goes on after a compaction.
    SessionStart,
    /// A message starts a turn.
    Prompt,
    /// A tool call has ended.
    Step,
    /// The model has finished, and the hook can make it go on.
    TurnEnd,
    /// It is being compacted, and the hook cannot speak.
    Compaction,
}

/// A hook's input.
#[derive(Debug, Deserialize)]
#[serde(expecting = "a JSON object")]
pub(crate) struct Event {
    hook_event_name: Option<String>,
    /// goose's field for the name.
    event: Option<String>,
    pub(crate) session_id: Option<String>,
    /// Set when the hook runs in one of the host's own subagents.
    pub(crate) agent_id: Option<String>,
    #[serde(default, deserialize_with = "lossy")]
    prompt: String,
    /// goose's field for the prompt.
    #[serde(default, deserialize_with = "lossy")]
    message: String,
    source: Option<Value>,
    trigger: Option<Value>,
}

impl Event {
    /// Reads one event, without waiting for the end of the input.
    pub(crate) fn read(mut input: impl BufRead) -> Result<Self> {
        if input.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
            input.consume(3);
        }
        let mut reader = serde_json::Deserializer::from_reader(input.take(MAX_INPUT_BYTES));
        let event = Self::deserialize(&mut reader)
            .context("stdin must hold the JSON object that the host gives its hooks")?;
        event.name().context("the hook's input has no hook_event_name")?;
        Ok(event)
    }

    fn name(&self) -> Option<&str> {
        self.hook_event_name.as_deref().or(self.event.as_deref())
    }

    /// What this event means in `host`, if it matters to us.
    pub(crate) fn moment(&self, host: &dyn Host) -> Option<Moment> {
        let &(_, moment) = host.events().iter().find(|(name, _)| Some(*name) == self.name())?;
        let matters = match moment {
            Moment::SessionStart => text(&self.source) != Some("startup"),
            // Gemini CLI announces an automatic one before every request, even if none follows.
            Moment::Compaction => text(&self.trigger) != Some("auto"),
            _ => true,
        };
        matters.then_some(moment)
    }

    /// Whether a person wrote the prompt. Hosts pass our own wakes through the same hook, and a
    /// wake that refilled the budget could repeat for ever.
    pub(crate) fn is_from_user(&self) -> bool {
        let prompt = if self.prompt.is_empty() { &self.message } else { &self.prompt }.trim_start();
        !prompt.starts_with(WAKE_PREFIX)
            && !prompt.starts_with("<task-notification>")
            && !prompt.contains("<task-notices>")
    }

    /// The answer that shows `text` to the model.
    pub(crate) fn answer(&self, moment: Moment, text: &str) -> Value {
        match moment {
            Moment::TurnEnd => json!({ "decision": "block", "reason": text }),
            _ => json!({
                "hookSpecificOutput": { "hookEventName": self.name(), "additionalContext": text }
            }),
        }
    }
}

fn text(field: &Option<Value>) -> Option<&str> {
    field.as_ref()?.as_str()
}

/// Text, or nothing for any other value. JavaScript writes half of a surrogate pair when it cuts a
/// string, and that must not cost the hook its input.
fn lossy<'de, D: Deserializer<'de>>(field: D) -> Result<String, D::Error> {
    let raw = Box::<RawValue>::deserialize(field)?;
    let mended = raw.get().replace("\\ud", "\\u0").replace("\\uD", "\\u0");
    Ok(serde_json::from_str(&mended).unwrap_or_default())
}
