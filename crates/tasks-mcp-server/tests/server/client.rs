//! A server with one kind of task, and a client that writes its own JSON.

use std::{future::pending, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tasks_core::{
    Action, BoxError, Field, Kind, Label, Outcome, Producer, ProducerInfo, Producers, Registry,
    TaskContext, async_trait,
};
use tasks_local::LocalRegistry;
use tasks_mcp_server::Server;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex, split},
    task::JoinHandle,
    time::{sleep, timeout},
};

/// Runs steps split by `;`: `say TEXT`, `sleep SECONDS`, `ask` (and repeat the answer), `fail`
/// and `panic`.
struct Steps;

#[async_trait]
impl Producer for Steps {
    type Args = Value;

    fn info(&self) -> ProducerInfo {
        let steps = Field::text("steps", "").telltale();
        ProducerInfo::new(Kind::from_static("steps"), "").field(steps).interactive()
    }

    fn check(&self, _: &Value) -> tasks_core::Result<Label> {
        Ok(Label::new("steps"))
    }

    async fn run(&self, args: Value, cx: TaskContext) -> Result<Outcome, BoxError> {
        let work = async {
            for step in args["steps"].as_str().unwrap().split("; ") {
                match step.split_once(' ').unwrap_or((step, "")) {
                    ("say", text) => cx.write(format!("{text}\n")).await,
                    ("sleep", time) => sleep(Duration::from_secs(time.parse().unwrap())).await,
                    ("ask", _) => {
                        cx.ask("Name?").await;
                        let request = cx.request().await;
                        let Action::Input(input) = request.action().clone() else { continue };
                        request.accept().await;
                        cx.write(format!("got {}\n", input.text)).await;
                    }
                    ("fail", _) => return Outcome::exited(3),
                    _ => panic!("on purpose"),
                }
            }
            Outcome::success()
        };
        tokio::select! {
            outcome = work => Ok(outcome),
            _ = cx.stopped() => Ok(Outcome::stopped()),
        }
    }
}

pub(crate) fn registry() -> Arc<dyn Registry> {
    Arc::new(LocalRegistry::new(Producers::new().with(Steps).unwrap()).unwrap())
}

pub(crate) async fn sleep_secs(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}

pub(crate) struct Client {
    pub(crate) stream: BufReader<DuplexStream>,
    pub(crate) served: JoinHandle<tasks_core::Result<()>>,
    /// The `_meta` of each request.
    pub(crate) meta: Value,
    last_id: u64,
}

impl Client {
    /// Speaks version 2026-07-28, without the extension.
    pub(crate) fn new() -> Self {
        Self::of(Server::new(registry()))
    }

    pub(crate) fn of(server: Server) -> Self {
        let (near, far) = duplex(4096);
        let (input, output) = split(far);
        let served = tokio::spawn(async move { server.serve(input, output, pending()).await });
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        });
        Self { stream: BufReader::new(near), served, meta, last_id: 0 }
    }

    pub(crate) fn with_extension(mut self) -> Self {
        self.meta["io.modelcontextprotocol/clientCapabilities"] =
            json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
        self
    }

    pub(crate) async fn write(&mut self, line: impl AsRef<[u8]>) {
        self.stream.write_all(&[line.as_ref(), b"\n"].concat()).await.unwrap();
    }

    pub(crate) async fn read(&mut self) -> Value {
        let mut line = String::new();
        timeout(Duration::from_secs(600), self.stream.read_line(&mut line)).await.unwrap().unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub(crate) async fn send(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        params["_meta"] = self.meta.clone();
        let request =
            json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params });
        self.write(request.to_string()).await;
        self.last_id
    }

    pub(crate) async fn cancel(&mut self, id: u64) {
        let (method, params) = ("notifications/cancelled", json!({ "requestId": id }));
        self.write(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string())
            .await;
    }

    /// The whole response, which must be the next message.
    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        let response = self.read().await;
        assert_eq!(response["id"], id, "{response}");
        response
    }

    pub(crate) async fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({ "name": tool, "arguments": arguments })).await
    }

    pub(crate) async fn result(&mut self, tool: &str, arguments: Value) -> Value {
        let params = json!({ "name": tool, "arguments": arguments });
        let response = self.request("tools/call", params).await;
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    pub(crate) async fn call(&mut self, tool: &str, arguments: Value) -> String {
        text(&self.result(tool, arguments).await).into()
    }

    /// Gives the task's id or, with the extension, its handle.
    pub(crate) async fn start(&mut self, steps: &str) -> String {
        let result = self.result("start_task", json!({ "steps": steps })).await;
        let first_word = || text(&result).split(' ').next().unwrap();
        result["taskId"].as_str().unwrap_or_else(first_word).into()
    }

    /// The notices that are pending, each as its first line.
    pub(crate) async fn notices(&mut self) -> Vec<String> {
        let text = self.call("list_tasks", json!({})).await;
        let notices = text.split_once("<task-notices>").unwrap_or_default().1;
        notices.lines().filter(|line| line.starts_with("steps-")).map(String::from).collect()
    }
}

pub(crate) fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text: {result}"))
}
