//! The person's own terminal, taken over for `attach` and `top`.

use std::{
    io::{self, IsTerminal, Read},
    thread,
};

use anyhow::{Result, ensure};
use rustix::termios::{self, OptionalActions, SpecialCodeIndex, Termios};
use tokio::{
    signal::unix::{self, SignalKind},
    sync::mpsc,
};

use crate::signals::Interrupts;

/// It reads stdin until the process ends. Dropping it restores the terminal's modes.
#[derive(Debug)]
pub(crate) struct Terminal {
    keys: mpsc::Receiver<Vec<u8>>,
    original: Termios,
    resizes: unix::Signal,
    interrupts: Interrupts,
}

#[derive(Debug)]
pub(crate) enum Happening {
    Typed(Vec<u8>),
    Resized,
    /// The input ended, or a signal asks this process to leave.
    Left,
}

impl Terminal {
    /// `instead` names what to use where there is no terminal.
    pub(crate) fn open(instead: &str) -> Result<Self> {
        let present = io::stdin().is_terminal() && io::stdout().is_terminal();
        ensure!(present, "this needs a terminal; in a script, use {instead}");
        Ok(Self {
            keys: read_keys(),
            original: termios::tcgetattr(io::stdin())?,
            resizes: unix::signal(SignalKind::window_change())?,
            interrupts: Interrupts::new()?,
        })
    }

    /// Every key arrives at once, and nothing is echoed.
    pub(crate) fn pass_keys(&self) -> Result<()> {
        let mut modes = self.original.clone();
        modes.make_raw();
        self.set(&modes)
    }

    /// Lines are edited and echoed here, and arrive at Enter or at the key `also`.
    pub(crate) fn pass_lines(&self, also: u8) -> Result<()> {
        let mut modes = self.original.clone();
        modes.special_codes[SpecialCodeIndex::VEOL] = also;
        self.set(&modes)
    }

    /// Rows and columns. Each is zero if it is not known.
    pub(crate) fn size(&self) -> (u16, u16) {
        termios::tcgetwinsize(io::stdin()).map_or((0, 0), |size| (size.ws_row, size.ws_col))
    }

    /// Cancel-safe.
    pub(crate) async fn next(&mut self) -> Happening {
        tokio::select! {
            typed = self.keys.recv() => typed.map_or(Happening::Left, Happening::Typed),
            _ = self.resizes.recv() => Happening::Resized,
            _ = self.interrupts.recv() => Happening::Left,
        }
    }

    fn set(&self, modes: &Termios) -> Result<()> {
        Ok(termios::tcsetattr(io::stdin(), OptionalActions::Now, modes)?)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.set(&self.original);
    }
}

/// Reads on a thread, because a non-blocking flag would be shared with stdout and the shell.
fn read_keys() -> mpsc::Receiver<Vec<u8>> {
    let (sender, keys) = mpsc::channel(16);
    thread::spawn(move || {
        let mut bytes = [0; 8192];
        while let Ok(count @ 1..) = io::stdin().read(&mut bytes)
            && sender.blocking_send(bytes[..count].to_vec()).is_ok()
        {}
    });
    keys
}
