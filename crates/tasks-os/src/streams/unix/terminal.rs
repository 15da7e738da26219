//! A pseudo-terminal: its size and its modes.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
};

use rustix::termios::{
    InputModes, LocalModes, OptionalActions, Winsize, tcgetattr, tcgetpgrp, tcsetattr, tcsetwinsize,
};

use super::{ChildStreams, InputWriter, OutputReader, PipeReader, PipeWriter};
use crate::streams::TerminalModes;

/// The host's side of a pseudo-terminal. Clones share it.
#[derive(Clone, Debug)]
pub struct Terminal {
    master: Arc<PipeReader>,
}

/// A terminal of this size, for all three streams.
pub fn terminal(
    rows: u16,
    cols: u16,
) -> io::Result<(Terminal, InputWriter, OutputReader, ChildStreams)> {
    let (master, device) = pty_process::blocking::open().map_err(|error| match error {
        pty_process::Error::Io(error) => error,
        pty_process::Error::Rustix(errno) => errno.into(),
    })?;
    let (master, device) = (OwnedFd::from(master), device.as_fd().try_clone_to_owned()?);
    rustix::io::ioctl_fionbio(&master, true)?;
    let mut modes = tcgetattr(&device)?;
    modes.input_modes |= InputModes::IUTF8;
    tcsetattr(&device, OptionalActions::Now, &modes)?;
    let fds = [device.try_clone()?, device.try_clone()?, device.try_clone()?];

    // "Unchecked" only in that tokio does not insist on a pipe.
    let writer = PipeWriter::from_owned_fd_unchecked(master.try_clone()?)?;
    let terminal = Terminal { master: Arc::new(PipeReader::from_owned_fd_unchecked(master)?) };
    terminal.resize(rows, cols)?;
    let output = OutputReader::for_terminal(Arc::clone(&terminal.master));
    let child = ChildStreams::new(fds, Some(terminal.clone()));
    Ok((terminal, InputWriter::new(writer, Some(device)), output, child))
}

impl Terminal {
    /// Sets the size, and tells the program.
    pub fn resize(&self, rows: u16, cols: u16) -> io::Result<()> {
        let size = Winsize { ws_row: rows, ws_col: cols, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(tcsetwinsize(&self.master, size)?)
    }

    /// The modes in force. Those that the system does not tell are off.
    pub fn modes(&self) -> TerminalModes {
        let modes = tcgetattr(&self.master).map_or(LocalModes::empty(), |all| all.local_modes);
        TerminalModes {
            echo: modes.contains(LocalModes::ECHO),
            whole_lines: modes.contains(LocalModes::ICANON),
            ctrl_c_interrupts: modes.contains(LocalModes::ISIG),
        }
    }

    /// The process group that the terminal's signals go to.
    pub(crate) fn foreground_group(&self) -> Option<u32> {
        tcgetpgrp(&self.master).ok().map(|group| group.as_raw_pid().cast_unsigned())
    }
}
