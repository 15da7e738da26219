//! A model on loopback that speaks OpenAI's chat completions. The test gives each reply.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::HANG_TIMEOUT;

pub(crate) struct Model {
    pub(crate) url: String,
    requests: mpsc::Receiver<Asked>,
}

impl Model {
    pub(crate) fn serve() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .filter_map(read)
                .try_for_each(|asked| sender.send(asked).ok())
        });
        Self { url, requests }
    }

    #[track_caller]
    pub(crate) fn asked(&self) -> Asked {
        self.asked_within(HANG_TIMEOUT).expect("the model was not asked")
    }

    pub(crate) fn asked_within(&self, limit: Duration) -> Option<Asked> {
        self.requests.recv_timeout(limit).ok()
    }
}

fn read(stream: TcpStream) -> Option<Asked> {
    let mut reader = BufReader::new(&stream);
    let headers = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let lengths = headers.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; lengths.last()?];
    reader.read_exact(&mut body).ok()?;
    let mut body: Value = serde_json::from_slice(&body).unwrap();
    Some(Asked { messages: serde_json::from_value(body["messages"].take()).unwrap(), stream })
}

/// A request that waits for its reply.
pub(crate) struct Asked {
    pub(crate) messages: Vec<Value>,
    stream: TcpStream,
}

impl Asked {
    /// The message after the system prompt, which tells one agent from another.
    pub(crate) fn prompt(&self) -> &str {
        self.messages[1]["content"].as_str().unwrap()
    }

    /// All that the model has been told since it last spoke.
    pub(crate) fn news(&self) -> String {
        let spoke = self.messages.iter().rposition(|message| message["role"] == "assistant");
        let news = &self.messages[spoke.unwrap_or(0) + 1..];
        news.iter()
            .map(|message| message["content"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The task that the first tool result is about.
    pub(crate) fn task_id(&self) -> String {
        self.news().split(' ').next().unwrap().to_owned()
    }

    /// Whether notices began this turn.
    pub(crate) fn is_wake(&self) -> bool {
        self.news().starts_with("<task-notices>")
    }

    #[track_caller]
    pub(crate) fn told(self, text: &str) -> Self {
        assert!(self.news().contains(text), "{text:?} is not in {:?}", self.news());
        self
    }

    pub(crate) fn say(self, text: &str) {
        self.reply(json!({ "role": "assistant", "content": text }));
    }

    pub(crate) fn start(self, arguments: Value) {
        self.call("start_task", [arguments]);
    }

    /// Calls one tool, once for each of `arguments`.
    pub(crate) fn call(self, tool: &str, arguments: impl IntoIterator<Item = Value>) {
        let calls = arguments.into_iter().enumerate().map(|(index, arguments)| {
            let id = format!("call_{}_{index}", self.messages.len());
            let function = json!({ "name": tool, "arguments": arguments.to_string() });
            json!({ "id": id, "type": "function", "function": function })
        });
        let message = json!({ "role": "assistant", "tool_calls": calls.collect::<Vec<_>>() });
        self.reply(message);
    }

    pub(crate) fn fail(self, message: &str) {
        self.respond(400, &json!({ "error": { "message": message } }));
    }

    fn reply(self, message: Value) {
        self.respond(200, &json!({ "model": "scripted", "choices": [{ "message": message }] }));
    }

    fn respond(mut self, status: u16, body: &Value) {
        let body = body.to_string();
        let headers = "content-type: application/json\r\nconnection: close";
        let length = body.len();
        let response =
            format!("HTTP/1.1 {status} \r\n{headers}\r\ncontent-length: {length}\r\n\r\n{body}");
        self.stream.write_all(response.as_bytes()).unwrap();
    }
}
