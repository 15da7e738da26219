//! The `mcp_resource` kind: a notice whenever another server's resource changes.

use std::{
    convert::Infallible,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use futures_util::FutureExt;
use rmcp::{
    model::{ServerResult, SubscriptionFilter},
    service::Subscription,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tasks_core::{
    BoxError, Error, Field, Kind, Label, Outcome, Producer, ProducerInfo, Result, TaskContext,
    TaskSpec, async_trait,
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{Servers, connection::Connection, content, error::ServerError};

/// How often a resource is read while no notification of a change can arrive.
const POLL_INTERVAL: Duration = Duration::from_secs(5);

/// How often a resource is read although it is subscribed to, if notifications can be lost.
const CHECK_INTERVAL: Duration = Duration::from_secs(30);

/// The least time between two reads. Changes within it count as one.
const MIN_READ_INTERVAL: Duration = Duration::from_millis(100);

/// A watch on another server's resource. Start it with [`Tasks::start`](tasks_core::Tasks::start).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct McpResource {
    server: String,
    resource: String,
}

impl McpResource {
    /// A watch on `uri`, on the one of the [`Servers`] that is named `server`.
    pub fn new(server: impl Into<String>, uri: impl Into<String>) -> Self {
        Self { server: server.into(), resource: uri.into() }
    }
}

impl From<McpResource> for TaskSpec {
    fn from(watch: McpResource) -> Self {
        Self::new(Kind::MCP_RESOURCE, json!(watch))
    }
}

/// Runs [`McpResource`] tasks, until they are cancelled.
///
/// Each new version of the resource is added to the output. Unread changes merge into one notice.
#[derive(Clone, Debug)]
pub struct McpResourceProducer {
    servers: Servers,
}

impl McpResourceProducer {
    /// A producer for these servers' resources.
    pub fn new(servers: Servers) -> Self {
        Self { servers }
    }
}

#[async_trait]
impl Producer for McpResourceProducer {
    type Args = McpResource;

    fn info(&self) -> ProducerInfo {
        ProducerInfo::new(Kind::MCP_RESOURCE, "watches an MCP resource")
            .field(self.servers.field())
            .field(Field::text("resource", "URI to watch").telltale())
    }

    fn check(&self, args: &McpResource) -> Result<Label> {
        self.servers.get(&args.server)?;
        if args.resource.is_empty() {
            return Err(Error::invalid("resource is missing; give the URI to watch"));
        }
        let label = format!("{} {}", args.server, args.resource);
        Ok(Label::new(&label).identity(label))
    }

    async fn run(&self, args: McpResource, cx: TaskContext) -> Result<Outcome, BoxError> {
        let uri = &args.resource;
        let mut opened: Option<Arc<Connection>> = None;
        let watching = async {
            let connection =
                opened.insert(self.servers.connect(&args.server, &cx.task().owner).await?);
            tokio::select! {
                ended = report_changes(connection, uri, &cx) => ended,
                error = connection.lost() => Err(error),
            }
        };
        let outcome = tokio::select! {
            _ = cx.stopped() => Outcome::stopped(),
            Err(error) = watching => Outcome::failure(format!("server {} {error}", args.server)),
        };
        if let Some(connection) = opened {
            unsubscribe(&connection, uri).await;
        }
        Ok(outcome)
    }
}

async fn report_changes(
    connection: &Connection,
    uri: &str,
    cx: &TaskContext,
) -> Result<Infallible, ServerError> {
    let mut source = Source::open(connection, uri).await?;
    // Only a hash of the last version is kept, since a resource may take megabytes.
    let (hasher, mut last) = (RandomState::new(), None);
    let mut write_if_new = async || {
        let contents = read(connection, uri).await?;
        let hash = Some(hasher.hash_one(&contents));
        let is_new = std::mem::replace(&mut last, hash) != hash;
        if is_new {
            cx.write(content::lines(&contents)).await;
        }
        Ok::<_, ServerError>(is_new)
    };
    write_if_new().await?;
    loop {
        let wake = source.next(connection).await;
        if wake == Wake::Interrupted {
            source = Source::open(connection, uri).await?;
        }
        let differs = write_if_new().await?;
        if differs || wake == Wake::Announced {
            cx.tick(format!("{uri} changed")).await;
        }
        if differs && wake == Wake::Check {
            // No notification came for this change, so the server has lost the subscription.
            source = Source::open(connection, uri).await?;
        }
        sleep(MIN_READ_INTERVAL).await;
    }
}

/// How a watch learns of a change.
enum Source {
    /// `subscriptions/listen`, from version 2026-07-28 on. Dropping it cancels it.
    Stream(Box<Subscription>),
    /// `resources/subscribe`, before that.
    Notifications {
        changes: watch::Receiver<()>,
        open_streams: Option<watch::Receiver<usize>>,
    },
    Polling,
}

/// Why the resource is to be read.
#[derive(PartialEq)]
enum Wake {
    /// The server announced a change.
    Announced,
    /// The subscription or its session may have ended. The read shows what was missed.
    Interrupted,
    /// [`CHECK_INTERVAL`] has passed.
    Check,
    /// [`POLL_INTERVAL`] has passed.
    Poll,
}

impl Source {
    async fn open(connection: &Connection, uri: &str) -> Result<Self, ServerError> {
        if !takes_subscriptions(connection) {
            return Ok(Self::Polling);
        }
        if !connection.is_modern() {
            let (changes, open_streams) = (connection.router.watch(uri), connection.open_streams());
            connection.ask_with_retries("resources/subscribe", json!({ "uri": uri })).await?;
            return Ok(Self::Notifications { changes, open_streams });
        }
        let filter = SubscriptionFilter::builder().resource_subscription(uri).build();
        let stream = connection.within_timeout(connection.peer.listen(filter)).await?;
        let accepted = stream.acknowledged().resource_subscriptions.iter().flatten().count() > 0;
        Ok(if accepted { Self::Stream(Box::new(stream)) } else { Self::Polling })
    }

    /// Waits until the resource should be read.
    async fn next(&mut self, connection: &Connection) -> Wake {
        let wake = async {
            match self {
                Self::Polling => sleep(POLL_INTERVAL).map(|()| Wake::Poll).await,
                Self::Notifications { changes, open_streams } => tokio::select! {
                    biased;
                    Ok(()) = changes.changed() => Wake::Announced,
                    Some(wake) = async { Some(follow_streams(open_streams.as_mut()?).await) } => wake,
                    else => Wake::Interrupted,
                },
                Self::Stream(stream) => match stream.next().await {
                    Ok(Some(_)) => {
                        while let Some(Ok(Some(_))) = stream.next().now_or_never() {}
                        Wake::Announced
                    }
                    // The stream ended or overflowed.
                    _ => sleep(Duration::from_secs(1)).map(|()| Wake::Interrupted).await,
                },
            }
        };
        let limit =
            if connection.can_lose_notifications() { CHECK_INTERVAL } else { Duration::MAX };
        timeout(limit, wake).await.unwrap_or(Wake::Check)
    }
}

/// Resolves when an event stream opens, since it may belong to a new session. While none is open,
/// it resolves when a poll is due.
async fn follow_streams(open: &mut watch::Receiver<usize>) -> Wake {
    let poll_at = Instant::now() + POLL_INTERVAL;
    loop {
        let is_closed = *open.borrow() == 0;
        tokio::select! {
            Ok(()) = open.changed() => if *open.borrow() > 0 {
                return Wake::Interrupted;
            },
            () = sleep_until(poll_at), if is_closed => return Wake::Poll,
            else => return Wake::Poll,
        }
    }
}

async fn read(connection: &Connection, uri: &str) -> Result<Value, ServerError> {
    match connection.ask_with_retries("resources/read", json!({ "uri": uri })).await? {
        ServerResult::ReadResourceResult(result) => Ok(json!(result.contents)),
        other => Err(ServerError::unexpected("resources/read", &other)),
    }
}

/// A connection has one subscription to a resource, which another task or the host may be using.
async fn unsubscribe(connection: &Connection, uri: &str) {
    let is_shared = connection.is_borrowed() || connection.router.is_watched(uri);
    if takes_subscriptions(connection) && !connection.is_modern() && !is_shared {
        let request = connection.ask("resources/unsubscribe", json!({ "uri": uri }));
        let _ = timeout(Duration::from_secs(1), request).await;
    }
}

fn takes_subscriptions(connection: &Connection) -> bool {
    connection.capabilities().resources.is_some_and(|resources| resources.subscribe == Some(true))
}
