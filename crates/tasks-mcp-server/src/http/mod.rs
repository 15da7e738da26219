//! MCP on Streamable HTTP: `connections` accepts clients, and `endpoint` answers their requests.

mod access;
mod cancels;
#[cfg(test)]
mod conformance;
mod connections;
mod endpoint;

use std::sync::Arc;

use rmcp::ServerHandler;
use tasks_core::{Error, Result};
use tokio::net::TcpListener;

pub use access::Http;
pub(crate) use access::owner;

use crate::handler::Handler;
use connections::Connections;
use endpoint::Endpoint;

/// Serves `service`, which is `handler` or something that wraps it.
pub(crate) async fn serve<S: ServerHandler + Clone>(
    handler: &Handler,
    service: S,
    listener: TcpListener,
    http: Http,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let address = listener.local_addr();
    let address = address.map_err(|error| Error::unavailable(format!("cannot listen: {error}")))?;
    let config = http.config(address.ip())?;
    let endpoint = Arc::new(Endpoint::new(service, http, config, handler.server.max_message_bytes));
    let mut connections = Connections::default();
    tokio::select! {
        () = stop => {}
        never = connections.accept_all(listener, endpoint) => match never {},
        never = handler.presence.sweep(&*handler.server.registry) => match never {},
    }
    connections.close_all().await;
    handler.owners.wait_for_commits().await;
    Ok(())
}
