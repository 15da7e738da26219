//! A server that can run no program, and a host that speaks to it.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tasks_core::{
    BoxError, Field, Kind, Label, Limits, Outcome, Producer, ProducerInfo, Producers, TaskContext,
    TaskId, async_trait,
};
use tasks_local::LocalRegistry;
use tasks_mcp_server::Server;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex, split},
    time::timeout,
};

/// Short enough that no adopted task is given up for silent during one input.
const MAX_WAIT: Duration = Duration::from_millis(200);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// The only kind of task. It prints its text.
struct Say;

#[async_trait]
impl Producer for Say {
    type Args = Value;

    fn info(&self) -> ProducerInfo {
        ProducerInfo::new(Kind::from_static("say"), "").field(Field::text("x_say", "").telltale())
    }

    fn check(&self, _: &Value) -> tasks_core::Result<Label> {
        Ok(Label::new("say"))
    }

    async fn run(&self, args: Value, cx: TaskContext) -> Result<Outcome, BoxError> {
        cx.write(args["x_say"].as_str().unwrap_or_default().to_owned()).await;
        Ok(Outcome::success())
    }
}

pub(crate) struct Client {
    stream: BufReader<DuplexStream>,
    last_id: u64,
}

impl Client {
    /// Starts a server. Its tasks' ids count up from `KIND-000000`, so that an input can name them.
    pub(crate) fn start() -> Self {
        let (mut limits, count) = (Limits::default(), AtomicU32::new(0));
        (limits.grace, limits.leaving_grace) = (MAX_WAIT, MAX_WAIT);
        let registry = LocalRegistry::builder(Producers::new().with(Say).unwrap())
            .limits(limits)
            .ids(move |kind| TaskId::new(kind, count.fetch_add(1, Ordering::Relaxed)));
        let server = Server::new(Arc::new(registry.build().unwrap())).max_wait(MAX_WAIT);
        let (near, far) = duplex(64 << 10);
        let (input, output) = split(far);
        tokio::spawn(async move { server.serve(input, output, pending()).await });
        Self { stream: BufReader::new(near), last_id: 0 }
    }

    /// The response to a request, which must be the server's next message.
    pub(crate) async fn request(&mut self, method: &str, mut params: Value) -> Value {
        self.last_id += 1;
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {
                "extensions": { "tasks-mcp/host": { "version": 1, "wakes": true } },
            },
        });
        let (id, method) = (self.last_id, format!("host/{method}"));
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        let mut line = String::new();
        let exchange = async {
            self.stream.write_all(format!("{request}\n").as_bytes()).await?;
            self.stream.read_line(&mut line).await
        };
        let answered = timeout(ANSWER_TIMEOUT, exchange).await;
        assert!(matches!(answered, Ok(Ok(1..))), "no answer to {request}");
        let response: Value = line.parse().unwrap();
        assert_eq!(response["id"], id, "{response}");
        response
    }

    /// The result of a request that must succeed.
    pub(crate) async fn result(&mut self, method: &str, params: Value) -> Value {
        let response = self.request(method, params).await;
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }
}
