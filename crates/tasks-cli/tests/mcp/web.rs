//! A `tasks mcp --http` process, and a client that writes its own HTTP.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, ChildStderr, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{HANG_TIMEOUT, Lab, Reply};

pub(crate) const TOKENS: &str = "[http_tokens]\nann = 'ann-token'\nbob = 'bob-token'\n";

pub(crate) struct Web {
    pub(crate) address: String,
    child: Child,
    _stderr: BufReader<ChildStderr>,
}

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) json: Value,
}

impl Web {
    pub(crate) fn start(lab: &Lab) -> Self {
        let mut command = lab.command(&["mcp", "--http", "0"]);
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        let address = line.split_once("http://").and_then(|(_, url)| url.split_once('/'));
        Self { address: address.expect(&line).0.into(), child, _stderr: stderr }
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    /// Sends a request, with the usual headers unless `headers` replaces them.
    pub(crate) fn open(&self, headers: &[(&str, &str)], body: &str) -> TcpStream {
        let usual = [
            ("Host", self.address.as_str()),
            ("Accept", "application/json, text/event-stream"),
            ("Content-Type", "application/json"),
            ("Connection", "close"),
        ];
        let usual = usual.iter().filter(|(name, _)| headers.iter().all(|(other, _)| other != name));
        let lines = usual.chain(headers).map(|(name, value)| format!("{name}: {value}\r\n"));
        let (lines, length) = (lines.collect::<String>(), body.len());
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(HANG_TIMEOUT)).unwrap();
        let request =
            format!("POST /mcp HTTP/1.1\r\n{lines}Content-Length: {length}\r\n\r\n{body}");
        socket.write_all(request.as_bytes()).unwrap();
        socket
    }

    pub(crate) fn post(&self, headers: &[(&str, &str)], body: &str) -> Response {
        Response::read(self.open(headers, body))
    }

    /// Sends a request as `who`, in the version that its `_meta` names, or else an old one.
    pub(crate) fn begin(&self, who: &str, method: &str, params: Value) -> TcpStream {
        let version = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        let token = format!("Bearer {who}-token");
        let mut headers = vec![
            ("Authorization", token.as_str()),
            ("MCP-Protocol-Version", version.unwrap_or("2025-06-18")),
            ("Mcp-Method", method),
        ];
        let name = params["name"].as_str().or(params["taskId"].as_str());
        headers.extend(name.map(|name| ("Mcp-Name", name)));
        self.open(&headers, &request(method, &params))
    }

    pub(crate) fn request(&self, who: &str, method: &str, params: Value) -> Value {
        Response::read(self.begin(who, method, params)).json
    }

    pub(crate) fn call(&self, who: &str, tool: &str, arguments: Value) -> Reply {
        let params = json!({ "name": tool, "arguments": arguments });
        Reply::new(&self.request(who, "tools/call", params)["result"])
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        let _ = self.child.wait();
    }
}

impl Response {
    /// Keeps the last line that holds JSON, which serves for chunks and events alike.
    pub(crate) fn read(mut socket: TcpStream) -> Self {
        let mut text = String::new();
        socket.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect(&text);
        let json =
            body.lines().rev().find_map(|line| serde_json::from_str(&line[line.find('{')?..]).ok());
        Self {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            json: json.unwrap_or_default(),
        }
    }
}

pub(crate) fn request(method: &str, params: &Value) -> String {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()
}
