//! Reading a process's output: with no buffer while it is quiet, and in large reads while it floods.
//!
//! Each write to a pipe wakes the runtime that watches it, and in a flood those wake-ups cost more
//! than the bytes do. So a flooding pipe is enlarged, is not watched, and is left to fill for a
//! moment between reads.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::Arc,
    time::Duration,
};

use rustix::{buffer::spare_capacity, io::retry_on_intr};
use tasks_core::backend::offload;

use super::PipeReader;

const MIN_READ: usize = 4 << 10;
/// A read locks the pipe against its writer, so larger ones make a flood slower.
const MAX_READ: usize = 64 << 10;
/// A read this large shows a flood. Pipe memory is a per-user budget, so only those pipes grow.
const FLOOD_READ: usize = 32 << 10;
const FLOOD_PIPE_BYTES: usize = 1 << 20;
/// How long a flooding pipe is left to fill. The runtime's timers are too coarse for it.
const FILL_TIME: Duration = Duration::from_micros(400);
/// More than any terminal holds.
const TERMINAL_BYTES: usize = 128 << 10;

/// The reading end of a process's output.
#[derive(Debug)]
pub struct OutputReader {
    source: Source,
    is_pipe: bool,
    next_read: usize,
    ended: bool,
}

#[derive(Debug)]
enum Source {
    Watched(Arc<PipeReader>),
    Flooding { pipe: OwnedFd, was_emptied: bool },
}

impl OutputReader {
    pub(super) fn for_pipe(pipe: PipeReader) -> Self {
        Self { is_pipe: true, ..Self::for_terminal(pipe.into()) }
    }

    pub(super) fn for_terminal(master: Arc<PipeReader>) -> Self {
        Self { source: Source::Watched(master), is_pipe: false, next_read: MIN_READ, ended: false }
    }

    /// The next output, or `None` at its end. Cancel-safe.
    pub async fn read(&mut self) -> Option<Vec<u8>> {
        while !self.ended {
            let result = match &self.source {
                Source::Watched(fd) if fd.readable().await.is_err() => break,
                Source::Watched(fd) => fd.try_io(|| read(fd.as_fd(), self.next_read)),
                Source::Flooding { pipe, was_emptied } => {
                    if *was_emptied {
                        let _ = offload(|| std::thread::sleep(FILL_TIME)).await;
                    }
                    read(pipe.as_fd(), self.next_read)
                }
            };
            if let Some(bytes) = self.after_read(result) {
                return Some(bytes);
            }
        }
        None
    }

    /// Output that is there now, even if the runtime has not yet heard of it.
    pub fn read_now(&mut self) -> Option<Vec<u8>> {
        self.after_read(read(self.fd(), self.next_read))
    }

    /// At least as many bytes as can wait to be read. Whoever has read this many has seen all that
    /// was written before they began.
    pub fn capacity(&self) -> usize {
        if self.is_pipe { 2 * FLOOD_PIPE_BYTES } else { TERMINAL_BYTES }
    }

    /// The inode of a pipe that some process can still write to.
    pub(crate) fn open_pipe(&self) -> Option<u64> {
        let stat = rustix::fs::fstat(self.fd()).ok()?;
        (self.is_pipe && !self.ended).then_some(stat.st_ino)
    }

    fn fd(&self) -> BorrowedFd<'_> {
        match &self.source {
            Source::Watched(fd) => fd.as_fd(),
            Source::Flooding { pipe, .. } => pipe.as_fd(),
        }
    }

    fn after_read(&mut self, result: io::Result<Vec<u8>>) -> Option<Vec<u8>> {
        if result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            let _ = self.choose_source(0);
            return None;
        }
        // A terminal ends with an error, and a pipe with an empty read.
        let bytes = result.ok().filter(|bytes| !bytes.is_empty());
        let size = bytes.as_ref().map_or(0, Vec::len);
        self.ended = size == 0;
        let _ = self.choose_source(size);
        self.next_read = (size * 2).max(self.next_read / 2).clamp(MIN_READ, MAX_READ);
        bytes
    }

    /// Chooses how to wait after a read of this size. If a change fails, the old way still works.
    fn choose_source(&mut self, size: usize) -> io::Result<()> {
        match &mut self.source {
            Source::Watched(fd) if size >= FLOOD_READ && self.is_pipe && enlarge(fd.as_fd()) => {
                let pipe = fd.as_fd().try_clone_to_owned()?;
                self.source = Source::Flooding { pipe, was_emptied: false };
            }
            Source::Watched(_) => {}
            // The pipe was left to fill and did not, so the flood is over.
            Source::Flooding { pipe, was_emptied: true } if size < MIN_READ => {
                self.source = Source::Watched(PipeReader::from_owned_fd(pipe.try_clone()?)?.into());
            }
            Source::Flooding { was_emptied, .. } => *was_emptied = size < self.next_read,
        }
        Ok(())
    }
}

fn read(fd: BorrowedFd<'_>, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size);
    retry_on_intr(|| rustix::io::read(fd, spare_capacity(&mut bytes)))?;
    Ok(bytes)
}

fn enlarge(pipe: BorrowedFd<'_>) -> bool {
    cfg_select! {
        target_os = "linux" => {
            crate::uses_linux() && rustix::pipe::fcntl_setpipe_size(pipe, FLOOD_PIPE_BYTES).is_ok()
        }
        _ => { let _ = pipe; false }
    }
}
