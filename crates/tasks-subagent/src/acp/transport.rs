//! JSON-RPC messages, one to a line, on an agent's standard streams.
//!
//! The protocol crate has a connection of its own. It is not used, because it reads ahead into an
//! unbounded queue and passes over lines that are not JSON-RPC.

use agent_client_protocol::RawJsonRpcMessage;
use futures_util::{StreamExt, stream::BoxStream};
use tasks_core::{
    BoxError,
    bounded_json::{self, LongLine, MAX_BYTES, Message, Unread},
};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tool_tasks::text::one_line;

pub(super) struct Transport {
    /// `None` stands for a blank line.
    messages: BoxStream<'static, Result<Option<RawJsonRpcMessage>, BoxError>>,
    writer: Box<dyn AsyncWrite + Send + Unpin>,
    unsent: Vec<u8>,
}

impl Transport {
    pub(super) fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self {
            messages: bounded_json::lines(reader, MAX_BYTES, LongLine::GiveUp)
                .then(read)
                .fuse()
                .boxed(),
            writer: Box::new(writer),
            unsent: Vec::new(),
        }
    }

    /// Queues a message. [`receive`](Self::receive) writes it, so that an agent that writes
    /// before it reads cannot deadlock with us.
    pub(super) fn send(&mut self, message: &RawJsonRpcMessage) -> Result<(), BoxError> {
        if self.unsent.len() > MAX_BYTES {
            return Err("the agent does not read its input".into());
        }
        serde_json::to_writer(&mut self.unsent, message)?;
        self.unsent.push(b'\n');
        Ok(())
    }

    /// The agent's next message, or `None` at the end of its output. Cancel-safe.
    pub(super) async fn receive(&mut self) -> Result<Option<RawJsonRpcMessage>, BoxError> {
        loop {
            tokio::select! {
                biased;
                written = self.writer.write(&self.unsent), if !self.unsent.is_empty() => {
                    // A failed write is ignored. The agent's exit or silence gives a better error.
                    let done = written.ok().filter(|&count| count > 0).unwrap_or(self.unsent.len());
                    self.unsent.drain(..done);
                }
                message = self.messages.next() => match message {
                    Some(Ok(None)) => {}
                    message => return message.unwrap_or(Ok(None)),
                },
            }
        }
    }

    /// Ends the agent's input, which asks it to exit.
    pub(super) fn close_input(&mut self) {
        self.writer = Box::new(tokio::io::sink());
    }
}

async fn read(line: Message) -> Result<Option<RawJsonRpcMessage>, BoxError> {
    // A tool's raw output may be any amount of data, and is not used here.
    let parsed = async { line.quote_if_too_many("rawOutput").await?.parse(parse).await };
    parsed.await.map_err(|cause| match cause {
        Unread::TooLong(bytes) => format!("the agent wrote a line of over {} MiB", bytes >> 20),
        cause => format!("the agent wrote a line {cause}"),
    })?
}

fn parse(line: Vec<u8>) -> Result<Option<RawJsonRpcMessage>, BoxError> {
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    serde_json::from_slice(&line).map(Some).map_err(|_| {
        let start = one_line(&String::from_utf8_lossy(&line[..line.len().min(1024)]), 80);
        format!("the agent wrote a line that is not JSON-RPC: {start}").into()
    })
}
