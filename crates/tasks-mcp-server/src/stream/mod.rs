//! MCP on a byte stream, a message to a line.
//!
//! rmcp's own transport is silent about a line that it cannot read, queues without bound, and does
//! not say when a response has been written. This module replaces it.

mod incoming;
mod outbox;
mod transport;

use std::{pin::pin, time::Duration};

use futures_util::StreamExt;
use rmcp::service::{ServerInitializeError, serve_server_with_ct};
use tasks_core::{
    Error, Result,
    bounded_json::{self, LongLine},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::handler::Handler;
use outbox::Outbox;
use transport::LineTransport;

/// How long calls have to finish after the input ends. Hosts kill a server two seconds after that.
const FINAL_CALLS_TIMEOUT: Duration = Duration::from_millis(400);

/// How long the last responses have to be written.
const FINAL_WRITES_TIMEOUT: Duration = Duration::from_millis(100);

pub(crate) async fn serve(
    handler: Handler,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (abandon, input_ended) = (CancellationToken::new(), CancellationToken::new());
    let _abandon_on_drop = abandon.clone().drop_guard();
    let (outbox, writer) = Outbox::new(output);
    let lines = bounded_json::lines(input, handler.server.max_message_bytes, LongLine::Skip);
    let transport =
        LineTransport::new(lines.then(incoming::read).fuse().boxed(), outbox, input_ended.clone());

    let service = async {
        match serve_server_with_ct(handler.clone(), transport, abandon.clone()).await {
            Ok(service) => service.waiting().await.map(drop).map_err(broken),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {
                Ok(())
            }
            Err(error) => Err(broken(error)),
        }
    };
    let writer = async {
        writer.await;
        abandon.cancel();
    };
    let served = {
        let mut both = pin!(async { tokio::join!(service, writer).0 });
        let stopped = async {
            tokio::select! {
                () = stop => {}
                () = async { input_ended.cancelled().await; sleep(FINAL_CALLS_TIMEOUT).await } => {}
            }
        };
        tokio::select! {
            served = &mut both => served,
            () = stopped => {
                abandon.cancel();
                timeout(FINAL_WRITES_TIMEOUT, both).await.unwrap_or(Ok(()))
            }
        }
    };
    handler.owners.wait_for_commits().await;
    served
}

fn broken(error: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("the MCP connection failed: {error}"))
}
