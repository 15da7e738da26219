//! The host's ends of a task's standard streams: pipes, or a terminal.

mod flood;
mod input;
mod keys;
mod output;
mod screen;

use std::{
    fs::File,
    io,
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
};

use rustix::termios::{
    InputModes, LocalModes, OptionalActions, Winsize, tcgetattr, tcgetpgrp, tcsetattr, tcsetwinsize,
};
use tasks_core::{Error, Result, scan::strip_escapes};
use tokio::net::unix::pipe::{Receiver, Sender};

pub(crate) use input::Feed;
pub(crate) use keys::Typed;
pub(crate) use output::Output;
pub(crate) use screen::Screen;

use crate::{image::Stdio, question::Prompt};

/// How much of a pipe's latest output is kept, to find a prompt in.
const TAIL: usize = 1024;

/// A task's streams.
pub(crate) struct Console {
    pub(crate) output: Output,
    /// Absent if the task takes no input.
    pub(crate) feed: Option<Feed>,
    pub(crate) terminal: Option<Box<Terminal>>,
    tail: Vec<u8>,
}

/// A pseudo-terminal.
pub(crate) struct Terminal {
    master: Arc<Receiver>,
    /// The task's side. Holding it keeps the terminal open for a program that closes its streams
    /// and later opens `/dev/tty`.
    device: Arc<OwnedFd>,
    pub(crate) screen: Screen,
    /// The row that the last typed line makes when it is echoed, without white space.
    answer: String,
}

impl Console {
    /// One pipe for stdout and stderr, which keeps their order, and one for stdin if asked.
    pub(crate) fn pipes(stdin: bool) -> io::Result<(Self, Stdio)> {
        let (reader, writer) = io::pipe()?;
        let (input, feed) = if stdin {
            let (input, feed) = io::pipe()?;
            (input.into(), Some(Feed::new(Sender::from_owned_fd(feed.into())?, false)))
        } else {
            (File::open("/dev/null")?.into(), None)
        };
        let stdio =
            Stdio { fds: [input, writer.try_clone()?.into(), writer.into()], terminal: false };
        let output = Output::new(Receiver::from_owned_fd(reader.into())?.into());
        Ok((Self { output, feed, terminal: None, tail: Vec::new() }, stdio))
    }

    pub(crate) fn terminal() -> io::Result<(Self, Stdio)> {
        let (master, device) = pty_process::blocking::open().map_err(|error| match error {
            pty_process::Error::Io(error) => error,
            pty_process::Error::Rustix(errno) => errno.into(),
        })?;
        let (master, device) =
            (OwnedFd::from(master), Arc::new(device.as_fd().try_clone_to_owned()?));
        rustix::io::ioctl_fionbio(&master, true)?;
        // "Unchecked" only in that tokio does not insist on a pipe.
        let feed = Some(Feed::new(Sender::from_owned_fd_unchecked(master.try_clone()?)?, true));
        let master = Arc::new(Receiver::from_owned_fd_unchecked(master)?);
        let mut modes = tcgetattr(&device)?;
        modes.input_modes |= InputModes::IUTF8;
        tcsetattr(&device, OptionalActions::Now, &modes)?;
        let fds = [device.try_clone()?, device.try_clone()?, device.try_clone()?];

        let output = Output::new(master.clone());
        let terminal =
            Box::new(Terminal { master, device, screen: Screen::new(), answer: String::new() });
        terminal.announce_size()?;
        let console = Self { output, feed, terminal: Some(terminal), tail: Vec::new() };
        Ok((console, Stdio { fds, terminal: true }))
    }

    /// Takes note of the task's output, and answers what it asks of the terminal.
    pub(crate) fn display(&mut self, bytes: &[u8]) {
        match (&mut self.terminal, &mut self.feed) {
            (Some(terminal), Some(feed)) => feed.answer(&terminal.screen.draw(bytes)),
            (None, Some(_)) => {
                self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL)..]);
                self.tail.drain(..self.tail.len().saturating_sub(TAIL));
            }
            (_, None) => {}
        }
    }

    /// Notes that `text` is about to be typed, so that neither it nor the prompt that it answers
    /// is taken for the next question.
    pub(crate) fn answered(&mut self, text: &str) {
        self.tail.clear();
        let Some(terminal) = &mut self.terminal else { return };
        let (prompt, mut lines) = (terminal.screen.prompt(), text.trim_end().rsplit(['\r', '\n']));
        let last = lines.next().unwrap_or_default();
        if !last.is_empty() {
            let before =
                if prompt.unfinished && lines.next().is_none() { &prompt.text } else { "" };
            terminal.answer = squeezed(before).chain(squeezed(last)).take(TAIL).collect();
        }
    }

    /// What the task shows last.
    pub(crate) fn prompt(&self) -> Prompt {
        if let Some(terminal) = &self.terminal {
            let mut prompt = Prompt { secret: terminal.hides_input(), ..terminal.screen.prompt() };
            if squeezed(&prompt.text).take(TAIL).eq(terminal.answer.chars()) && !prompt.unfinished {
                prompt.text.clear();
            }
            return prompt;
        }
        let mut plain = Vec::new();
        strip_escapes(&self.tail, &mut plain);
        let text = String::from_utf8_lossy(&plain);
        let mut lines = text.rsplit(['\n', '\r']).map(str::trim);
        let unfinished = lines.clone().next().is_some_and(|line| !line.is_empty());
        let text = lines.find(|line| !line.is_empty()).unwrap_or_default().into();
        Prompt { text, unfinished, ..Prompt::default() }
    }

    /// The file that the task reads its input from, while it may get more and has been sent all.
    pub(crate) fn source(&self) -> Option<Arc<dyn AsFd + Send + Sync>> {
        let pipe = self.feed.as_ref()?.idle_fd()?;
        Some(match &self.terminal {
            Some(terminal) => terminal.device.clone(),
            None => pipe,
        })
    }
}

impl Terminal {
    /// Whether it is in the mode of a password prompt: whole lines, and no echo.
    fn hides_input(&self) -> bool {
        self.modes() & (LocalModes::ICANON | LocalModes::ECHO) == LocalModes::ICANON
    }

    /// Whether typed text will show: by the terminal's own echo, or a line editor's at its prompt.
    pub(crate) fn echoes(&self) -> bool {
        let modes = self.modes();
        modes.contains(LocalModes::ECHO)
            || !modes.contains(LocalModes::ICANON) && self.screen.prompt().unfinished
    }

    /// Whether Ctrl-C is a signal now, not a key.
    pub(crate) fn makes_signals(&self) -> bool {
        self.modes().contains(LocalModes::ISIG)
    }

    /// The process group that its signals go to.
    pub(crate) fn foreground(&self) -> Option<i32> {
        tcgetpgrp(&self.master).ok().map(|group| group.as_raw_pid())
    }

    /// A zero keeps that dimension.
    pub(crate) fn resize(&mut self, rows: u16, cols: u16) -> Result<()> {
        self.screen.resize(rows, cols)?;
        self.announce_size()
            .map_err(|error| Error::unavailable(format!("cannot resize the terminal: {error}")))
    }

    fn announce_size(&self) -> io::Result<()> {
        let (ws_row, ws_col) = self.screen.size();
        Ok(tcsetwinsize(&self.master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })?)
    }

    fn modes(&self) -> LocalModes {
        tcgetattr(&self.master).map_or(LocalModes::empty(), |modes| modes.local_modes)
    }
}

fn squeezed(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}
