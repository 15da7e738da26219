//! The host's ends of a task's standard streams, and what they show.

mod decoder;
mod keys;
mod renderer;
mod screen;
mod terminal;

use std::{future::pending, io};

use tasks_core::scan::strip_escapes;
use tasks_os::streams::{self, ChildStreams, InputWriter, OutputReader};

pub(crate) use keys::Typed;
use terminal::Terminal;

use crate::question::Prompt;

/// How much of a pipe's latest output is kept, to find a prompt in.
const TAIL_BYTES: usize = 1024;
/// While this much output waits to be drawn, no more is read. The program then waits, as it would
/// for any slow terminal.
const MAX_UNDRAWN: usize = 32 << 10;

/// A task's streams: pipes, or a terminal.
pub(crate) struct Console {
    pub(crate) output: OutputReader,
    /// Absent if the task takes no input.
    pub(crate) input: Option<InputWriter>,
    pub(crate) terminal: Option<Box<Terminal>>,
    tail: Vec<u8>,
}

/// What [`Console::next`] ends with.
pub(crate) enum ConsoleEvent {
    Output(Vec<u8>),
    /// The program took some of the input that was queued for it.
    InputWritten,
}

impl Console {
    pub(crate) fn pipes(stdin: bool) -> io::Result<(Self, ChildStreams)> {
        let (input, output, child) = streams::merged_pipes(stdin)?;
        Ok((Self { output, input, terminal: None, tail: Vec::new() }, child))
    }

    pub(crate) fn terminal() -> io::Result<(Self, ChildStreams)> {
        let (rows, cols) = screen::Size::DEFAULT.get();
        let (pty, input, output, child) = streams::terminal(rows, cols)?;
        let terminal = Some(Box::new(Terminal::new(pty)));
        Ok((Self { output, input: Some(input), terminal, tail: Vec::new() }, child))
    }

    /// Reads output, writes queued input and draws the screen. Cancel-safe.
    pub(crate) async fn next(&mut self) -> ConsoleEvent {
        loop {
            let has_room = self.undrawn() < MAX_UNDRAWN;
            let draw = self.terminal.as_mut().map(|terminal| terminal.renderer.draw());
            let answers = tokio::select! {
                bytes = self.output.read(), if has_room => return ConsoleEvent::Output(bytes),
                () = or_never(self.input.as_mut().map(InputWriter::flush)) => {
                    return ConsoleEvent::InputWritten;
                }
                answers = or_never(draw) => answers,
            };
            self.answer_queries(&answers);
        }
    }

    /// Takes note of the task's output.
    pub(crate) fn record(&mut self, bytes: &[u8]) {
        if let Some(terminal) = &mut self.terminal {
            terminal.renderer.push(bytes);
        } else if self.input.is_some() {
            self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
            self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        }
    }

    /// How many bytes of recorded output are not on the screen yet.
    pub(crate) fn undrawn(&self) -> usize {
        self.terminal.as_ref().map_or(0, |terminal| terminal.renderer.undrawn())
    }

    /// Draws all recorded output unless that takes long, and says whether it is all drawn.
    pub(crate) async fn finish_drawing(&mut self) -> bool {
        if let Some(terminal) = &mut self.terminal {
            let answers = terminal.renderer.catch_up().await;
            self.answer_queries(&answers);
        }
        self.undrawn() == 0
    }

    /// What the terminal shows, if there is one.
    pub(crate) async fn screen_text(&mut self) -> Option<String> {
        self.finish_drawing().await;
        Some(self.terminal.as_mut()?.renderer.text().await)
    }

    fn answer_queries(&mut self, answers: &[u8]) {
        if let Some(input) = &mut self.input {
            input.answer_query(answers);
        }
    }

    /// Notes that `text` is about to be typed, so that neither it nor the prompt that it answers
    /// is taken for the next question.
    pub(crate) fn answered(&mut self, text: &str) {
        self.tail.clear();
        if let Some(terminal) = &mut self.terminal {
            terminal.expect_echo(text);
        }
    }

    /// What the task shows last.
    pub(crate) fn prompt(&self) -> Prompt {
        if let Some(terminal) = &self.terminal {
            return terminal.prompt();
        }
        let mut plain = Vec::new();
        strip_escapes(&self.tail, &mut plain);
        let text = String::from_utf8_lossy(&plain);
        let mut lines = text.rsplit(['\n', '\r']).map(str::trim);
        let unfinished = lines.clone().next().is_some_and(|line| !line.is_empty());
        let text = lines.find(|line| !line.is_empty()).unwrap_or_default().into();
        Prompt { text, unfinished, ..Prompt::default() }
    }
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}
