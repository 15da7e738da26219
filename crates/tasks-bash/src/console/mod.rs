//! The host's ends of a task's standard streams, and what they show.

mod keyboard;
mod keys;
mod renderer;
mod terminal;

use std::{future::pending, io};

use tasks_core::Layout;
use tasks_os::{
    streams::{self, ChildStreams, InputSource, InputWriter, OutputReader},
    tree::TreeHandle,
};

use keyboard::Keyboard;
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
    pub(crate) keyboard: Keyboard,
    tail: Vec<u8>,
}

/// What [`Console::next`] ends with.
pub(crate) enum ConsoleEvent {
    Output(Vec<u8>),
    /// The program took some of the input that was queued for it.
    InputWritten,
    /// The next stroke of an input was sent.
    KeyPressed,
}

impl Console {
    pub(crate) fn pipes(stdin: bool) -> io::Result<(Self, ChildStreams)> {
        let (input, output, child) = streams::merged_pipes(stdin)?;
        Ok((
            Self { output, input, terminal: None, keyboard: Keyboard::default(), tail: Vec::new() },
            child,
        ))
    }

    pub(crate) fn terminal() -> io::Result<(Self, ChildStreams)> {
        let Layout { rows, cols, .. } = Layout::default();
        let (pty, input, output, child) = streams::terminal(rows, cols)?;
        let terminal = Some(Box::new(Terminal::new(pty)));
        Ok((
            Self {
                output,
                input: Some(input),
                terminal,
                keyboard: Keyboard::default(),
                tail: Vec::new(),
            },
            child,
        ))
    }

    /// Reads output, writes queued input and draws the screen. Cancel-safe.
    pub(crate) async fn next(&mut self, tree: &TreeHandle) -> ConsoleEvent {
        loop {
            if let Some(writer) = &self.input {
                self.keyboard.watch(writer, tree);
            }
            let has_room = self.undrawn() < MAX_UNDRAWN;
            let draw = self.terminal.as_mut().map(|terminal| terminal.renderer.draw());
            let answers = tokio::select! {
                Some(bytes) = self.output.read(), if has_room => return ConsoleEvent::Output(bytes),
                () = or_never(self.input.as_mut().map(InputWriter::flush)) => {
                    return ConsoleEvent::InputWritten;
                }
                answers = or_never(draw) => answers,
                is_ready = self.keyboard.looked() => match &mut self.input {
                    Some(writer) if is_ready => {
                        self.keyboard.press(writer);
                        return ConsoleEvent::KeyPressed;
                    }
                    _ => continue,
                },
            };
            self.answer_queries(&answers);
        }
    }

    /// Sends an input's first stroke now, unless earlier ones wait, and the rest when they are due.
    pub(crate) fn send(&mut self, typed: Typed) {
        let Some(writer) = &mut self.input else { return };
        let was_idle = self.keyboard.is_idle();
        self.keyboard.push(typed.strokes);
        if was_idle {
            self.keyboard.press(writer);
        }
    }

    /// What the task reads from, if it may get more input and none waits to be sent.
    pub(crate) fn source(&self) -> Option<InputSource> {
        self.input.as_ref().filter(|_| self.keyboard.is_idle())?.source()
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

    /// Draws all recorded output.
    pub(crate) async fn finish_drawing(&mut self) {
        while let Some(terminal) = self.terminal.as_mut().filter(|it| it.renderer.undrawn() > 0) {
            let answers = terminal.renderer.draw().await;
            self.answer_queries(&answers);
        }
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
        self.terminal.as_ref().map_or_else(|| Prompt::after(&self.tail), |it| it.prompt())
    }
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}
