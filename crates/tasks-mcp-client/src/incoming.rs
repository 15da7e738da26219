//! Reads one message from a server within the limits on its size, on any transport.

use rmcp::model::ServerJsonRpcMessage;
use serde_json::json;
use tasks_core::bounded_json::{Message, Replacement, Unread, as_empty_object, as_text};

use crate::{
    content,
    error::{excerpt, unread_answer},
};

/// The limit on a server's own requests. They are forms, which take many copies to parse.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// The members that hold a tool's data, of which only text is ever shown. Structured content goes
/// first, since it may have members of the other names.
const BULKY_MEMBERS: &[Replacement] =
    &[("structuredContent", as_text), ("_meta", as_empty_object), ("content", content::merged)];

/// Runs `parse` on the message's bytes.
///
/// Apart from its [`BULKY_MEMBERS`], a message may still have too many values. An answer is then
/// replaced by an error under its id, so that it fails only its own request. A notification, such
/// as a log entry, is replaced by no bytes, which both transports pass over.
pub(crate) async fn read<T: Send + 'static>(
    mut message: Message,
    parse: fn(Vec<u8>) -> T,
) -> Result<T, Unread> {
    let head = message.heads().pop().filter(|head| !head.id.is_null());
    if head.as_ref().is_some_and(|head| head.has_method) {
        message.limit_to(MAX_REQUEST_BYTES);
    }
    let answer = head.filter(|head| !head.has_method);
    let is_notification = message.is_notification();
    let message = message.shrink(BULKY_MEMBERS).await?;
    match (message.parse(parse).await, answer) {
        (Err(cause @ Unread::TooManyValues), Some(answer)) => {
            let error =
                json!({ "jsonrpc": "2.0", "id": answer.id, "error": unread_answer(&cause) });
            Ok(parse(error.to_string().into_bytes()))
        }
        (Err(Unread::TooManyValues), _) if is_notification => Ok(parse(Vec::new())),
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
