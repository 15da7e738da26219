//! Reading a task's output: with no buffer while it is quiet, and in large reads while it floods.
//!
//! Each write to a pipe wakes whoever watches it, and in a flood those wake-ups cost more than the
//! bytes do. So a flooding pipe is taken out of the runtime's sight, and is left to fill for a
//! moment between reads.

use std::{
    future::pending,
    io,
    os::fd::{AsFd, BorrowedFd},
    sync::Arc,
    time::Duration,
};

use rustix::{buffer::spare_capacity, io::retry_on_intr};
use tokio::{net::unix::pipe::Receiver, task::spawn_blocking};

use super::flood::{Flood, LARGEST_READ};

const SMALLEST_READ: usize = 4 << 10;
/// A read this large shows a flood. Pipe memory is a per-user budget, so only those pipes grow.
const FLOOD: usize = 32 << 10;
/// How long a flooding pipe is left to fill. The runtime's timers are too coarse for it.
const FILL: Duration = Duration::from_micros(500);

/// The reading end of a pipe or a terminal.
pub(crate) struct Output {
    source: Source,
    next_read: usize,
    ended: bool,
}

enum Source {
    Watched(Arc<Receiver>),
    /// `drained` says that the last read emptied it.
    Flooding {
        flood: Flood,
        drained: bool,
    },
}

impl Output {
    pub(super) fn new(fd: Arc<Receiver>) -> Self {
        Self { source: Source::Watched(fd), next_read: SMALLEST_READ, ended: false }
    }

    /// The next output. After its end this never returns. Cancel-safe.
    pub(crate) async fn read(&mut self) -> Vec<u8> {
        while !self.ended {
            let result = match &self.source {
                Source::Watched(fd) if fd.readable().await.is_err() => break,
                Source::Watched(fd) => fd.try_io(|| read(fd.as_fd(), self.next_read)),
                Source::Flooding { flood, drained } => {
                    if *drained {
                        let _ = spawn_blocking(|| std::thread::sleep(FILL)).await;
                    }
                    flood.read(self.next_read).unwrap_or_else(|| read(self.fd(), self.next_read))
                }
            };
            if let Some(bytes) = self.note(result) {
                return bytes;
            }
        }
        pending().await
    }

    /// Output that is there now, even if the runtime has not yet heard of it.
    pub(crate) fn read_now(&mut self) -> Option<Vec<u8>> {
        self.note(read(self.fd(), self.next_read))
    }

    /// The inode of a pipe that some process can still write to.
    pub(crate) fn open_pipe(&self) -> Option<u64> {
        let stat = rustix::fs::fstat(self.fd()).ok()?;
        let pipe = rustix::fs::FileType::from_raw_mode(stat.st_mode).is_fifo();
        (pipe && !self.ended).then_some(stat.st_ino)
    }

    fn fd(&self) -> BorrowedFd<'_> {
        match &self.source {
            Source::Watched(fd) => fd.as_fd(),
            Source::Flooding { flood, .. } => flood.pipe.as_fd(),
        }
    }

    fn note(&mut self, read: io::Result<Vec<u8>>) -> Option<Vec<u8>> {
        if read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            let _ = self.adapt(0);
            return None;
        }
        // A terminal ends with an error, and a pipe with an empty read.
        let bytes = read.ok().filter(|bytes| !bytes.is_empty());
        let size = bytes.as_ref().map_or(0, Vec::len);
        self.ended = size == 0;
        let _ = self.adapt(size);
        self.next_read = (size * 2).max(self.next_read / 2).clamp(SMALLEST_READ, LARGEST_READ);
        bytes
    }

    /// Chooses how to wait after a read of this size. If a change fails, the old way still works.
    fn adapt(&mut self, size: usize) -> io::Result<()> {
        match &mut self.source {
            // A terminal is shared with its writer, and so stays watched.
            Source::Watched(fd) if size >= FLOOD && Arc::strong_count(fd) == 1 => {
                self.source = Source::Flooding { flood: Flood::new(fd.as_fd())?, drained: false };
            }
            Source::Watched(_) => {}
            Source::Flooding { flood, drained } => {
                let has_ebbed = *drained && size < SMALLEST_READ;
                *drained = size < self.next_read;
                if has_ebbed {
                    self.source =
                        Source::Watched(Receiver::from_owned_fd(flood.pipe.try_clone()?)?.into());
                }
            }
        }
        Ok(())
    }
}

fn read(fd: BorrowedFd<'_>, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size);
    retry_on_intr(|| rustix::io::read(fd, spare_capacity(&mut bytes)))?;
    Ok(bytes)
}
