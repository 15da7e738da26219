//! A registry with both producers, and the servers at the other end of its connections.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tasks_core::{Observe, Producers, Registry, Snapshot, Status, TaskHandle, Tasks};
use tasks_local::LocalRegistry;
use tasks_mcp_client::{McpResourceProducer, McpTool, McpToolProducer, Remote, Servers};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex, split},
    sync::mpsc,
    time::timeout,
};

pub(crate) const WAIT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Version {
    /// Starts with `initialize`.
    Legacy,
    /// Starts with `server/discover`, and has MCP Tasks.
    Modern,
}

pub(crate) struct Host {
    pub(crate) registry: Arc<dyn Registry>,
    pub(crate) tasks: Tasks,
    opened: mpsc::UnboundedReceiver<DuplexStream>,
}

impl Host {
    /// Its one server is named `far`.
    pub(crate) fn new() -> Self {
        let (open, opened) = mpsc::unbounded_channel();
        let remote = Remote::stream(move || {
            let (near, server) = duplex(1 << 16);
            open.send(server).unwrap();
            async { Ok(split(near)) }
        });
        Self { opened, ..Self::with(remote) }
    }

    pub(crate) fn with(remote: Remote) -> Self {
        let servers = Servers::new().with("far", remote);
        let producers = Producers::new().with(McpToolProducer::new(servers.clone())).unwrap();
        let producers = producers.with(McpResourceProducer::new(servers)).unwrap();
        let registry: Arc<dyn Registry> = Arc::new(LocalRegistry::new(producers).unwrap());
        let tasks = Tasks::new(Arc::clone(&registry), "me");
        Self { registry, tasks, opened: mpsc::unbounded_channel().1 }
    }

    pub(crate) async fn accept(&mut self, version: Version) -> MockServer {
        MockServer::new(timeout(WAIT_TIMEOUT, self.opened.recv()).await.unwrap().unwrap(), version)
    }

    pub(crate) fn has_opened_another(&self) -> bool {
        !self.opened.is_empty()
    }

    pub(crate) async fn start(&self) -> TaskHandle {
        self.tasks.start(McpTool::new("far", "build").arguments(json!({ "n": 1 }))).await.unwrap()
    }

    /// Starts a call on a new connection, and gives the request as the server got it.
    pub(crate) async fn call(&mut self, version: Version) -> (TaskHandle, MockServer, Value) {
        let task = self.start().await;
        let mut server = self.accept(version).await;
        let call = server.expect("tools/call").await;
        (task, server, call)
    }

    /// Starts a call that the server makes into the task `h`.
    pub(crate) async fn follow(&mut self) -> (TaskHandle, MockServer) {
        let (task, mut server, call) = self.call(Version::Modern).await;
        server.answer(&call, remote_task("working", json!({ "resultType": "task" }))).await;
        (task, server)
    }

    pub(crate) async fn until(&self, task: &TaskHandle, status: Status) -> Snapshot {
        let mut changes = self.tasks.changes();
        loop {
            let next = timeout(WAIT_TIMEOUT, futures_util::StreamExt::next(&mut changes)).await;
            let snapshot = next.expect("a change").unwrap().unwrap();
            if snapshot.id == *task.id() && snapshot.status == status {
                return snapshot;
            }
        }
    }

    pub(crate) async fn events(&self, task: &TaskHandle) -> Vec<String> {
        let mut query = Observe::default();
        query.events = 100;
        let events = self.tasks.observe(task.id(), query).await.unwrap().events;
        events.iter().map(|event| format!("{}: {}", event.event_type, event.text)).collect()
    }
}

/// The server's end of a connection. It answers the handshake, pings and the tool list by itself.
pub(crate) struct MockServer {
    stream: BufReader<DuplexStream>,
    line: Vec<u8>,
    version: Version,
    pub(crate) subscribes: bool,
}

impl MockServer {
    pub(crate) fn new(stream: DuplexStream, version: Version) -> Self {
        Self { stream: BufReader::new(stream), line: Vec::new(), version, subscribes: true }
    }

    /// The next message that the test has to answer, or `None` once the client has hung up.
    pub(crate) async fn next(&mut self) -> Option<Value> {
        loop {
            self.stream.read_until(b'\n', &mut self.line).await.ok().filter(|read| *read > 0)?;
            let message: Value = serde_json::from_slice(&std::mem::take(&mut self.line)).unwrap();
            let mut capabilities =
                json!({ "tools": {}, "resources": { "subscribe": self.subscribes } });
            let result = match message["method"].as_str().unwrap_or_default() {
                "server/discover" if self.version == Version::Legacy => {
                    self.refuse(&message, -32601, "what?").await;
                    continue;
                }
                "server/discover" => {
                    capabilities["extensions"] = json!({ "io.modelcontextprotocol/tasks": {} });
                    json!({ "resultType": "complete", "supportedVersions": ["2026-07-28"],
                        "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private" })
                }
                "initialize" => json!({ "protocolVersion": "2025-06-18",
                    "capabilities": capabilities, "serverInfo": { "name": "far", "version": "1" } }),
                "notifications/initialized" => continue,
                "ping" => json!({}),
                "tools/list" => json!({ "tools": [{ "name": "build", "description": "Builds it",
                    "inputSchema": { "type": "object", "properties": { "n": { "type": "integer" } } },
                }]}),
                _ => return Some(message),
            };
            self.answer(&message, result).await;
        }
    }

    pub(crate) async fn expect(&mut self, method: &str) -> Value {
        let message = timeout(WAIT_TIMEOUT, self.next()).await.expect(method).expect(method);
        assert_eq!(message["method"], method, "{message}");
        message
    }

    /// Expects a request, answers it, and gives its parameters.
    pub(crate) async fn serve(&mut self, method: &str, result: Value) -> Value {
        let request = self.expect(method).await;
        self.answer(&request, result).await;
        request["params"].clone()
    }

    pub(crate) async fn answer(&mut self, request: &Value, result: Value) {
        self.send(json!({ "id": request["id"], "result": result })).await;
    }

    pub(crate) async fn refuse(&mut self, request: &Value, code: i32, message: &str) {
        self.send(json!({ "id": request["id"], "error": { "code": code, "message": message } }))
            .await;
    }

    pub(crate) async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(&format!("{message}\n")).await;
    }

    pub(crate) async fn write(&mut self, text: &str) {
        let _ = self.stream.write_all(text.as_bytes()).await;
    }
}

pub(crate) fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

pub(crate) fn remote_task(status: &str, more: Value) -> Value {
    let time = "2026-01-01T00:00:00Z";
    let mut task = json!({ "resultType": "complete", "taskId": "h", "status": status,
        "createdAt": time, "lastUpdatedAt": time, "ttlMs": null, "pollIntervalMs": 7000 });
    task.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    task
}

pub(crate) fn elicitation() -> Value {
    json!({ "method": "elicitation/create", "params": { "mode": "form", "message": "How many?",
        "requestedSchema": { "type": "object", "required": ["count"],
            "properties": { "count": { "type": "integer" } } } } })
}

/// Waits for the task to fail, and gives the cause.
pub(crate) async fn failure(task: &TaskHandle) -> String {
    let ended = task.wait(WAIT_TIMEOUT).await.unwrap();
    assert_eq!(ended.status, Status::Failed, "{ended:?}");
    ended.detail.unwrap()
}

/// Waits for the task to complete, and gives its output.
pub(crate) async fn success(task: &TaskHandle) -> String {
    let ended = task.wait(WAIT_TIMEOUT).await.unwrap();
    assert_eq!(ended.status, Status::Completed, "{ended:?}");
    task.output().await.unwrap()
}
