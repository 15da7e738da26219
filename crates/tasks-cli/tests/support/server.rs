//! A blocking MCP client on a child's stdio.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{HANG_TIMEOUT, Reply, TaskLine, eventually};

/// A running MCP server. Dropping it closes its stdin, and kills it if that does not end it.
pub(crate) struct Server {
    /// Sent as `_meta` with each tool call.
    pub(crate) meta: Option<Value>,
    /// Every notice that a reply has carried.
    pub(crate) notices: Vec<TaskLine>,
    /// What the server has sent that was no response to a numbered request.
    pub(crate) notifications: Vec<Value>,
    child: Child,
    lines: Receiver<Vec<u8>>,
    responses: HashMap<u64, Value>,
    last_id: u64,
}

impl Server {
    /// Starts a server, with no handshake yet.
    pub(crate) fn spawn(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut line = Vec::new();
            // A server that is killed may leave half a line, which was never a message.
            while stdout.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
                let _ = sender.send(std::mem::take(&mut line));
            }
        });
        let (notices, notifications, responses) = Default::default();
        Self { meta: None, notices, notifications, child, lines, responses, last_id: 0 }
    }

    #[track_caller]
    pub(crate) fn initialize(&mut self, version: &str, capabilities: Value) -> Value {
        self.try_initialize(version, capabilities).expect("the server closed its stdout")
    }

    /// `None` if the server dies first.
    #[track_caller]
    pub(crate) fn try_initialize(&mut self, version: &str, capabilities: Value) -> Option<Value> {
        let client = json!({ "name": "test", "version": "1" });
        let params = json!({ "protocolVersion": version, "capabilities": capabilities, "clientInfo": client });
        let id = self.send("initialize", params);
        let result = result(self.try_response(id)?);
        self.notify("notifications/initialized", json!({}));
        Some(result)
    }

    /// A server that has died shows at the next read.
    pub(crate) fn write_raw(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.child.stdin.as_mut().expect("stdin is closed").write_all(bytes.as_ref());
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        let message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        self.write_raw(format!("{message}\n"));
    }

    pub(crate) fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let message = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.write_raw(format!("{message}\n"));
        id
    }

    /// The whole response, or `None` if the server dies first.
    #[track_caller]
    pub(crate) fn try_response(&mut self, id: u64) -> Option<Value> {
        let deadline = Instant::now() + HANG_TIMEOUT;
        while !self.responses.contains_key(&id) {
            self.receive(deadline)?;
        }
        self.responses.remove(&id)
    }

    #[track_caller]
    pub(crate) fn response(&mut self, id: u64) -> Value {
        self.try_response(id).expect("the server closed its stdout")
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        result(self.response(id))
    }

    /// Takes the oldest notification of this method, waiting for one if need be.
    #[track_caller]
    pub(crate) fn notification(&mut self, method: &str) -> Value {
        let deadline = Instant::now() + HANG_TIMEOUT;
        loop {
            if let Some(at) = self.notifications.iter().position(|it| it["method"] == method) {
                return self.notifications.remove(at);
            }
            self.receive(deadline).expect("the server closed its stdout");
        }
    }

    #[track_caller]
    fn receive(&mut self, deadline: Instant) -> Option<()> {
        let line = match self.lines.recv_timeout(deadline.duration_since(Instant::now())) {
            Ok(line) => line,
            Err(RecvTimeoutError::Disconnected) => return None,
            Err(RecvTimeoutError::Timeout) => panic!("no answer within {HANG_TIMEOUT:?}"),
        };
        let message: Value = serde_json::from_slice(&line).expect("stdout holds only JSON");
        match message["id"].as_u64().filter(|_| message.get("method").is_none()) {
            Some(id) => drop(self.responses.insert(id, message)),
            None => self.notifications.push(message),
        }
        Some(())
    }

    pub(crate) fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        let mut params = json!({ "name": tool, "arguments": arguments });
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        self.send("tools/call", params)
    }

    #[track_caller]
    pub(crate) fn finish(&mut self, id: u64) -> Reply {
        let reply = Reply::new(&result(self.response(id)));
        self.notices.extend_from_slice(&reply.notices);
        reply
    }

    /// Calls a tool that must not refuse.
    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        let id = self.begin(tool, arguments);
        let reply = self.finish(id);
        assert!(!reply.is_error, "{tool} failed: {reply:?}");
        reply
    }

    /// Calls a tool that must refuse.
    #[track_caller]
    pub(crate) fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let id = self.begin(tool, arguments);
        let reply = self.finish(id);
        assert!(reply.is_error, "{tool} should have been refused: {reply:?}");
        reply.text
    }

    /// Starts a command and returns at once.
    #[track_caller]
    pub(crate) fn start(&mut self, command: &str) -> Reply {
        self.start_with(command, json!({}))
    }

    #[track_caller]
    pub(crate) fn start_with(&mut self, command: &str, more: Value) -> Reply {
        self.call("start_task", merged(json!({ "command": command, "yield_ms": 0 }), more))
    }

    /// Starts a command, and returns when it ends, matches or asks for input.
    #[track_caller]
    pub(crate) fn run(&mut self, command: &str) -> Reply {
        self.run_with(command, json!({}))
    }

    #[track_caller]
    pub(crate) fn run_with(&mut self, command: &str, more: Value) -> Reply {
        self.start_with(command, merged(json!({ "yield_ms": 50_000 }), more))
    }

    #[track_caller]
    pub(crate) fn wait(&mut self, id: &str) -> Reply {
        self.wait_with(id, json!({}))
    }

    #[track_caller]
    pub(crate) fn wait_with(&mut self, id: &str, more: Value) -> Reply {
        self.call("wait_for", merged(json!({ "task_ids": [id], "timeout_ms": 50_000 }), more))
    }

    /// The status in each notice about a task so far, those now pending included.
    #[track_caller]
    pub(crate) fn notices_of(&mut self, id: &str) -> Vec<String> {
        self.call("list_tasks", json!({}));
        self.notices.iter().filter(|it| it.id == id).map(|it| it.status.clone()).collect()
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    #[cfg(unix)]
    pub(crate) fn signal(&mut self, signal: Signal) {
        assert!(self.child.try_wait().unwrap().is_none(), "the server has exited");
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends SIGKILL, and returns once the server is dead.
    pub(crate) fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub(crate) fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    #[track_caller]
    pub(crate) fn exited(&mut self) -> ExitStatus {
        eventually("the server's exit", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.close_stdin();
        while self.lines.recv_timeout(Duration::from_secs(5)).is_ok() {}
        self.kill();
    }
}

#[track_caller]
fn result(response: Value) -> Value {
    response.get("result").unwrap_or_else(|| panic!("no result: {response}")).clone()
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}
