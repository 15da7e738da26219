//! A task's terminal: what its modes and its screen say together.

use std::io;

use tasks_core::{Error, Input, Layout, Result};
use tasks_os::streams::{self, TerminalModes};

use super::{Typed, renderer::Renderer};
use crate::question::Prompt;

/// How many characters of a typed line are compared with the screen.
const MAX_ECHO_CHARS: usize = 1024;

pub(crate) struct Terminal {
    pty: streams::Terminal,
    pub(super) renderer: Renderer,
    /// The row that the last typed line makes when it is echoed, without white space.
    expected_echo: String,
}

impl Terminal {
    pub(super) fn new(pty: streams::Terminal) -> Self {
        Self { pty, renderer: Renderer::new(Layout::default()), expected_echo: String::new() }
    }

    pub(crate) fn modes(&self) -> TerminalModes {
        self.pty.modes()
    }

    /// The strokes for an input, as the program wants them now.
    pub(crate) fn encode(&self, input: &Input) -> Result<Typed> {
        let view = self.renderer.view();
        Typed::for_terminal(input, view.modes, &view.prompt)
    }

    /// Whether typed text may show: by the terminal's own echo, or in a line editor or a text box.
    pub(crate) fn echoes(&self) -> bool {
        let (modes, prompt) = (self.modes(), &self.renderer.view().prompt);
        modes.echo || !modes.whole_lines && (prompt.unfinished || prompt.hidden_cursor)
    }

    /// A zero keeps that dimension.
    pub(crate) async fn resize(&mut self, rows: u16, cols: u16) -> Result<()> {
        for (name, side) in [("rows", rows), ("cols", cols)] {
            if side != 0 && !Layout::SIDES.contains(&side) {
                let (least, most) = Layout::SIDES.into_inner();
                return Err(Error::invalid(format!("{name} is {side}; use {least} to {most}")));
            }
        }
        let layout = self
            .renderer
            .resize(rows, cols)
            .await
            .ok_or_else(|| io::Error::other("no thread is free"));
        let resized = layout.and_then(|layout| self.pty.resize(layout.rows, layout.cols));
        resized.map_err(|error| Error::unavailable(format!("cannot resize the terminal: {error}")))
    }

    pub(super) fn expect_echo(&mut self, typed: &str) {
        let prompt = &self.renderer.view().prompt;
        let mut lines = typed.trim_end().rsplit(['\r', '\n']);
        let last = lines.next().unwrap_or_default();
        if !last.is_empty() {
            let before =
                if prompt.unfinished && lines.next().is_none() { &prompt.text } else { "" };
            self.expected_echo =
                visible(before).chain(visible(last)).take(MAX_ECHO_CHARS).collect();
        }
    }

    pub(super) fn prompt(&self) -> Prompt {
        let (mut prompt, modes) = (self.renderer.view().prompt.clone(), self.modes());
        prompt.secret = modes.whole_lines && !modes.echo;
        let is_echo = visible(&prompt.text).take(MAX_ECHO_CHARS).eq(self.expected_echo.chars());
        if is_echo && !prompt.unfinished {
            prompt.text.clear();
        }
        prompt
    }
}

fn visible(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}
