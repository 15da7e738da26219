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
    Responses,
    Gemini,
    Chat,
}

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
    // Hosts also ask for titles and summaries, and offer no tools of ours then.
    let data: Value = serde_json::from_str(&request.body)?;
    if data["tools"].to_string().contains("start_task") {
        let _ = test.send(request);
    } else {
        request.say("Fine.");
    }
    Ok(())
}

impl Request {
    /// Ends the turn.
    pub(super) fn say(self, text: &str) {
        let item = match self.dialect {
            Dialect::Responses => json!({
                "type": "message",
                "role": "assistant",
                "content": [{ "type": "output_text", "text": text }],
            }),
            Dialect::Gemini => json!({ "text": text }),
            Dialect::Chat => json!({ "role": "assistant", "content": text }),
        };
        self.send(item, "stop");
    }

    /// Calls one of our tools, under the host's name for it.
    pub(super) fn call_ours(self, tool: &str, arguments: Value) {
        match self.dialect {
            Dialect::Responses => self.call_in(Some("mcp__tasks"), tool, arguments),
            Dialect::Gemini => self.call(&format!("mcp_tasks_{tool}"), arguments),
            Dialect::Chat => self.call(&format!("tasks_{tool}"), arguments),
        }
    }

    /// Calls one of the host's own tools.
    pub(super) fn call(self, tool: &str, arguments: Value) {
        self.call_in(None, tool, arguments);
    }

    fn call_in(self, namespace: Option<&str>, name: &str, arguments: Value) {
        let (id, text) = (format!("call_{}", self.body.len()), arguments.to_string());
        let item = match self.dialect {
            Dialect::Responses => json!({
                "type": "function_call",
                "call_id": id,
                "namespace": namespace,
                "name": name,
                "arguments": text,
            }),
            Dialect::Gemini => json!({ "functionCall": { "name": name, "args": arguments } }),
            Dialect::Chat => {
                let function = json!({ "name": name, "arguments": text });
                let call =
                    json!({ "index": 0, "id": id, "type": "function", "function": function });
                json!({ "role": "assistant", "tool_calls": [call] })
            }
        };
        self.send(item, "tool_calls");
    }

    fn send(mut self, item: Value, reason: &str) {
        let events = match self.dialect {
            Dialect::Responses => vec![
                json!({ "type": "response.created", "response": { "id": "r" } }),
                json!({ "type": "response.output_item.done", "item": item }),
                json!({ "type": "response.completed", "response": { "id": "r" } }),
            ],
            Dialect::Gemini => {
                let content = json!({ "role": "model", "parts": [item] });
                vec![json!({ "candidates": [{ "content": content, "finishReason": "STOP" }] })]
            }
            Dialect::Chat => {
                vec![json!({ "choices": [{ "index": 0, "delta": item, "finish_reason": reason }] })]
            }
        };
        let head =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
        let text = events.iter().fold(head.to_string(), |text, it| format!("{text}data: {it}\n\n"));
        // The host may have given up on a request for a title.
        let _ = self.stream.write_all(text.as_bytes());
    }
}
