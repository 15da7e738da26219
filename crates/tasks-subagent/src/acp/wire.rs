//! JSON-RPC messages, one to a line, on an agent's standard streams.
//!
//! The protocol crate has a connection of its own. It is not used, because it reads ahead into an
//! unbounded queue and passes over lines that are not JSON-RPC.

use agent_client_protocol::RawJsonRpcMessage;
use tasks_core::BoxError;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tool_tasks::text::one_line;

const MAX_MESSAGE_BYTES: usize = 8 << 20;

pub(super) struct Wire {
    reader: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    writer: Box<dyn AsyncWrite + Send + Unpin>,
    line: Vec<u8>,
    unsent: Vec<u8>,
}

impl Wire {
    pub(super) fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self {
            reader: BufReader::new(Box::new(reader)),
            writer: Box::new(writer),
            line: Vec::new(),
            unsent: Vec::new(),
        }
    }

    /// Queues a message. [`receive`](Self::receive) writes it, so that an agent that writes
    /// before it reads cannot deadlock with us.
    pub(super) fn send(&mut self, message: &RawJsonRpcMessage) -> Result<(), BoxError> {
        if self.unsent.len() > MAX_MESSAGE_BYTES {
            return Err("the agent does not read its input".into());
        }
        serde_json::to_writer(&mut self.unsent, message)?;
        self.unsent.push(b'\n');
        Ok(())
    }

    /// The agent's next message, or `None` at the end of its output. Cancel-safe.
    pub(super) async fn receive(&mut self) -> Result<Option<RawJsonRpcMessage>, BoxError> {
        loop {
            let room = (MAX_MESSAGE_BYTES + 1).saturating_sub(self.line.len());
            let mut reader = (&mut self.reader).take(room as u64);
            tokio::select! {
                biased;
                written = self.writer.write(&self.unsent), if !self.unsent.is_empty() => {
                    // A broken pipe is not the cause. The agent's exit or silence will show that.
                    let done = written.ok().filter(|&count| count > 0).unwrap_or(self.unsent.len());
                    self.unsent.drain(..done);
                }
                read = reader.read_until(b'\n', &mut self.line) => {
                    read?;
                    match std::mem::take(&mut self.line) {
                        line if line.is_empty() => return Ok(None),
                        line if line.trim_ascii().is_empty() => {}
                        line => return parse(&line).map(Some),
                    }
                }
            }
        }
    }

    /// Ends the agent's input, which asks it to exit.
    pub(super) fn hang_up(&mut self) {
        self.writer = Box::new(tokio::io::sink());
    }
}

fn parse(line: &[u8]) -> Result<RawJsonRpcMessage, BoxError> {
    if line.len() > MAX_MESSAGE_BYTES {
        return Err("the agent wrote a line of over 8 MiB".into());
    }
    serde_json::from_slice(line).map_err(|_| {
        let start = one_line(&String::from_utf8_lossy(line), 80);
        format!("the agent wrote a line that is not JSON-RPC: {start}").into()
    })
}
