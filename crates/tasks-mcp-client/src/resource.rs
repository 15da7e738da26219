//! The `mcp_resource` kind: a notice whenever another server's resource changes.

use std::{convert::Infallible, sync::Arc, time::Duration};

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
    time::{sleep, timeout},
};

use crate::{Servers, connection::Connection, content, fault::Fault};

/// How often a resource is read if its server takes no subscriptions.
const POLL: Duration = Duration::from_secs(5);

/// The least time between two reads. Changes within it count as one.
const REST: Duration = Duration::from_millis(100);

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
                fault = connection.lost() => Err(fault),
            }
        };
        let outcome = tokio::select! {
            _ = cx.stopped() => Outcome::stopped(),
            Err(fault) = watching => Outcome::failure(format!("server {} {fault}", args.server)),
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
) -> Result<Infallible, Fault> {
    let mut source = Source::open(connection, uri).await?;
    let mut last = read(connection, uri).await?;
    cx.write(content::lines(&last)).await;
    loop {
        let announced = source.next(connection, uri).await?;
        let now = read(connection, uri).await?;
        let differs = now != last;
        if differs {
            cx.write(content::lines(&now)).await;
            last = now;
        }
        if differs || announced {
            cx.tick(format!("{uri} changed")).await;
        }
        sleep(REST).await;
    }
}

/// Where word of a change comes from.
enum Source {
    /// `subscriptions/listen`, from version 2026-07-28 on. Dropping it cancels it.
    Stream(Box<Subscription>),
    /// `resources/subscribe`, before that.
    Relay(watch::Receiver<()>),
    Polling,
}

impl Source {
    async fn open(connection: &Connection, uri: &str) -> Result<Self, Fault> {
        if !takes_subscriptions(connection) {
            return Ok(Self::Polling);
        }
        if !connection.is_modern() {
            let changes = connection.relay.watch(uri);
            connection.ask("resources/subscribe", json!({ "uri": uri })).await?;
            return Ok(Self::Relay(changes));
        }
        let filter = SubscriptionFilter::builder().resource_subscription(uri).build();
        let stream = connection.promptly(connection.peer.listen(filter)).await?;
        let accepted = stream.acknowledged().resource_subscriptions.iter().flatten().count() > 0;
        Ok(if accepted { Self::Stream(Box::new(stream)) } else { Self::Polling })
    }

    /// Waits until the resource should be read, and says whether the server announced a change.
    async fn next(&mut self, connection: &Connection, uri: &str) -> Result<bool, Fault> {
        match self {
            Self::Relay(changes) => Ok(changes.changed().await.is_ok()),
            Self::Polling => {
                sleep(POLL).await;
                Ok(false)
            }
            Self::Stream(stream) => {
                if let Ok(Some(_)) = stream.next().await {
                    while let Some(Ok(Some(_))) = stream.next().now_or_never() {}
                    return Ok(true);
                }
                // The stream ended or overflowed. The read that follows shows what was missed.
                sleep(Duration::from_secs(1)).await;
                *self = Self::open(connection, uri).await?;
                Ok(false)
            }
        }
    }
}

async fn read(connection: &Connection, uri: &str) -> Result<Value, Fault> {
    match connection.ask("resources/read", json!({ "uri": uri })).await? {
        ServerResult::ReadResourceResult(result) => Ok(json!(result.contents)),
        other => Err(Fault::unexpected("resources/read", &other)),
    }
}

/// A connection has one subscription to a resource, which another task or the host may be using.
async fn unsubscribe(connection: &Connection, uri: &str) {
    let is_shared = connection.is_borrowed() || connection.relay.is_watched(uri);
    if takes_subscriptions(connection) && !connection.is_modern() && !is_shared {
        let request = connection.ask("resources/unsubscribe", json!({ "uri": uri }));
        let _ = timeout(Duration::from_secs(1), request).await;
    }
}

fn takes_subscriptions(connection: &Connection) -> bool {
    connection.capabilities().resources.is_some_and(|resources| resources.subscribe == Some(true))
}
