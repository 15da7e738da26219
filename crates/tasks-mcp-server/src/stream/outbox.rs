//! Writes messages in order, and commits each result once its response is out.

use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::{mpsc, oneshot, watch},
};

use crate::owners::Uncommitted;

struct Outgoing {
    line: Vec<u8>,
    result: Option<Uncommitted>,
    written: oneshot::Sender<()>,
}

pub(super) struct Outbox {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    unwritten: watch::Sender<usize>,
}

impl Outbox {
    /// An outbox and its writer, which ends when the outbox is dropped or the output fails.
    pub(super) fn new(mut output: impl AsyncWrite + Unpin) -> (Self, impl Future<Output = ()>) {
        let (outgoing, mut queue) = mpsc::unbounded_channel::<Outgoing>();
        let unwritten = watch::Sender::new(0);
        let outbox = Self { outgoing, unwritten: unwritten.clone() };
        let writer = async move {
            while let Some(Outgoing { line, result, written }) = queue.recv().await
                && output.write_all(&line).await.is_ok()
                && output.flush().await.is_ok()
            {
                if let Some(result) = result {
                    tokio::spawn(result.commit());
                }
                unwritten.send_modify(|bytes| *bytes -= line.len());
                let _ = written.send(());
            }
        };
        (outbox, writer)
    }

    /// Queues a message. The receiver resolves when it has been written.
    pub(super) fn send(
        &self,
        message: &impl serde::Serialize,
        result: Option<Uncommitted>,
    ) -> oneshot::Receiver<()> {
        let mut line = serde_json::to_vec(message).expect("a message is JSON");
        line.push(b'\n');
        self.unwritten.send_modify(|bytes| *bytes += line.len());
        let (written, done) = oneshot::channel();
        let _ = self.outgoing.send(Outgoing { line, result, written });
        done
    }

    /// Waits until at most `backlog` bytes are unwritten. Nothing else bounds the queue.
    pub(super) async fn wait_until_unwritten_at_most(&self, backlog: usize) {
        let _ = self.unwritten.subscribe().wait_for(|bytes| *bytes <= backlog).await;
    }
}
