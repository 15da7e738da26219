//! MCP on a byte stream. Unlike rmcp's transport, this one records the cause when a server dies
//! or writes something that is not a message.

use std::{io, sync::Arc};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::BoxStream};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tasks_core::bounded_json::{self, LongLine, MAX_BYTES, Unread};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::Mutex,
};

use crate::{connection::Health, error::ServerError, incoming};

pub(crate) struct Pipes {
    /// Each line as a message, or as the start of a line that is not one.
    output: BoxStream<'static, Result<Result<ServerJsonRpcMessage, String>, Unread>>,
    input: Arc<Mutex<Box<dyn AsyncWrite + Send + Unpin>>>,
    /// Says how the server ended, once its output has. Dropping it ends the server.
    exit_reason: BoxFuture<'static, Option<String>>,
    pub(crate) health: Health,
}

impl Pipes {
    pub(crate) fn new(
        output: impl AsyncRead + Send + Unpin + 'static,
        input: impl AsyncWrite + Send + Unpin + 'static,
        exit_reason: impl Future<Output = Option<String>> + Send + 'static,
    ) -> Self {
        let lines = bounded_json::lines(output, MAX_BYTES, LongLine::GiveUp);
        Self {
            output: lines.then(|line| incoming::read(line, incoming::parse)).fuse().boxed(),
            input: Arc::new(Mutex::new(Box::new(input))),
            exit_reason: exit_reason.fuse().boxed(),
            health: Health::default(),
        }
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let input = Arc::clone(&self.input);
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            let mut input = input.lock().await;
            // A write fails when the server has died, and then the reader can say more about why.
            let _ = input.write_all(&line).await;
            let _ = input.flush().await;
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let cause = loop {
            match self.output.next().await {
                Some(Ok(Ok(message))) => return Some(message),
                Some(Ok(Err(line))) if line.is_empty() => {}
                Some(Ok(Err(line))) => drop(self.health.stray_line.send_replace(line)),
                Some(Err(unread)) => break format!("sent a message {unread}"),
                None => {
                    break (&mut self.exit_reason).await.unwrap_or("closed the connection".into());
                }
            }
        };
        self.health.end.send_replace(Some(ServerError::Other(cause)));
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
