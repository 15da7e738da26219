//! JSON-RPC messages, one to a line, on an agent's standard streams.
//!
//! The protocol crate has a connection of its own. It is not used, because it reads ahead into an
//! unbounded queue and passes over lines that are not JSON-RPC.

use agent_client_protocol::RawJsonRpcMessage;
use futures_util::{StreamExt, stream::BoxStream};
use tasks_core::{
    BoxError,
    bounded_json::{
        self, LongLine, MAX_BYTES, Message, Replacement, Unread, as_empty_object, as_text,
    },
};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tool_tasks::text::one_line;

/// The members that may hold any amount of a tool's data. Only the input is used here. It goes
/// first, since it may have members of the other names.
const BULKY_MEMBERS: &[Replacement] =
    &[("rawInput", as_text), ("rawOutput", as_empty_object), ("_meta", as_empty_object)];

/// A line from the agent.
pub(super) enum Incoming {
    Message(RawJsonRpcMessage),
    /// A notification with too many values. The turn can go on without it.
    Skipped(Unread),
}

pub(super) struct Transport {
    /// `None` stands for a blank line.
    messages: BoxStream<'static, Result<Option<Incoming>, BoxError>>,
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
    pub(super) async fn receive(&mut self) -> Result<Option<Incoming>, BoxError> {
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

async fn read(line: Message) -> Result<Option<Incoming>, BoxError> {
    let is_notification = line.is_notification();
    let parsed = async { line.shrink(BULKY_MEMBERS).await?.parse(parse).await };
    parsed.await.unwrap_or_else(|cause| match cause {
        Unread::TooManyValues if is_notification => Ok(Some(Incoming::Skipped(cause))),
        Unread::TooLong(bytes) => {
            Err(format!("the agent wrote a line of over {} MiB", bytes >> 20).into())
        }
        cause => Err(format!("the agent wrote a line {cause}").into()),
    })
}

fn parse(line: Vec<u8>) -> Result<Option<Incoming>, BoxError> {
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    serde_json::from_slice(&line).map(Incoming::Message).map(Some).map_err(|_| {
        let start = one_line(&String::from_utf8_lossy(&line[..line.len().min(1024)]), 80);
        format!("the agent wrote a line that is not JSON-RPC: {start}").into()
    })
}
