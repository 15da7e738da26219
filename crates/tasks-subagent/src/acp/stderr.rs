//! The last of what an agent wrote to stderr, which is usually why it failed.

use std::time::Duration;

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::watch,
};
use tool_tasks::text::clean;

const KEPT_BYTES: usize = 2048;

/// How long to wait for the last bytes, in case a survivor holds the pipe open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(300);

pub(super) struct Stderr(watch::Receiver<Vec<u8>>);

impl Stderr {
    /// Reads `pipe` until it ends or this is dropped, so that the agent never blocks on it.
    pub(super) fn follow(mut pipe: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let (tail, kept) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let mut buffer = vec![0; 8192];
            loop {
                let count = tokio::select! {
                    read = pipe.read(&mut buffer) => read.unwrap_or(0),
                    () = tail.closed() => 0,
                };
                if count == 0 {
                    return;
                }
                tail.send_modify(|tail| {
                    tail.extend(&buffer[..count]);
                    tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
                });
            }
        });
        Self(kept)
    }

    /// The tail, without escapes. Call it once the agent has been stopped.
    pub(super) async fn tail(&mut self) -> String {
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, self.0.wait_for(|_| false)).await;
        clean(&self.0.borrow()).trim().to_owned()
    }
}

/// The end of `text` on one line, in about `max_bytes`.
pub(super) fn end_on_one_line(text: &str, max_bytes: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.ceil_char_boundary(line.len().saturating_sub(max_bytes)) {
        0 => line,
        start => format!("…{}", &line[start..]),
    }
}
