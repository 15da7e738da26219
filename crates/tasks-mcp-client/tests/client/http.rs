//! A server with sessions on Streamable HTTP, on a real socket.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use tasks_core::{Observe, Pattern, TaskHandle, Watch};
use tasks_mcp_client::{McpResource, Remote};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
    time::timeout,
};

use crate::mock::{Host, WAIT_TIMEOUT, failure, success};

const URI: &str = "file:///report";

#[derive(Default)]
struct State {
    text: String,
    /// The only session that the server knows.
    session: u32,
    /// The status for any other session.
    unknown_session_status: u16,
    subscribed: bool,
    /// The current session's stream of notifications.
    stream: Option<TcpStream>,
    offers_no_stream: bool,
    refuses_new_sessions: bool,
    answers_in_events: bool,
    tool_result: Value,
}

#[derive(Clone)]
struct HttpServer {
    state: Arc<Mutex<State>>,
    /// Changes with every request.
    served: watch::Sender<()>,
}

impl HttpServer {
    async fn start(state: State) -> (Self, Host) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let server = Self { state: Arc::new(Mutex::new(state)), served: Default::default() };
        let accepting = server.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(accepting.clone().serve(socket));
            }
        });
        (server, Host::with(Remote::url(url, None).timeout(WAIT_TIMEOUT)))
    }

    /// Starts a watch, and waits for its first read.
    async fn watched(state: State) -> (Self, Host, TaskHandle) {
        let (server, host) = Self::start(State { text: "one".into(), ..state }).await;
        let task = host.tasks.start(McpResource::new("far", URI)).await.unwrap();
        shows(&host, &task, "one").await;
        (server, host, task)
    }

    async fn serve(self, socket: TcpStream) -> std::io::Result<()> {
        let (mut socket, mut headers) = (BufReader::new(socket), HashMap::new());
        let mut line = String::new();
        while socket.read_line(&mut line).await? > 2 {
            let (name, value) = line.split_once(' ').unwrap();
            headers.insert(name.to_lowercase(), value.trim().to_owned());
            line.clear();
        }
        let mut body = vec![0; headers.get("content-length:").map_or(0, |it| it.parse().unwrap())];
        socket.read_exact(&mut body).await?;
        let request = serde_json::from_slice(&body).unwrap_or_default();
        let session = headers.get("mcp-session-id:").map(|it| it.parse().unwrap());
        let is_get = headers.contains_key("get");

        let (status, result) = self.state.lock().unwrap().answer(is_get, session, &request);
        let (session, in_events) = self.with(|it| (it.session, it.answers_in_events));
        let message = json!({ "jsonrpc": "2.0", "id": request["id"], "result": result });
        let (kind, body) = match status {
            200 if is_get => ("text/event-stream", String::new()),
            200 if in_events => ("text/event-stream", format!("data: {message}\n\n")),
            200 => ("application/json", message.to_string()),
            _ => ("text/plain", String::new()),
        };
        let head =
            format!("Content-Type: {kind}\r\nMcp-Session-Id: {session}\r\nConnection: close");
        socket.write_all(format!("HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}").as_bytes()).await?;
        if is_get && status == 200 {
            self.with(|it| it.stream = Some(socket.into_inner()));
        }
        self.served.send_replace(());
        Ok(())
    }

    fn with<T>(&self, access: impl FnOnce(&mut State) -> T) -> T {
        access(&mut self.state.lock().unwrap())
    }

    async fn until_subscribed(&self) {
        let mut served = self.served.subscribe();
        let subscribed = served.wait_for(|()| self.with(|it| it.subscribed && it.stream.is_some()));
        timeout(WAIT_TIMEOUT, subscribed).await.unwrap().unwrap();
    }

    /// Forgets the session, changes the resource, and gives the session's stream.
    fn expire_and_change(&self, text: &str) -> Option<TcpStream> {
        self.with(|it| {
            (it.session, it.subscribed, it.text) = (it.session + 1, false, text.into());
            it.stream.take()
        })
    }

    async fn announce(&self, text: &str) {
        self.until_subscribed().await;
        let method = "notifications/resources/updated";
        let updated = json!({ "jsonrpc": "2.0", "method": method, "params": { "uri": URI } });
        self.with(|it| {
            it.text = text.into();
            it.stream
                .as_ref()
                .unwrap()
                .try_write(format!("data: {updated}\n\n").as_bytes())
                .unwrap()
        });
    }
}

impl State {
    fn answer(&mut self, is_get: bool, session: Option<u32>, request: &Value) -> (u16, Value) {
        let result = match request["method"].as_str().unwrap_or_default() {
            "initialize" if self.refuses_new_sessions => return (503, Value::Null),
            "initialize" => json!({ "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {}, "resources": { "subscribe": true } },
                "serverInfo": { "name": "far", "version": "1" } }),
            _ if session.is_none() => return (400, Value::Null),
            _ if session != Some(self.session) => {
                return (self.unknown_session_status, Value::Null);
            }
            _ if is_get => return (if self.offers_no_stream { 405 } else { 200 }, Value::Null),
            _ if request["id"].is_null() => return (202, Value::Null),
            "resources/read" => json!({ "contents": [{ "uri": URI, "text": self.text }] }),
            "tools/list" => json!({ "tools": [] }),
            "tools/call" => self.tool_result.clone(),
            method => {
                self.subscribed |= method == "resources/subscribe";
                json!({})
            }
        };
        (200, result)
    }
}

fn expiring_with(unknown_session_status: u16) -> State {
    State { unknown_session_status, ..State::default() }
}

async fn shows(host: &Host, task: &TaskHandle, text: &str) {
    let query = Observe::within(WAIT_TIMEOUT).watch(Watch::Pattern(Pattern::new(text)));
    let seen = host.tasks.observe(task.id(), query).await.unwrap();
    assert!(task.output().await.unwrap().contains(text), "{:?}", seen.snapshot);
}

#[tokio::test]
async fn a_watch_subscribes_again_after_each_expiry_and_misses_no_change() {
    for status in [404, 400] {
        let (server, host, task) = HttpServer::watched(expiring_with(status)).await;
        for (unannounced, announced) in [("two", "three"), ("four", "five")] {
            server.until_subscribed().await;
            drop(server.expire_and_change(unannounced));
            shows(&host, &task, unannounced).await;
            server.announce(announced).await;
            shows(&host, &task, announced).await;
        }
        assert_eq!(task.output().await.unwrap(), "one\ntwo\nthree\nfour\nfive\n");
    }
}

#[tokio::test]
async fn a_watch_notices_an_expiry_that_leaves_its_stream_open() {
    let (server, host, task) = HttpServer::watched(expiring_with(404)).await;
    server.until_subscribed().await;
    let _silent = server.expire_and_change("two");
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(31)).await;
    tokio::time::resume();
    shows(&host, &task, "two").await;
    server.until_subscribed().await;
}

#[tokio::test]
async fn a_watch_polls_a_server_that_offers_no_stream() {
    let (server, host, task) =
        HttpServer::watched(State { offers_no_stream: true, ..expiring_with(404) }).await;
    server.with(|it| it.text = "two".into());
    shows(&host, &task, "two").await;
}

#[tokio::test]
async fn a_watch_fails_if_it_gets_no_new_session() {
    let (server, _host, task) = HttpServer::watched(expiring_with(404)).await;
    server.until_subscribed().await;
    server.with(|it| it.refuses_new_sessions = true);
    drop(server.expire_and_change("two"));
    let cause = failure(&task).await;
    assert!(cause.starts_with("server far is unreachable") && cause.contains("503"), "{cause}");
}

#[tokio::test]
async fn the_limit_on_values_holds_for_bodies_and_for_events() {
    let many = json!({ "rows": vec![0; 30_000] });
    for answers_in_events in [false, true] {
        let tool_result = json!({ "content": [], "unknown": many });
        let state = State { answers_in_events, tool_result, ..expiring_with(404) };
        let (server, host) = HttpServer::start(state).await;
        assert!(failure(&host.start().await).await.contains("over 20000 JSON values"));
        server.with(|it| it.tool_result = json!({ "content": [], "structuredContent": many }));
        assert_eq!(success(&host.start().await).await, format!("{many}\n"));
    }
}
