//! Reads a line as messages, or as the errors that answer it.

use rmcp::{
    ErrorData,
    model::{ClientJsonRpcMessage, RequestId},
};
use serde::Deserialize;
use serde_json::Value;

use super::lines::{Line, Outline};
use crate::message::{adapt, not_json, too_large};

const MAX_BATCH: usize = 256;

#[expect(clippy::large_enum_variant, reason = "nearly every value is a message")]
pub(super) enum Incoming {
    Message(ClientJsonRpcMessage),
    Refused(Option<RequestId>, ErrorData),
}

pub(super) fn read(line: Line) -> Vec<Incoming> {
    let bytes = match line {
        Line::Whole(bytes) => bytes,
        Line::TooLong { id, limit } => return vec![Incoming::Refused(id, too_large(limit))],
    };
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    if text.is_empty() {
        return Vec::new();
    }
    match serde_json::from_slice(text) {
        // Version 2025-03-26 has batches. Each request in one is answered by itself.
        Ok(Value::Array(batch)) => match batch.len() {
            1..=MAX_BATCH => batch.into_iter().filter_map(message).collect(),
            _ => vec![invalid(None, format!("a batch holds 1 to {MAX_BATCH} messages"))],
        },
        Ok(json) => message(json).into_iter().collect(),
        Err(error) => vec![Incoming::Refused(Outline::of(text).id(), not_json(&error))],
    }
}

/// `None` for what must not be answered: a response, or a notification that cannot be read.
fn message(mut json: Value) -> Option<Incoming> {
    let has = |key| json.get(key).is_some();
    if !has("method") && (has("result") || has("error")) {
        return None;
    }
    let is_notification = json["method"].is_string() && !has("id");
    let id = RequestId::deserialize(&json["id"]).ok();
    adapt(&mut json);
    match ClientJsonRpcMessage::deserialize(json) {
        Ok(request @ ClientJsonRpcMessage::Request(_)) => Some(Incoming::Message(request)),
        notification if is_notification => notification.ok().map(Incoming::Message),
        _ => Some(invalid(
            id,
            "this is not a JSON-RPC request; send an object with \"jsonrpc\": \"2.0\", an integer \
             or string as id, a method, and an object as params"
                .into(),
        )),
    }
}

fn invalid(id: Option<RequestId>, message: String) -> Incoming {
    Incoming::Refused(id, ErrorData::invalid_request(message, None))
}
