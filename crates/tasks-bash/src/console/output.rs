//! Reading a task's output: with no buffer while it is quiet, and in large reads while it floods.

use std::{future::pending, io, sync::Arc};

use rustix::{buffer::spare_capacity, io::retry_on_intr};
use tokio::net::unix::pipe::Receiver;

const SMALLEST_READ: usize = 4 << 10;
/// A read this large shows a busy pipe. Pipe memory is a per-user budget, so only those are grown.
const BUSY: usize = 32 << 10;
const LARGEST_READ: usize = 256 << 10;

/// The reading end of a pipe or a terminal.
pub(crate) struct Output {
    fd: Arc<Receiver>,
    next_read: usize,
    grown: bool,
    ended: bool,
}

impl Output {
    pub(super) fn new(fd: Arc<Receiver>) -> Self {
        Self { fd, next_read: SMALLEST_READ, grown: false, ended: false }
    }

    /// The next output. After its end this never returns. Cancel-safe.
    pub(crate) async fn read(&mut self) -> Vec<u8> {
        while !self.ended && self.fd.readable().await.is_ok() {
            if let Some(bytes) = self.note(self.fd.try_io(|| read(&self.fd, self.next_read))) {
                return bytes;
            }
        }
        pending().await
    }

    /// Output that is there now, even if the runtime has not yet heard of it.
    pub(crate) fn read_now(&mut self) -> Option<Vec<u8>> {
        self.note(read(&self.fd, self.next_read))
    }

    /// The inode of a pipe that some process can still write to.
    pub(crate) fn open_pipe(&self) -> Option<u64> {
        let stat = rustix::fs::fstat(&self.fd).ok()?;
        let pipe = rustix::fs::FileType::from_raw_mode(stat.st_mode).is_fifo();
        (pipe && !self.ended).then_some(stat.st_ino)
    }

    fn note(&mut self, read: io::Result<Vec<u8>>) -> Option<Vec<u8>> {
        if read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            return None;
        }
        // A terminal ends with an error, and a pipe with an empty read.
        let bytes = read.ok().filter(|bytes| !bytes.is_empty());
        let size = bytes.as_ref().map_or(0, Vec::len);
        self.ended = size == 0;
        self.next_read = (size * 2).max(self.next_read / 2).clamp(SMALLEST_READ, LARGEST_READ);
        if size >= BUSY && !self.grown {
            self.grown = true;
            #[cfg(target_os = "linux")]
            let _ = rustix::pipe::fcntl_setpipe_size(&self.fd, LARGEST_READ);
        }
        bytes
    }
}

fn read(fd: &Receiver, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size);
    retry_on_intr(|| rustix::io::read(fd, spare_capacity(&mut bytes)))?;
    Ok(bytes)
}
