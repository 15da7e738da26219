//! Reads one message from a server within the limits on its size, on any transport.

use rmcp::model::ServerJsonRpcMessage;
use serde_json::json;
use tasks_core::bounded_json::{Message, Unread};

use crate::error::{excerpt, unread_answer};

/// The limit on a server's own requests. They are forms, which take many copies to parse.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// Runs `parse` on the message's bytes.
///
/// An answer with too many values is replaced by an error under its id, so that it fails only its
/// own request. Structured content does not count, since it is only ever shown as text.
pub(crate) async fn read<T: Send + 'static>(
    mut message: Message,
    parse: fn(Vec<u8>) -> T,
) -> Result<T, Unread> {
    let head = message.heads().pop().filter(|head| !head.id.is_null());
    if head.as_ref().is_some_and(|head| head.has_method) {
        message.limit_to(MAX_REQUEST_BYTES);
    }
    let answer = head.filter(|head| !head.has_method);
    let message = message.quote_if_too_many("structuredContent").await?;
    match (message.parse(parse).await, answer) {
        (Err(cause @ Unread::TooManyValues), Some(answer)) => {
            let error =
                json!({ "jsonrpc": "2.0", "id": answer.id, "error": unread_answer(&cause) });
            Ok(parse(error.to_string().into_bytes()))
        }
        (parsed, _) => parsed,
    }
}

/// The message, or the start of the text if it is not one.
pub(crate) fn parse(bytes: Vec<u8>) -> Result<ServerJsonRpcMessage, String> {
    serde_json::from_slice(&bytes).map_err(|_| {
        let text = bytes.trim_ascii();
        excerpt(&String::from_utf8_lossy(&text[..text.len().min(256)]), 200).to_owned()
    })
}
