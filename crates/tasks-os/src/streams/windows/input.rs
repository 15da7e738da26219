//! Writing a process's input: queued, so that a program that does not read blocks nobody.

use std::{collections::VecDeque, future::pending, io};

use tasks_core::Result;

use super::{PipeWriter, Terminal};
use crate::{streams::check_room, win32::is_wine};

/// The runtime takes any write whole, so it gets this much at a time.
const MAX_WRITE: usize = 16 << 10;
const CTRL_C: u8 = 3;
/// The end of input to a line editor, and to the programs of Git Bash.
const CTRL_D: u8 = 4;
/// A console that collects lines ends its input at a line that begins with Ctrl-Z.
const END_OF_INPUT: &[u8] = b"\x1a\r";

/// The pipe or terminal that a process reads its input from, for [`activity`].
///
/// [`activity`]: crate::inspect::activity
#[derive(Debug)]
pub struct InputSource(Option<Terminal>);

impl InputSource {
    /// Whether it holds input that no process has taken yet. Windows does not tell the writer.
    pub fn has_unread(&self) -> bool {
        false
    }

    /// Whether it is a terminal that hands over each key at once.
    pub(crate) fn takes_keys(&self) -> bool {
        self.0.as_ref().is_some_and(|terminal| !terminal.modes().whole_lines)
    }
}

/// The writing end of a process's input.
#[derive(Debug)]
pub struct InputWriter {
    /// Absent once a pipe is closed.
    pipe: Option<PipeWriter>,
    terminal: Option<Terminal>,
    queue: VecDeque<u8>,
    /// Whether a pipe is closed after the queue.
    closing: bool,
    /// The last byte that a terminal was sent.
    last: u8,
}

impl InputWriter {
    pub(super) fn new(pipe: PipeWriter, terminal: Option<Terminal>) -> Self {
        Self { pipe: Some(pipe), terminal, queue: VecDeque::new(), closing: false, last: b'\r' }
    }

    /// Refuses `size` more bytes if they cannot be delivered, after those that the caller still `holds`.
    pub fn check_room(&self, holds: usize, size: usize) -> Result<()> {
        check_room(self.closing || self.pipe.is_none(), self.queue.len() + holds, size)
    }

    /// Queues bytes, then perhaps the end of input, and writes what fits now.
    pub fn send(&mut self, bytes: &[u8], eof: bool) {
        if self.terminal.is_none() {
            self.queue.extend(bytes);
            self.closing |= eof;
        } else {
            self.type_keys(bytes);
            if eof && !self.collects_lines() {
                self.type_keys(&[CTRL_D]);
            } else if eof {
                self.type_keys(if b"\r\n".contains(&self.last) { b"" } else { b"\r" });
                self.type_keys(END_OF_INPUT);
            }
        }
        while self.write() {}
    }

    /// To a console only CR is Enter, so every line end becomes that.
    fn type_keys(&mut self, bytes: &[u8]) {
        let mut previous = 0;
        for &byte in bytes {
            match (previous, byte) {
                (b'\r', b'\n') => {}
                (_, b'\n') => self.queue.push_back(b'\r'),
                // Wine closes a console in which this is typed.
                (_, CTRL_C) if is_wine() => self.terminal.iter().for_each(Terminal::interrupt),
                _ => self.queue.push_back(byte),
            }
            (previous, self.last) = (byte, byte);
        }
    }

    /// Sends a terminal's answer to a query. It is dropped if much input is already unread.
    pub fn answer_query(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() && self.queue.len() < MAX_WRITE {
            self.queue.extend(bytes);
            while self.write() {}
        }
    }

    /// Drops what is queued, as Ctrl-C does on a terminal, and says whether anything was.
    pub fn discard(&mut self) -> bool {
        !std::mem::take(&mut self.queue).is_empty()
    }

    /// Writes the queue as the program reads. With nothing queued it never returns. Cancel-safe.
    pub async fn flush(&mut self) {
        let Some(pipe) = self.pipe.as_ref().filter(|_| !self.queue.is_empty()) else {
            return pending().await;
        };
        let _ = pipe.writable().await;
        while self.write() {}
    }

    /// What the process reads from, if it may get more input and none is queued.
    pub fn source(&self) -> Option<InputSource> {
        (self.pipe.is_some() && self.queue.is_empty()).then(|| InputSource(self.terminal.clone()))
    }

    /// Whether it is a terminal that hands its reader one whole line at a time.
    pub fn collects_lines(&self) -> bool {
        self.terminal.as_ref().is_some_and(|terminal| terminal.modes().whole_lines)
    }

    /// Makes one write, and says whether another may work.
    fn write(&mut self) -> bool {
        let Some(pipe) = self.pipe.as_ref().filter(|_| !self.queue.is_empty()) else {
            self.queue = VecDeque::new();
            // A write that the runtime has taken goes on after this.
            self.pipe.take_if(|_| self.closing);
            return false;
        };
        let queued = self.queue.as_slices().0;
        match pipe.try_write(&queued[..queued.len().min(MAX_WRITE)]) {
            Ok(written) => drop(self.queue.drain(..written)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return false,
            Err(_) => self.pipe = None,
        }
        true
    }
}
