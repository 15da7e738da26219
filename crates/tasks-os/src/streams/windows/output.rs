//! Reading a process's output. A thread only waits for it, and takes none. So all that has been
//! written can be read at once, whatever that thread and the runtime have heard of.

use std::{
    io,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use tokio::sync::Notify;

use crate::win32::pipe::{CAPACITY, Pipe};

const MAX_READ: usize = 256 << 10;
/// A writer waits with all of one write in the pipe, however large. Few are larger than this.
const LARGE_WRITE: usize = 1 << 20;
/// The thread looks this often whether it is still wanted, in case it missed being cancelled.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// The reading end of a process's output.
#[derive(Debug)]
pub struct OutputReader {
    pipe: Arc<Pipe>,
    /// Asks the thread to wait for output, and then to notify `readable`.
    requests: mpsc::Sender<()>,
    readable: Arc<Notify>,
    is_waiting: bool,
    ended: bool,
}

impl OutputReader {
    pub(super) fn new(pipe: Arc<Pipe>) -> io::Result<Self> {
        let ((requests, requested), readable) = (mpsc::channel(), Arc::new(Notify::new()));
        let (watched, notify) = (Arc::clone(&pipe), Arc::clone(&readable));
        thread::Builder::new().name("tasks-output".into()).spawn(move || {
            for () in requested {
                let _ = watched.read(&mut [], Some(MAX_WAIT));
                notify.notify_one();
            }
        })?;
        Ok(Self { pipe, requests, readable, is_waiting: false, ended: false })
    }

    /// The next output, or `None` at its end. Cancel-safe.
    pub async fn read(&mut self) -> Option<Vec<u8>> {
        // A flood would otherwise keep the runtime's other work from running.
        tokio::task::consume_budget().await;
        loop {
            if let Some(bytes) = self.read_now() {
                return Some(bytes);
            } else if self.ended {
                return None;
            } else if !std::mem::replace(&mut self.is_waiting, true) {
                let _ = self.requests.send(());
            }
            self.readable.notified().await;
            self.is_waiting = false;
        }
    }

    /// Output that is there now, even if the runtime has not yet heard of it.
    pub fn read_now(&mut self) -> Option<Vec<u8>> {
        let available = self.pipe.available();
        self.ended = available.is_err();
        let mut bytes = vec![0; available.ok().filter(|&size| size > 0)?.min(MAX_READ)];
        let count = self.pipe.read(&mut bytes, None).ok()?;
        bytes.truncate(count);
        Some(bytes)
    }

    /// At least as many bytes as can wait to be read. Whoever has read this many has seen all that
    /// was written before they began.
    pub fn capacity(&self) -> usize {
        CAPACITY + LARGE_WRITE
    }
}

impl Drop for OutputReader {
    fn drop(&mut self) {
        self.pipe.cancel();
    }
}
