//! The user's terminal on Linux and macOS.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
};

use rustix::termios::{self, OptionalActions, SpecialCodeIndex, Termios};
use tokio::{
    io::{Interest, unix::AsyncFd},
    signal::unix::{self, SignalKind},
};

use super::Event;
use crate::poll::is_readable;

/// Control of the terminal's modes and input. Dropping it restores the modes.
#[derive(Debug)]
pub struct UserTerminal {
    stdin: AsyncFd<OwnedFd>,
    original: Termios,
    resizes: unix::Signal,
}

impl UserTerminal {
    /// Takes over stdin, which must be a terminal. It needs a tokio runtime.
    pub fn open() -> io::Result<Self> {
        let stdin = io::stdin().as_fd().try_clone_to_owned()?;
        #[allow(unsafe_code, reason = "tokio has no safe way to wait for a terminal")]
        // SAFETY: the `AsyncFd` owns the descriptor, which so stays open and the same.
        let stdin = unsafe { AsyncFd::register_with_interest(stdin, Interest::READABLE) }?;
        Ok(Self {
            original: termios::tcgetattr(io::stdin())?,
            stdin,
            resizes: unix::signal(SignalKind::window_change())?,
        })
    }

    /// From now on every key arrives at once, and nothing is echoed.
    pub fn set_raw_mode(&mut self) -> io::Result<()> {
        let mut modes = self.original.clone();
        modes.make_raw();
        set_modes(&modes)
    }

    /// From now on the terminal edits and echoes lines, which arrive at Enter or at `end_key`.
    pub fn set_line_mode(&mut self, end_key: u8) -> io::Result<()> {
        let mut modes = self.original.clone();
        modes.special_codes[SpecialCodeIndex::VEOL] = end_key;
        set_modes(&modes)
    }

    /// Waits for the next event. Cancel-safe.
    pub async fn next(&mut self) -> Event {
        tokio::select! {
            typed = read(&self.stdin) => match typed {
                Ok(bytes) if !bytes.is_empty() => Event::Typed(bytes),
                _ => Event::Closed,
            },
            _ = self.resizes.recv() => Event::Resized,
        }
    }
}

impl Drop for UserTerminal {
    fn drop(&mut self) {
        let _ = set_modes(&self.original);
    }
}

/// The rows and columns of the terminal on stdout, if there is one and it knows its size.
pub fn size() -> Option<(u16, u16)> {
    let size = termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0)?;
    Some((size.ws_row, size.ws_col))
}

fn set_modes(modes: &Termios) -> io::Result<()> {
    Ok(termios::tcsetattr(io::stdin(), OptionalActions::Now, modes)?)
}

/// Asks whether stdin is ready before each read. Making it non-blocking instead would also change
/// stdout and the user's shell, which share that flag.
async fn read(stdin: &AsyncFd<OwnedFd>) -> io::Result<Vec<u8>> {
    let read_if_ready = |stdin: &OwnedFd| {
        if !is_readable(stdin.as_fd()) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let mut bytes = [0; 8192];
        let count = rustix::io::read(stdin, &mut bytes)?;
        Ok(bytes[..count].to_vec())
    };
    stdin.async_io(Interest::READABLE, read_if_ready).await
}
