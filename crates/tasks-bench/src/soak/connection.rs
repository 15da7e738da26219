//! A connection to the server that several threads share. Each response goes to whoever asked.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
        mpsc::{Receiver, Sender, channel},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::lab::until;

/// Twice the longest wait that any call asks for.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(100);

/// Where the response to each request in flight goes.
type Askers = Mutex<HashMap<u64, Sender<Value>>>;

pub(super) struct Connection {
    server: Mutex<Child>,
    pid: u32,
    askers: Arc<Askers>,
    last_id: AtomicU64,
}

impl Connection {
    /// Starts a server, and initializes it as a client that also speaks the protocol for hosts.
    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (stdout, askers) = (server.stdout.take().context("no stdout")?, Arc::default());
        let (pid, shared) = (server.id(), Arc::clone(&askers));
        thread::spawn(move || hand_out(stdout, &shared));
        let connection = Self { server: server.into(), pid, askers, last_id: 0.into() };
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "extensions": { "tasks-mcp/host": { "version": 1 } } },
            "clientInfo": { "name": "soak", "version": "1" },
        });
        connection.ask("initialize", hello)?;
        connection.write(json!({ "method": "notifications/initialized" }))?;
        Ok(connection)
    }

    pub(super) fn pid(&self) -> u32 {
        self.pid
    }

    /// Sends a request, and gives its id. The response will go to `asker`.
    pub(super) fn send(&self, method: &str, params: Value, asker: Sender<Value>) -> Result<u64> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        lock(&self.askers).insert(id, asker);
        self.write(json!({ "id": id, "method": method, "params": params }))?;
        Ok(id)
    }

    /// Sends a request, and awaits its response.
    pub(super) fn ask(&self, method: &str, params: Value) -> Result<Value> {
        let (asker, responses) = channel();
        self.send(method, params, asker)?;
        receive(&responses)
    }

    /// Sends a request, and cancels it at once.
    pub(super) fn abandon(&self, method: &str, params: Value) -> Result<()> {
        let id = self.send(method, params, channel().0)?;
        lock(&self.askers).remove(&id);
        self.write(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }))
    }

    /// Closes the server's stdin, as a host does, and waits for the server to exit.
    pub(super) fn shut_down(&self) -> Result<()> {
        let mut server = lock(&self.server);
        server.stdin = None;
        until("the server to exit", || !matches!(server.try_wait(), Ok(None)))
    }

    fn write(&self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        let mut server = lock(&self.server);
        let stdin = server.stdin.as_mut().context("stdin is closed")?;
        Ok(stdin.write_all(format!("{message}\n").as_bytes())?)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut server = lock(&self.server);
        let _ = server.kill();
        let _ = server.wait();
    }
}

/// The next response that has come for this asker.
pub(super) fn receive(responses: &Receiver<Value>) -> Result<Value> {
    responses.recv_timeout(RESPONSE_TIMEOUT).context("the server did not answer")
}

/// The parameters of `tools/call`.
pub(super) fn tool_call(owner: &str, tool: &str, arguments: Value) -> Value {
    json!({ "name": tool, "arguments": arguments, "_meta": { "threadId": owner } })
}

/// The text of a tool's result, and that of the notices that ride on it.
pub(super) fn text_and_notices(response: &Value) -> Result<(&str, &str)> {
    let text = response["result"]["content"][0]["text"].as_str().unwrap_or_default();
    ensure!(!text.is_empty(), "this is no tool's result: {response}");
    Ok(text.split_once("<task-notices>\n").unwrap_or((text, "")))
}

/// Passes on responses until the server exits or writes what is not JSON.
fn hand_out(stdout: ChildStdout, askers: &Askers) {
    let lines = BufReader::new(stdout).lines().map_while(Result::ok);
    for message in lines.map_while(|line| line.parse::<Value>().ok()) {
        // The response to an abandoned request may have been sent before its cancellation arrived.
        if let (Some(id), None) = (message["id"].as_u64(), message.get("method"))
            && let Some(asker) = lock(askers).remove(&id)
        {
            let _ = asker.send(message);
        }
    }
    lock(askers).clear();
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
