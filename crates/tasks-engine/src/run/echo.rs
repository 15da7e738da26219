//! Telling a terminal's echo of typed input from the program's response.
//!
//! Line editors colour, wrap and redraw what is typed, so lines are compared without escapes and
//! white space. The typed text stays in this struct: only cursors leave it.

use std::collections::VecDeque;

use memchr::{memmem, memrchr};
use tasks_core::scan::strip_escapes;

use crate::state::Marks;

/// The most typed lines that are remembered.
const MAX_LINES: usize = 1 << 16;
/// How many of the oldest of them the next echo is compared with.
const LOOK_AHEAD: usize = 16;
/// The most separate echoes that are marked.
const MAX_ECHOES: usize = 256;
/// How much output beyond the size of the input may pass before its echo is given up on.
const MAX_WAIT_BYTES: usize = 64 << 10;
/// How much of the unfinished line before an input is kept as its prompt.
const MAX_PROMPT: usize = 256;

#[derive(Default)]
pub(super) struct Echo {
    marks: Marks,
    /// Typed lines whose echo has not come, without escapes and white space.
    expected: VecDeque<Vec<u8>>,
    /// Lines that were typed with no prompt showing, and have been echoed. A line editor that starts
    /// later shows them again, after its prompt.
    typed_ahead: VecDeque<Vec<u8>>,
    prompt: Vec<u8>,
    /// Whether this input has been seen to echo.
    confirmed: bool,
    /// Whether it was typed at a prompt. If a bare line end follows, the program hides its input.
    echo_comes_first: bool,
    /// How much more output may pass before the echo is no longer expected.
    bytes_left: usize,
    /// The unfinished line, raw. While an echo is expected it is whole, back to the input.
    line: Vec<u8>,
}

impl Echo {
    pub(super) fn marks(&self) -> &Marks {
        &self.marks
    }

    /// The bytes from [`Marks::hold`] on.
    pub(super) fn held(&self) -> Option<(u64, Vec<u8>)> {
        self.marks.hold.map(|start| (start, self.line.clone()))
    }

    /// Notes an input at `cursor`. `echoed` is the text that a terminal will echo.
    pub(super) fn input(&mut self, cursor: u64, echoed: &str) {
        self.marks = Marks { from: cursor, ..Marks::default() };
        self.prompt = visible_bytes(&std::mem::take(&mut self.line));
        self.confirmed = false;
        let first_line = echoed.split(['\r', '\n']).next().unwrap_or_default();
        self.echo_comes_first = !self.prompt.is_empty() && !first_line.trim().is_empty();
        self.typed_ahead.drain(..self.typed_ahead.len().saturating_sub(LOOK_AHEAD));
        let lines = echoed.split(['\r', '\n']).map(|line| visible_bytes(line.as_bytes()));
        self.expected.extend(lines.filter(|line| !line.is_empty()).take(MAX_LINES));
        self.expected.drain(..self.expected.len().saturating_sub(MAX_LINES));
        self.bytes_left = MAX_WAIT_BYTES + 4 * echoed.len();
    }

    /// Takes the output that begins at `cursor`.
    pub(super) fn feed(&mut self, mut cursor: u64, mut bytes: &[u8]) {
        while self.is_expecting() && !bytes.is_empty() {
            let len = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
            self.line.extend_from_slice(&bytes[..len]);
            (cursor, bytes) = (cursor + len as u64, &bytes[len..]);
            self.bytes_left = self.bytes_left.saturating_sub(len);
            self.classify_line(cursor);
        }
        if !self.is_expecting() {
            if let Some(at) = memrchr(b'\n', bytes) {
                self.line.clear();
                bytes = &bytes[at + 1..];
            }
            self.line.extend_from_slice(&bytes[bytes.len().saturating_sub(MAX_PROMPT)..]);
            self.line.drain(..self.line.len().saturating_sub(MAX_PROMPT));
        }
    }

    /// Decides about the line that so far ends at `end`.
    fn classify_line(&mut self, end: u64) {
        let (start, text) = (end - self.line.len() as u64, visible_bytes(&self.line));
        self.marks.hold = None;
        let is_repeat = |typed: &Vec<u8>| after_prompts(&text).any(|rest| rest == typed);
        let echoed = self.next().position(|typed| self.is_echo(&text, typed));
        if let Some(index) = echoed {
            let typed = self.expected.drain(..=index).next_back();
            self.typed_ahead.extend(typed.filter(|typed| self.prompt.is_empty() && *typed == text));
            self.confirmed = true;
            self.mark(start, end);
        } else if let Some(index) = self.typed_ahead.iter().take(LOOK_AHEAD).position(is_repeat) {
            self.typed_ahead.drain(..=index);
            self.mark(start, end);
        } else if self.line.ends_with(b"\n") {
            if text.is_empty() && self.marks.echoes.last().is_some_and(|echo| echo.1 == start) {
                self.mark(start, end);
            } else if text.is_empty() && self.echo_comes_first && start == self.marks.from {
                self.expected.clear();
            }
            self.line.clear();
        } else if self.may_become_echo(&text) {
            self.marks.hold = Some(start);
        }
        if self.bytes_left == 0 || self.marks.echoes.len() >= MAX_ECHOES {
            self.expected.clear();
            self.typed_ahead.clear();
            self.marks.hold = None;
        }
    }

    fn is_expecting(&self) -> bool {
        !self.expected.is_empty() || !self.typed_ahead.is_empty()
    }

    fn next(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.expected.iter().take(LOOK_AHEAD)
    }

    fn mark(&mut self, start: u64, end: u64) {
        match self.marks.echoes.last_mut() {
            Some(last) if last.1 == start => last.1 = end,
            _ => self.marks.echoes.push((start, end)),
        }
        self.line.clear();
    }

    /// The typed text alone, after a redrawn prompt or, for a later line, after any prompt.
    fn is_echo(&self, text: &[u8], typed: &[u8]) -> bool {
        text.strip_suffix(typed).is_some_and(|before| {
            before.is_empty()
                || self.confirmed
                || (!self.prompt.is_empty() && before.ends_with(&self.prompt))
        })
    }

    fn may_become_echo(&self, text: &[u8]) -> bool {
        let begins = |typed: &Vec<u8>, part: &[u8]| !part.is_empty() && typed.starts_with(part);
        let redrawn =
            memmem::rfind(text, &self.prompt).map_or(text, |at| &text[at + self.prompt.len()..]);
        let mut typed_ahead = self.typed_ahead.iter().take(LOOK_AHEAD);
        self.next().any(|typed| begins(typed, text) || begins(typed, redrawn))
            || typed_ahead.any(|typed| after_prompts(text).any(|rest| begins(typed, rest)))
    }
}

/// What follows each character with which a shell's, a REPL's or a debugger's prompt may end.
fn after_prompts(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = text.iter().take(MAX_PROMPT).enumerate().filter(|(_, byte)| b">$#%)".contains(byte));
    ends.map(|(at, _)| &text[at + 1..])
}

fn visible_bytes(raw: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    strip_escapes(raw, &mut plain);
    plain.retain(|&byte| byte > b' ');
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What patterns may see of `response`, which must be the same for every size of write.
    fn visible(prompt: &str, typed: &str, response: &str) -> String {
        let seen = [1, 3, usize::MAX].map(|size| {
            let mut echo = Echo::default();
            echo.feed(0, prompt.as_bytes());
            let start = prompt.len() as u64;
            echo.input(start, typed);
            let mut cursor = start;
            for piece in response.as_bytes().chunks(size) {
                echo.feed(cursor, piece);
                cursor += piece.len() as u64;
            }
            let Marks { echoes, hold, .. } = echo.marks;
            let shows = |at: u64| {
                hold.is_none_or(|hold| at < hold)
                    && !echoes.iter().any(|it| (it.0..it.1).contains(&at))
            };
            let text: String =
                response.chars().zip(start..).filter(|it| shows(it.1)).map(|it| it.0).collect();
            text.split_whitespace().collect::<Vec<_>>().join(" ")
        });
        assert!(seen.iter().all(|text| *text == seen[0]), "{seen:?}");
        seen[0].clone()
    }

    #[test]
    fn only_the_first_copy_is_echo() {
        assert_eq!(visible("", "hello", "hello\r\nhello\r\n"), "hello");
    }

    #[test]
    fn a_response_that_quotes_the_input_is_no_echo() {
        assert_eq!(visible("name? ", "ada", "hello ada\r\n"), "hello ada");
    }

    #[test]
    fn responses_between_the_lines_of_one_input_are_seen() {
        assert_eq!(visible(">>> ", "1+1\n2+2", "1+1\r\n2\r\n>>> 2+2\r\n4\r\n>>> "), "2 4 >>>");
    }

    #[test]
    fn a_line_typed_ahead_is_echoed_twice() {
        assert_eq!(visible("", "f()", "f()\r\nbanner\r\n>>> f()\r\n7\r\n>>> "), "banner 7 >>>");
    }

    #[test]
    fn a_long_paste_is_all_echo() {
        let paste: String = (0..400).map(|number| format!("line {number}\r\n")).collect();
        assert_eq!(visible("", &paste, &format!("{paste}ok")), "ok");
    }

    #[test]
    fn a_redrawn_line_is_echo() {
        assert_eq!(visible("> ", "ab", "\r> a\r\x1b[K> \x1b[1mab\r\nok"), "ok");
    }

    #[test]
    fn a_key_that_the_program_hides_has_no_echo() {
        assert_eq!(visible("Pick: ", "y", "\r\ny\r\n"), "y");
    }

    #[test]
    fn half_an_echo_is_held_back() {
        assert_eq!(visible("$ ", "echo done", "echo do"), "");
    }
}
