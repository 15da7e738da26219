//! MCP on Streamable HTTP: accepts connections, and hands their requests to the endpoint.

mod access;
#[cfg(test)]
mod conformance;
mod endpoint;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::ServerHandler;
use tasks_core::{Error, Result};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

pub use access::Http;
pub(crate) use access::owner;

use crate::handler::Handler;
use endpoint::Endpoint;

/// More connections than this wait to be accepted.
const MAX_CONNECTIONS: usize = 4096;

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
    let mut connections = JoinSet::new();
    let mut stop = pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((socket, _)) => drop(connections.spawn(converse(socket, Arc::clone(&endpoint)))),
                // Out of descriptors, most likely, and trying again at once would spin.
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    connections.shutdown().await;
    handler.seats.settled().await;
    Ok(())
}

async fn converse<S: ServerHandler + Clone>(socket: TcpStream, endpoint: Arc<Endpoint<S>>) {
    let _ = socket.set_nodelay(true);
    let service = service_fn(|request| {
        let endpoint = Arc::clone(&endpoint);
        async move { Ok::<_, Infallible>(endpoint.answer(request).await) }
    });
    // With a timer, hyper closes a connection that sends no headers for 30 s.
    let mut builder = http1::Builder::new();
    let connection =
        builder.timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service);
    if let Err(error) = connection.await {
        tracing::debug!(%error, "a connection ended early");
    }
}
