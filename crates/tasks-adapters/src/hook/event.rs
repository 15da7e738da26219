//! What a host tells a hook, and the common shapes of an answer.

use std::{collections::HashMap, io::BufRead};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::adapter::Profile;

/// Starts a message that we queue into a host, so that we recognise it in a prompt hook.
pub(crate) const WAKE_PREFIX: &str = "[tasks]";

/// A hook's input holds the tool's whole result.
const MAX_INPUT_BYTES: u64 = 256 << 20;

/// The points in a conversation at which a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    /// It begins.
    Started,
    /// It is opened again. A listener for this also gets the other three kinds of start.
    Resumed,
    /// The user has emptied it, and it has a new id.
    Cleared,
    /// It goes on after a compaction.
    Compacted,
    /// It is being compacted, and the model does not get the hook's answer.
    Compacting,
    /// A message starts a turn.
    Prompt,
    /// A call to one of our tools is about to be made.
    BeforeCall,
    /// A tool call has ended.
    Step,
    /// The model has finished, and the hook can make it go on.
    TurnEnd,
    /// The turn is over, however it ended.
    Idle,
}

impl Moment {
    pub(crate) fn is_session_start(self) -> bool {
        matches!(self, Self::Started | Self::Resumed | Self::Cleared | Self::Compacted)
    }
}

/// A hook's input. A field is parsed only when it is asked for.
#[derive(Debug)]
pub(crate) struct Event(Fields);

type Fields = HashMap<String, Box<RawValue>>;

impl Event {
    /// Reads one event, without waiting for the end of the input.
    pub(crate) fn read(mut input: impl BufRead) -> Result<Self> {
        if input.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
            input.consume(3);
        }
        let mut reader = serde_json::Deserializer::from_reader(input.take(MAX_INPUT_BYTES));
        let fields = Fields::deserialize(&mut reader)
            .context("stdin must hold the JSON object that the host gives its hooks")?;
        let event = Self(fields);
        ensure!(!event.name().is_empty(), "the hook's input has no hook_event_name");
        for id in ["session_id", "agent_id"].map(|field| event.value(field)) {
            ensure!(id.is_null() || id.is_string(), "an id in the hook's input is not a string");
        }
        Ok(event)
    }

    pub(crate) fn name(&self) -> String {
        self.id("hook_event_name").unwrap_or_else(|| self.text("event"))
    }

    pub(crate) fn prompt(&self) -> String {
        self.id("prompt").unwrap_or_else(|| self.text("message"))
    }

    /// A field, or null if it is missing or unreadable.
    pub(crate) fn value(&self, field: &str) -> Value {
        let Some(raw) = self.0.get(field).map(|raw| raw.get()) else { return Value::Null };
        // JavaScript writes half of a surrogate pair when it cuts a string, and that must not cost
        // the hook its input.
        let repaired =
            || serde_json::from_str(&raw.replace("\\ud", "\\u0").replace("\\uD", "\\u0"));
        serde_json::from_str(raw).or_else(|_| repaired()).unwrap_or_default()
    }

    /// A field's text, which is empty if it has none.
    pub(crate) fn text(&self, field: &str) -> String {
        self.value(field).as_str().unwrap_or_default().into()
    }

    /// A field's text, unless that is empty.
    pub(crate) fn id(&self, field: &str) -> Option<String> {
        Some(self.text(field)).filter(|text| !text.is_empty())
    }

    /// The size of a member of an object, as JSON.
    pub(crate) fn size_of(&self, field: &str, member: &str) -> usize {
        let object =
            self.0.get(field).and_then(|raw| serde_json::from_str::<Fields>(raw.get()).ok());
        object.and_then(|object| Some(object.get(member)?.get().len())).unwrap_or(0)
    }

    /// What this event means to a host's listeners.
    pub(crate) fn listed_in(&self, profile: &Profile) -> Option<Moment> {
        let name = self.name();
        let moment = profile.events.iter().find(|listener| listener.event == name)?.moment;
        Some(match (moment, self.text("source").as_str()) {
            (Moment::Resumed, "startup" | "new") => Moment::Started,
            (Moment::Resumed, "clear") => Moment::Cleared,
            (Moment::Resumed, "compact") => Moment::Compacted,
            _ => moment,
        })
    }

    /// Whether a person wrote the prompt. Hosts pass our own wakes through the same hook, and a
    /// wake that refilled the budget could repeat for ever.
    pub(crate) fn is_from_user(&self) -> bool {
        let prompt = self.prompt();
        let prompt = prompt.trim_start();
        !prompt.starts_with(WAKE_PREFIX)
            && !prompt.starts_with("<task-notification>")
            && !prompt.contains("<task-notices>")
    }

    /// The answer that adds `text` to what the model reads next.
    pub(crate) fn context(&self, text: &str) -> Value {
        json!({ "hookSpecificOutput": { "hookEventName": self.name(), "additionalContext": text } })
    }

    /// The answer that keeps a turn open, with `text` as the reason.
    pub(crate) fn block(text: &str) -> Value {
        json!({ "decision": "block", "reason": text })
    }
}
