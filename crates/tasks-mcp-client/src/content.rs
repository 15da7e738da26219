//! A server's results as a task's output.

use rmcp::model::Tool;
use serde_json::{Value, json};
use tasks_core::bounded_json;

use crate::error::excerpt;

/// A tool's result. Structured content is shown only where there is nothing else.
pub(crate) fn of_result(result: &Value) -> String {
    match (lines(&result["content"]), result.get("structuredContent")) {
        // Structured content with too many values arrives as its JSON text.
        (text, Some(Value::String(json))) if text.is_empty() => format!("{json}\n"),
        (text, Some(structured)) if text.is_empty() => format!("{structured}\n"),
        (text, _) => text,
    }
}

/// Content blocks or resource contents: their text, and a line for each that is not text.
pub(crate) fn lines(blocks: &Value) -> String {
    let mut all = String::new();
    blocks.as_array().into_iter().flatten().for_each(|block| append(&mut all, block));
    all
}

/// The JSON of many content blocks as that of one block with the same [`lines`]. It parses one
/// block at a time, and gives `None` for JSON that is no list of blocks.
pub(crate) fn merged(blocks: &str) -> Option<String> {
    let mut all = String::new();
    for block in bounded_json::items(blocks) {
        let block: Value = bounded_json::from_str(block).ok()?;
        block["type"].is_string().then(|| append(&mut all, &block))?;
    }
    (!all.is_empty()).then(|| json!([{ "type": "text", "text": all }]).to_string())
}

fn append(all: &mut String, block: &Value) {
    let block = block.get("resource").unwrap_or(block);
    match block["text"].as_str() {
        Some(text) => *all += text,
        None => {
            let size = block["data"].as_str().or(block["blob"].as_str());
            let size = size.map(|base64| format!("about {} bytes", base64.len() / 4 * 3));
            let named = ["type", "uri", "mimeType"].map(|key| block[key].as_str());
            let parts: Vec<_> = named.into_iter().chain([size.as_deref()]).flatten().collect();
            *all += &format!("[{}]", parts.join(", "));
        }
    }
    if !all.ends_with('\n') {
        all.push('\n');
    }
}

/// How to call a tool.
pub(crate) fn schema(tool: &Tool) -> String {
    let mut schema = tool.input_schema.as_ref().clone();
    schema.remove("$schema");
    format!("{} takes {}", tool.name, json!(schema))
}

/// A line for each tool: its name, its arguments and the start of its description.
pub(crate) fn catalogue(tools: &[Tool]) -> String {
    let line = |tool: &Tool| {
        let fields = tool.input_schema.get("properties").and_then(Value::as_object);
        let fields: Vec<_> = fields.into_iter().flatten().map(|(name, _)| name.as_str()).collect();
        let about =
            tool.description.as_deref().and_then(|it| it.lines().next()).unwrap_or_default();
        format!("{}({}) {}\n", tool.name, fields.join(", "), excerpt(about, 100))
    };
    tools.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_text_is_named() {
        let result = json!({ "structuredContent": { "unseen": 1 }, "content": [
            { "type": "text", "text": "hello" },
            { "type": "image", "mimeType": "image/png", "data": "AAAAAAAA" },
            { "type": "resource", "resource": { "uri": "a://b", "text": "inside\n" } },
        ]});
        assert_eq!(of_result(&result), "hello\n[image, image/png, about 6 bytes]\ninside\n");
        assert_eq!(of_result(&json!({ "structuredContent": { "a": 1 } })), "{\"a\":1}\n");
    }
}
