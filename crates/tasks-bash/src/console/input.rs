//! Writing a task's input: queued, so that a program that does not read blocks nobody.

use std::{collections::VecDeque, future::pending, io, sync::Arc};

use rustix::{
    io::Errno,
    termios::{LocalModes, SpecialCodeIndex, tcgetattr},
};
use tasks_core::{Error, ErrorKind, Result};
use tokio::net::unix::pipe::Sender;

/// The most input that may wait for a program to read it. One input alone may be larger.
const QUEUE: usize = 2 << 20;
/// A terminal in line mode drops what does not fit its buffer: 4,095 bytes on Linux, else 1,023.
const LINE: usize = if cfg!(target_os = "linux") { 4000 } else { 1000 };
const CTRL_D: u8 = 4;

/// The writing end of a pipe or a terminal.
pub(crate) struct Feed {
    /// Absent once a pipe is closed.
    fd: Option<Arc<Sender>>,
    terminal: bool,
    queue: VecDeque<u8>,
    /// Whether a pipe is closed after the queue.
    closing: bool,
    /// How many bytes of an unfinished line the terminal holds.
    column: usize,
}

impl Feed {
    pub(super) fn new(fd: Sender, terminal: bool) -> Self {
        Self { fd: Some(fd.into()), terminal, queue: VecDeque::new(), closing: false, column: 0 }
    }

    /// Refuses `size` more bytes if they cannot be delivered.
    pub(crate) fn admit(&self, size: usize) -> Result<()> {
        let waiting = self.queue.len();
        if size > 0 && (self.closing || self.fd.is_none()) {
            Err(Error::invalid("this task's stdin is closed; start a new task to send more"))
        } else if size > 0 && waiting > 0 && waiting + size > QUEUE {
            let message = format!(
                "the program has yet to read {waiting} bytes of earlier input, and at most {QUEUE} \
                 may wait; let it catch up, or cancel it"
            );
            Err(Error::new(ErrorKind::Limit, message))
        } else {
            Ok(())
        }
    }

    /// Queues bytes, then perhaps the end of input, and writes what fits now.
    pub(crate) fn send(&mut self, bytes: &[u8], eof: bool) {
        self.queue.extend(bytes);
        if eof && self.terminal {
            // In the middle of a line, the first one only hands that line over.
            let mid_line = self.queue.back().map_or(self.column > 0, |&last| !ends_line(last));
            let count = if mid_line && self.line_mode().is_some() { 2 } else { 1 };
            self.queue.extend(std::iter::repeat_n(CTRL_D, count));
        }
        self.closing |= eof && !self.terminal;
        while self.write() {}
    }

    /// Sends the terminal's own answer, unless the program is not reading those either.
    pub(super) fn answer(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() && self.queue.len() < LINE {
            self.send(bytes, false);
        }
    }

    /// Drops what is queued, as Ctrl-C does on a terminal, and says whether anything was.
    pub(crate) fn discard(&mut self) -> bool {
        !std::mem::take(&mut self.queue).is_empty()
    }

    /// Writes the queue as the program reads. With nothing queued it never returns. Cancel-safe.
    pub(crate) async fn flush(&mut self) {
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

    /// The descriptor, if it is open and nothing is queued.
    pub(super) fn idle_fd(&self) -> Option<Arc<Sender>> {
        self.fd.clone().filter(|_| self.queue.is_empty())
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
        let modes = tcgetattr(self.fd.as_ref().filter(|_| self.terminal)?).ok()?;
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

/// How many of `bytes` can follow `column` others with no line passing [`LINE`].
fn fitting(bytes: &[u8], mut column: usize) -> usize {
    let bytes = &bytes[..bytes.len().min(4 * LINE)];
    let overflows = |&byte: &u8| {
        column = if ends_line(byte) { 0 } else { column + 1 };
        column > LINE
    };
    bytes.iter().position(overflows).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_only_where_it_would_overflow() {
        assert_eq!(fitting(b"abc", LINE - 2), 2);
        assert_eq!(fitting(b"ab\ncd", LINE - 2), 5);
        assert_eq!(fitting(b"a", LINE), 0);
        assert_eq!(fitting(b"\r", LINE), 1);
    }
}
