//! A model server on loopback whose every answer the test gives.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc::{Receiver, Sender, channel},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

/// The API that a host speaks.
#[derive(Clone, Copy)]
pub(super) enum Dialect {
    Messages,
    /// With the namespace that the host gives to our tools.
    Responses(Option<&'static str>),
    Gemini,
    /// With the prefix that the host gives to our tools' names.
    Chat(&'static str),
}

/// What hosts write when they ask for a summary of the conversation, with its tools still on offer.
const SUMMARY_REQUESTS: [&str; 2] = ["Respond with TEXT ONLY", "create a detailed summary"];

pub(super) struct Model {
    pub(super) url: String,
    requests: Receiver<Request>,
}

/// A request that waits for the model's answer.
pub(super) struct Request {
    /// The whole conversation so far, as JSON text.
    pub(super) body: String,
    dialect: Dialect,
    stream: TcpStream,
}

impl Model {
    pub(super) fn serve(dialect: Dialect) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = channel();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let sender = sender.clone();
                thread::spawn(move || receive(stream, dialect, &sender));
            }
        });
        Self { url, requests }
    }

    pub(super) fn next_within(&self, limit: Duration) -> Option<Request> {
        self.requests.recv_timeout(limit).ok()
    }
}

fn receive(stream: TcpStream, dialect: Dialect, test: &Sender<Request>) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let mut length = 0;
    for line in reader.by_ref().lines() {
        match line?.to_lowercase().split_once(": ") {
            Some(("content-length", value)) => length = value.parse().unwrap(),
            None if length > 0 => break,
            _ => {}
        }
    }
    let mut body = String::new();
    reader.take(length).read_to_string(&mut body)?;
    let request = Request { body, dialect, stream };
    // Hosts also ask for titles and the like, and offer no tools then.
    let data: Value = serde_json::from_str(&request.body)?;
    let has_tools = data["tools"].as_array().is_some_and(|tools| !tools.is_empty());
    if has_tools && !SUMMARY_REQUESTS.iter().any(|words| request.body.contains(words)) {
        let _ = test.send(request);
    } else {
        request.say("Fine.");
    }
    Ok(())
}

impl Request {
    /// Whether the model is offered our tools, with no search for them.
    pub(super) fn shows_our_tools(&self) -> bool {
        let data: Value = serde_json::from_str(&self.body).unwrap();
        let mut tools = data["tools"].as_array().unwrap().iter();
        tools
            .any(|tool| tool["defer_loading"] != true && tool.to_string().contains("wait_for_port"))
    }

    /// Ends the turn.
    pub(super) fn say(self, text: &str) {
        let item = match self.dialect {
            Dialect::Messages => json!([
                { "type": "text", "text": "" },
                { "type": "text_delta", "text": text },
            ]),
            Dialect::Responses(_) => json!({
                "id": unique("msg"),
                "type": "message",
                "role": "assistant",
                "status": "completed",
                "content": [{ "type": "output_text", "text": text, "annotations": [] }],
            }),
            Dialect::Gemini => json!({ "text": text }),
            Dialect::Chat(_) => json!({ "role": "assistant", "content": text }),
        };
        self.send(item, "stop");
    }

    /// Calls one of our tools, under the host's name for it.
    pub(super) fn call_ours(self, tool: &str, arguments: Value) {
        match self.dialect {
            Dialect::Responses(namespace) => self.call_in(namespace, tool, arguments),
            Dialect::Gemini => self.call(&format!("mcp_tasks_{tool}"), arguments),
            Dialect::Messages => self.call(&format!("mcp__tasks__{tool}"), arguments),
            Dialect::Chat(prefix) => self.call(&format!("{prefix}{tool}"), arguments),
        }
    }

    /// Calls one of the host's own tools.
    pub(super) fn call(self, tool: &str, arguments: Value) {
        self.call_in(None, tool, arguments);
    }

    pub(super) fn call_in(self, namespace: Option<&str>, name: &str, arguments: Value) {
        let (id, text) = (unique("call"), arguments.to_string());
        let item = match self.dialect {
            Dialect::Messages => json!([
                { "type": "tool_use", "id": id, "name": name, "input": {} },
                { "type": "input_json_delta", "partial_json": text },
            ]),
            Dialect::Responses(_) => json!({
                "id": unique("fc"),
                "type": "function_call",
                "call_id": id,
                "namespace": namespace,
                "name": name,
                "arguments": text,
            }),
            Dialect::Gemini => json!({ "functionCall": { "name": name, "args": arguments } }),
            Dialect::Chat(_) => {
                let function = json!({ "name": name, "arguments": text });
                let call =
                    json!({ "index": 0, "id": id, "type": "function", "function": function });
                json!({ "role": "assistant", "tool_calls": [call] })
            }
        };
        self.send(item, "tool_calls");
    }

    fn send(self, item: Value, reason: &str) {
        let data: Value = serde_json::from_str(&self.body).unwrap();
        let mut whole = match self.dialect {
            Dialect::Responses(_) if data["stream"] != true => json!({
                "object": "response",
                "created_at": 1,
                "status": "completed",
                "output": [item],
                "usage": {
                    "input_tokens": 1,
                    "output_tokens": 1,
                    "total_tokens": 2,
                    "input_tokens_details": { "cached_tokens": 0, "cache_write_tokens": 0 },
                    "output_tokens_details": { "reasoning_tokens": 0 },
                },
            }),
            Dialect::Chat(_) if data["stream"] != true => json!({
                "object": "chat.completion",
                "created": 1,
                "choices": [{ "index": 0, "message": item, "finish_reason": reason }],
            }),
            _ => return self.stream_events(item, reason),
        };
        (whole["id"], whole["model"]) = (unique("answer").into(), "scripted".into());
        self.write("application/json", &whole.to_string());
    }

    fn stream_events(self, item: Value, reason: &str) {
        let events = match self.dialect {
            // Here the item is a pair: the start of a content block, and its delta.
            Dialect::Messages => {
                let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
                let message = json!({
                    "id": unique("msg"),
                    "type": "message",
                    "role": "assistant",
                    "model": "scripted",
                    "content": [],
                    "usage": usage,
                });
                let end = json!({ "stop_reason": if reason == "stop" { "end_turn" } else { "tool_use" } });
                vec![
                    json!({ "type": "message_start", "message": message }),
                    json!({ "type": "content_block_start", "index": 0, "content_block": item[0] }),
                    json!({ "type": "content_block_delta", "index": 0, "delta": item[1] }),
                    json!({ "type": "content_block_stop", "index": 0 }),
                    json!({ "type": "message_delta", "delta": end, "usage": usage }),
                    json!({ "type": "message_stop" }),
                ]
            }
            Dialect::Responses(_) => vec![
                json!({ "type": "response.created", "response": { "id": "r" } }),
                json!({ "type": "response.output_item.done", "item": item }),
                json!({ "type": "response.completed", "response": { "id": "r" } }),
            ],
            Dialect::Gemini => {
                let content = json!({ "role": "model", "parts": [item] });
                vec![json!({ "candidates": [{ "content": content, "finishReason": "STOP" }] })]
            }
            Dialect::Chat(_) => {
                let choice = json!({ "index": 0, "delta": item, "finish_reason": reason });
                vec![
                    json!({ "id": unique("chat"), "model": "scripted", "created": 1, "choices": [choice] }),
                ]
            }
        };
        let text = events.iter().fold(String::new(), |text, event| {
            let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
            format!("{text}{}data: {event}\n\n", name.unwrap_or_default())
        });
        self.write("text/event-stream", &text);
    }

    fn write(mut self, kind: &str, body: &str) {
        let head = format!("HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\nconnection: close\r\n\r\n");
        // The host may have given up on a request for a title.
        let _ = self.stream.write_all((head + body).as_bytes());
    }
}

fn unique(kind: &str) -> String {
    format!("{kind}_{:016x}", fastrand::u64(..))
}
