//! MCP on a byte stream. Unlike rmcp's transport, this one keeps the evidence when a server dies
//! or writes something that is not a message.

use std::{io, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    sync::{Mutex, watch},
};

use crate::fault::{Fault, excerpt};

/// The largest message that a server may send.
pub(crate) const MAX_MESSAGE_BYTES: usize = 8 << 20;

/// What is known to be wrong with a connection.
#[derive(Clone, Default)]
pub(crate) struct Symptoms {
    /// The start of the last line that was not a message.
    pub(crate) noise: watch::Sender<String>,
    /// Why the connection is of no more use.
    pub(crate) end: watch::Sender<Option<Fault>>,
}

pub(crate) struct Pipes {
    output: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    input: Arc<Mutex<Box<dyn AsyncWrite + Send + Unpin>>>,
    line: Vec<u8>,
    /// Says how the server ended, once its output has. Dropping it ends the server.
    epitaph: BoxFuture<'static, Option<String>>,
    pub(crate) symptoms: Symptoms,
}

impl Pipes {
    pub(crate) fn new(
        output: impl AsyncRead + Send + Unpin + 'static,
        input: impl AsyncWrite + Send + Unpin + 'static,
        epitaph: impl Future<Output = Option<String>> + Send + 'static,
    ) -> Self {
        Self {
            output: BufReader::new(Box::new(output)),
            input: Arc::new(Mutex::new(Box::new(input))),
            line: Vec::new(),
            epitaph: epitaph.fuse().boxed(),
            symptoms: Symptoms::default(),
        }
    }

    /// The next line. Cancel-safe.
    async fn line(&mut self) -> Result<Vec<u8>, Fault> {
        let room = (MAX_MESSAGE_BYTES + 1).saturating_sub(self.line.len());
        let _ = (&mut self.output).take(room as u64).read_until(b'\n', &mut self.line).await;
        if self.line.ends_with(b"\n") {
            return Ok(std::mem::take(&mut self.line));
        }
        if self.line.len() > MAX_MESSAGE_BYTES {
            return Err(Fault::Other(format!("sent a message of over {MAX_MESSAGE_BYTES} bytes")));
        }
        let epitaph = (&mut self.epitaph).await;
        Err(Fault::Other(epitaph.unwrap_or_else(|| "closed the connection".into())))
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
        loop {
            let line = match self.line().await {
                Ok(line) => line,
                Err(fault) => {
                    self.symptoms.end.send_replace(Some(fault));
                    return None;
                }
            };
            match serde_json::from_slice(&line) {
                Ok(message) => return Some(message),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(_) => {
                    let text = String::from_utf8_lossy(line.trim_ascii());
                    self.symptoms.noise.send_replace(excerpt(&text, 200).into());
                    tokio::task::coop::consume_budget().await;
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
