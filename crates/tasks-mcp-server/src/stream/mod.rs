//! MCP on a byte stream, a message to a line.
//!
//! rmcp's own transport is silent about a line that it cannot read, queues without bound, and does
//! not say when a response has been written. This one stands in for it.

mod incoming;
mod lines;
mod outbox;
mod stdio;
mod transport;

use std::{pin::pin, time::Duration};

use rmcp::service::{ServerInitializeError, serve_server_with_ct};
use tasks_core::{Error, Result};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

pub(crate) use stdio::stdio;

use crate::handler::Handler;
use lines::Lines;
use outbox::Outbox;
use transport::LineTransport;

/// How long calls have to finish after the input ends. Hosts kill a server two seconds after that.
const LAST_CALLS: Duration = Duration::from_millis(400);

/// How long the last responses have to be written.
const LAST_WRITES: Duration = Duration::from_millis(100);

pub(crate) async fn serve(
    handler: Handler,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (abandon, input_ended) = (CancellationToken::new(), CancellationToken::new());
    let _abandon_on_drop = abandon.clone().drop_guard();
    let (outbox, writer) = Outbox::new(output);
    let lines = Lines::new(input, handler.server.max_message_bytes);
    let transport = LineTransport::new(lines, outbox, input_ended.clone());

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
                () = async { input_ended.cancelled().await; sleep(LAST_CALLS).await } => {}
            }
        };
        tokio::select! {
            served = &mut both => served,
            () = stopped => {
                abandon.cancel();
                timeout(LAST_WRITES, both).await.unwrap_or(Ok(()))
            }
        }
    };
    handler.seats.settled().await;
    served
}

fn broken(error: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("the MCP connection failed: {error}"))
}
