//! Writing a process's input: queued, so that a program that does not read blocks nobody.

use std::{
    collections::VecDeque,
    future::pending,
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::Arc,
};

use rustix::{
    io::{Errno, ioctl_fionread},
    termios::{LocalModes, SpecialCodeIndex, tcgetattr},
};
use tasks_core::Result;

use super::PipeWriter;
use crate::{poll::is_readable, streams::check_room};

/// A terminal in line mode drops what does not fit its buffer: 4,095 bytes on Linux, else 1,023.
const MAX_LINE: usize = if cfg!(target_os = "linux") { 4000 } else { 1000 };
const CTRL_D: u8 = 4;

/// The pipe or terminal that a process reads its input from, for [`activity`].
///
/// [`activity`]: crate::inspect::activity
#[derive(Debug)]
pub struct InputSource(Source);

#[derive(Debug)]
enum Source {
    Pipe(Arc<PipeWriter>),
    Terminal(Arc<OwnedFd>),
}

impl InputSource {
    /// Whether it holds input that no process has taken yet.
    pub fn has_unread(&self) -> bool {
        match &self.0 {
            // macOS counts a pipe's bytes only at its reading end, and so gives 0.
            Source::Pipe(pipe) => ioctl_fionread(pipe).unwrap_or(0) > 0,
            // Input reaches a terminal's reader a moment after it is written. A poll waits for that.
            Source::Terminal(device) => is_readable(device.as_fd()),
        }
    }

    /// Whether it is a terminal that hands over each key at once.
    pub(crate) fn takes_keys(&self) -> bool {
        tcgetattr(self.fd()).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
    }

    pub(crate) fn fd(&self) -> BorrowedFd<'_> {
        match &self.0 {
            Source::Pipe(pipe) => pipe.as_fd(),
            Source::Terminal(device) => device.as_fd(),
        }
    }
}

/// The writing end of a process's input.
#[derive(Debug)]
pub struct InputWriter {
    /// Absent once a pipe is closed.
    fd: Option<Arc<PipeWriter>>,
    /// The process's side of a terminal. Holding it keeps the terminal open for a program that
    /// closes its streams and later opens `/dev/tty`.
    terminal: Option<Arc<OwnedFd>>,
    queue: VecDeque<u8>,
    /// Whether a pipe is closed after the queue.
    closing: bool,
    /// How many bytes of an unfinished line the terminal holds.
    column: usize,
}

impl InputWriter {
    pub(super) fn new(fd: PipeWriter, terminal: Option<OwnedFd>) -> Self {
        let terminal = terminal.map(Arc::new);
        Self { fd: Some(fd.into()), terminal, queue: VecDeque::new(), closing: false, column: 0 }
    }

    /// Refuses `size` more bytes if they cannot be delivered, after those that the caller still `holds`.
    pub fn check_room(&self, holds: usize, size: usize) -> Result<()> {
        check_room(self.closing || self.fd.is_none(), self.queue.len() + holds, size)
    }

    /// Queues bytes, then perhaps the end of input, and writes what fits now.
    pub fn send(&mut self, bytes: &[u8], eof: bool) {
        self.queue.extend(bytes);
        if eof && self.terminal.is_some() {
            // In the middle of a line, the first Ctrl-D only hands that line to the reader.
            let mid_line = self.queue.back().map_or(self.column > 0, |&last| !ends_line(last));
            let count = if mid_line && self.line_mode().is_some() { 2 } else { 1 };
            self.queue.extend(std::iter::repeat_n(CTRL_D, count));
        }
        self.closing |= eof && self.terminal.is_none();
        while self.write() {}
    }

    /// Sends a terminal's answer to a query. It is dropped if much input is already unread.
    pub fn answer_query(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() && self.queue.len() < MAX_LINE {
            self.send(bytes, false);
        }
    }

    /// Drops what is queued, as Ctrl-C does on a terminal, and says whether anything was.
    pub fn discard(&mut self) -> bool {
        !std::mem::take(&mut self.queue).is_empty()
    }

    /// Writes the queue as the program reads. With nothing queued it never returns. Cancel-safe.
    pub async fn flush(&mut self) {
        let Some(fd) = self.fd.clone().filter(|_| !self.queue.is_empty()) else {
            return pending().await;
        };
        if fd.writable().await.is_err() {
            return self.close();
        }
        let _ = fd.try_io(|| {
            while self.write() {}
            self.queue.is_empty().then_some(()).ok_or(io::ErrorKind::WouldBlock.into())
        });
    }

    /// What the process reads from, if it may get more input and none is queued.
    pub fn source(&self) -> Option<InputSource> {
        let pipe = self.fd.clone().filter(|_| self.queue.is_empty())?;
        Some(InputSource(self.terminal.clone().map_or(Source::Pipe(pipe), Source::Terminal)))
    }

    /// Whether it is a terminal that hands its reader one whole line at a time.
    pub fn collects_lines(&self) -> bool {
        self.line_mode().is_some()
    }

    /// Makes one write, and says whether another may work.
    fn write(&mut self) -> bool {
        let Some(fd) = self.fd.as_ref().filter(|_| !self.queue.is_empty()) else {
            self.queue = VecDeque::new();
            self.fd.take_if(|_| self.closing);
            return false;
        };
        let (line_mode, queued) = (self.line_mode(), self.queue.as_slices().0);
        let size = line_mode.map_or(queued.len(), |_| fitting(queued, self.column));
        // The end-of-file character hands a part of a line to the reader, and adds nothing to it.
        let push = [line_mode.unwrap_or(CTRL_D)];
        let bytes = if size == 0 { &push } else { &queued[..size] };
        match rustix::io::write(fd, bytes) {
            Ok(_) if size == 0 => self.column = 0,
            Ok(written) => {
                let tail = bytes[..written].iter().rev().position(|&byte| ends_line(byte));
                self.column = line_mode.map_or(0, |_| tail.unwrap_or(self.column + written));
                self.queue.drain(..written);
            }
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => return false,
            Err(_) => self.close(),
        }
        true
    }

    /// The terminal's end-of-file character, if it is in line mode.
    fn line_mode(&self) -> Option<u8> {
        let modes = tcgetattr(self.fd.as_ref().filter(|_| self.terminal.is_some())?).ok()?;
        let lines = modes.local_modes.contains(LocalModes::ICANON);
        lines.then(|| modes.special_codes[SpecialCodeIndex::VEOF])
    }

    fn close(&mut self) {
        (self.fd, self.queue) = (None, VecDeque::new());
    }
}

fn ends_line(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r' | CTRL_D)
}

/// How many of `bytes` can follow `column` others with no line passing [`MAX_LINE`].
fn fitting(bytes: &[u8], mut column: usize) -> usize {
    let bytes = &bytes[..bytes.len().min(4 * MAX_LINE)];
    let overflows = |&byte: &u8| {
        column = if ends_line(byte) { 0 } else { column + 1 };
        column > MAX_LINE
    };
    bytes.iter().position(overflows).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_only_where_it_would_overflow() {
        assert_eq!(fitting(b"abc", MAX_LINE - 2), 2);
        assert_eq!(fitting(b"ab\ncd", MAX_LINE - 2), 5);
        assert_eq!(fitting(b"a", MAX_LINE), 0);
        assert_eq!(fitting(b"\r", MAX_LINE), 1);
    }
}
