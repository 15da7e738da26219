//! What both transports do to a message before rmcp reads it.

use rmcp::ErrorData;
use serde_json::{Map, Value};
use tasks_core::bounded_json::{MAX_VALUES, Unread, count_values};

/// The name under which a `subscriptions/listen` for tasks reaches the handler. Under its own
/// name, rmcp would drop `taskIds`.
pub(crate) const LISTEN_TO_TASKS: &str = "subscriptions/listen/tasks";

pub(crate) const LISTEN: &str = "subscriptions/listen";

/// Limits on all of a message but a tool's arguments. rmcp makes up to ten copies of what it reads.
const MAX_ENVELOPE_BYTES: usize = 1 << 20;
const MAX_ENVELOPE_VALUES: usize = 2_000;

/// Arguments that may look like JSON of any size, as a shell's `{ …; }` does. The tools pass them
/// on as text, and a producer that parses one applies the limit on values itself.
const TEXT_ARGUMENTS: [&str; 3] = ["command", "prompt", "text"];

pub(crate) type Arguments = Map<String, Value>;

/// Takes out a tool's arguments, which reach the handler without rmcp, and rewrites what rmcp
/// would misread. An error says that the message is too large.
///
/// Models send JSON inside strings, which is parsed here or by the tools. `nested_values` counts
/// its values, over a whole batch.
pub(crate) fn prepare(
    message: &mut Value,
    nested_values: &mut usize,
) -> Result<Option<Arguments>, ErrorData> {
    if message["method"] == LISTEN && message.pointer("/params/notifications/taskIds").is_some() {
        message["method"] = LISTEN_TO_TASKS.into();
    }
    let is_call = message["method"] == "tools/call" || message["method"] == crate::hosting::CALL;
    let arguments = match message.pointer_mut("/params/arguments") {
        Some(arguments) if is_call => take_arguments(arguments, nested_values)?,
        _ => None,
    };
    let envelope = message.to_string();
    if envelope.len() > MAX_ENVELOPE_BYTES || count_values(&envelope) > MAX_ENVELOPE_VALUES {
        return Err(too_large(&format!(
            "{MAX_ENVELOPE_BYTES} bytes and {MAX_ENVELOPE_VALUES} JSON values outside of a tool's arguments"
        )));
    }
    Ok(arguments)
}

/// Leaves an empty object in their place. What is no object stays, for rmcp to refuse.
fn take_arguments(
    given: &mut Value,
    nested_values: &mut usize,
) -> Result<Option<Arguments>, ErrorData> {
    let mut count = |value: &Value| {
        let json = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{']));
        let Some(json) = json else { return Ok(()) };
        *nested_values += count_values(json);
        if *nested_values > MAX_VALUES { Err(unread(Unread::TooManyValues)) } else { Ok(()) }
    };
    count(given)?;
    let arguments = match given {
        Value::Object(arguments) => Some(std::mem::take(arguments)),
        Value::Null => Some(Map::new()),
        Value::String(text) => serde_json::from_str(text).ok(),
        _ => None,
    };
    let Some(arguments) = arguments else { return Ok(None) };
    *given = Map::new().into();
    let mut parsed_later =
        arguments.iter().filter(|(name, _)| !TEXT_ARGUMENTS.contains(&name.as_str()));
    parsed_later.try_for_each(|(_, value)| count(value))?;
    Ok(Some(arguments))
}

pub(crate) fn unread(cause: Unread) -> ErrorData {
    match cause {
        Unread::TooLong(limit) => too_large(&format!("{limit} bytes")),
        Unread::TooManyValues => too_large(&format!("{MAX_VALUES} JSON values")),
        Unread::Unavailable(error) => ErrorData::internal_error(error.to_string(), None),
    }
}

fn too_large(limit: &str) -> ErrorData {
    invalid(format!("the message is too large: the limit is {limit}; send less"))
}

pub(crate) fn not_json(error: &serde_json::Error) -> ErrorData {
    ErrorData::parse_error(format!("the message is not JSON: {error}"), None)
}

pub(crate) fn invalid(why: impl Into<String>) -> ErrorData {
    ErrorData::invalid_request(why.into(), None)
}
