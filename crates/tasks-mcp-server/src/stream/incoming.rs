//! Reads a line as messages, or as the errors that answer it.

use rmcp::{
    ErrorData,
    model::{ClientJsonRpcMessage, RequestId},
};
use serde::Deserialize;
use serde_json::Value;
use tasks_core::bounded_json::{MAX_BATCH, Message};

use crate::message::{Arguments, invalid, not_json, prepare, unread};

#[expect(clippy::large_enum_variant, reason = "nearly every value is a message")]
pub(super) enum Incoming {
    Message(ClientJsonRpcMessage, Option<Arguments>),
    Refused(Option<RequestId>, ErrorData),
}

/// A line that cannot be parsed is refused under each id that it has, since a client waits for
/// ever for an answer with its id.
pub(super) async fn read(line: Message) -> Vec<Incoming> {
    let heads = line.heads();
    line.parse(parse).await.map_err(unread).flatten().unwrap_or_else(|error| {
        let ids = heads.iter().filter_map(|head| RequestId::deserialize(&head.id).ok());
        let refusals: Vec<_> = ids.map(|id| Incoming::Refused(Some(id), error.clone())).collect();
        if refusals.is_empty() { vec![Incoming::Refused(None, error)] } else { refusals }
    })
}

fn parse(bytes: Vec<u8>) -> Result<Vec<Incoming>, ErrorData> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let batch = match serde_json::from_slice(text).map_err(|error| not_json(&error))? {
        // Version 2025-03-26 has batches. Each request in one is answered by itself.
        Value::Array(batch) if (1..=MAX_BATCH).contains(&batch.len()) => batch,
        Value::Array(_) => {
            let error = invalid(format!("a batch holds 1 to {MAX_BATCH} messages"));
            return Ok(vec![Incoming::Refused(None, error)]);
        }
        json => vec![json],
    };
    drop(bytes);
    let mut nested_values = 0;
    Ok(batch.into_iter().filter_map(|json| message(json, &mut nested_values)).collect())
}

/// `None` for what must not be answered: a response, or a notification that cannot be read.
fn message(mut json: Value, nested_values: &mut usize) -> Option<Incoming> {
    let has = |key| json.get(key).is_some();
    if !has("method") && (has("result") || has("error")) {
        return None;
    }
    let is_notification = json["method"].is_string() && !has("id");
    let id = RequestId::deserialize(&json["id"]).ok();
    let arguments = match prepare(&mut json, nested_values) {
        Ok(arguments) => arguments,
        Err(error) => return (!is_notification).then(|| Incoming::Refused(id, error)),
    };
    match ClientJsonRpcMessage::deserialize(json) {
        Ok(request @ ClientJsonRpcMessage::Request(_)) => {
            Some(Incoming::Message(request, arguments))
        }
        notification if is_notification => notification.ok().map(|it| Incoming::Message(it, None)),
        _ => {
            let why = "this is not a JSON-RPC request; send an object with \"jsonrpc\": \"2.0\", an \
                integer or string as id, a method, and an object as params";
            Some(Incoming::Refused(id, invalid(why)))
        }
    }
}
