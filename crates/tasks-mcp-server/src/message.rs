//! What both transports do to a message before rmcp reads it.

use rmcp::ErrorData;
use serde_json::Value;

/// The name under which a `subscriptions/listen` for tasks reaches the handler. Under its own,
/// rmcp would drop `taskIds`.
pub(crate) const LISTEN_TO_TASKS: &str = "subscriptions/listen/tasks";

pub(crate) const LISTEN: &str = "subscriptions/listen";

/// Puts right what rmcp would misread or refuse, and says whether there was any such thing.
pub(crate) fn adapt(message: &mut Value) -> bool {
    if message["method"] == LISTEN && message.pointer("/params/notifications/taskIds").is_some() {
        message["method"] = LISTEN_TO_TASKS.into();
        return true;
    }
    match message.pointer_mut("/params/arguments") {
        Some(arguments @ Value::Null) => *arguments = Value::Object(Default::default()),
        Some(arguments @ Value::String(_)) => {
            match serde_json::from_str(arguments.as_str().unwrap_or_default()) {
                Ok(object) => *arguments = Value::Object(object),
                Err(_) => return false,
            }
        }
        _ => return false,
    }
    true
}

pub(crate) fn too_large(limit: usize) -> ErrorData {
    let why = format!("the message is too large: the limit is {limit} bytes; send less");
    ErrorData::invalid_request(why, None)
}

pub(crate) fn not_json(error: &serde_json::Error) -> ErrorData {
    ErrorData::parse_error(format!("the message is not JSON: {error}"), None)
}
