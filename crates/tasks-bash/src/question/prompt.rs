//! What a task shows last, which may be a question.

use tasks_core::scan::strip_escapes;
use tasks_terminal::Terminal;

use super::menu;

/// The longest question that is passed on, in bytes. Its end is what matters.
const MAX_QUESTION_BYTES: usize = 300;
/// How much of the end of a line counts as its prompt.
const MAX_PROMPT_BYTES: usize = 8 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Prompt {
    /// The last line that is not blank, or what a menu asks.
    pub(crate) text: String,
    /// Whether the cursor is still on that line.
    pub(crate) unfinished: bool,
    /// Whether the terminal takes lines without echo, as for a password.
    pub(crate) secret: bool,
    pub(crate) full_screen: bool,
    pub(crate) hidden_cursor: bool,
}

impl Prompt {
    /// The line at the cursor, or else the last one above it that shows anything.
    pub(crate) fn on(terminal: &Terminal) -> Self {
        let (cursor, hidden_cursor) = (terminal.caret().0, terminal.modes().hidden_cursor);
        let rows: Vec<_> = terminal.rows().collect();
        let last = rows[..=cursor].iter().rposition(|row| !row.is_empty());
        // A program may leave the cursor hidden after its menu, and ask a plain question.
        let asks = rows[cursor].starts_with(char::is_alphabetic)
            && rows[cursor].ends_with(['?', ':', ']']);
        let is_plain = asks && rows[cursor + 1..].iter().all(String::is_empty);
        let text = match last {
            _ if hidden_cursor && !is_plain => menu::question(&rows),
            Some(last) => terminal.line_at(last),
            None => String::new(),
        };
        Self {
            text: end_of(text.trim(), MAX_PROMPT_BYTES).to_owned(),
            unfinished: last == Some(cursor),
            full_screen: terminal.layout().alternate,
            hidden_cursor,
            secret: false,
        }
    }

    /// The last line that is not blank in the raw output of a pipe.
    pub(crate) fn after(output: &[u8]) -> Self {
        let mut plain = Vec::new();
        strip_escapes(output, &mut plain);
        let text = String::from_utf8_lossy(&plain);
        let mut lines = text.rsplit(['\n', '\r']).map(str::trim);
        let unfinished = lines.clone().next().is_some_and(|line| !line.is_empty());
        let text = lines.find(|line| !line.is_empty()).unwrap_or_default().into();
        Self { text, unfinished, ..Self::default() }
    }

    pub(super) fn ends_like_a_prompt(&self) -> bool {
        self.unfinished && self.text.ends_with(['?', ':', '>', ']', ')', '$', '#', '›', '❯'])
    }

    /// Whether `later` is the same question: a countdown, say, or a display that refreshes.
    /// If the output has `scrolled`, a prompt with other numbers is another question.
    pub(super) fn is_redrawn_as(&self, later: &Self, scrolled: bool) -> bool {
        let words = |it: &Self| it.text.replace(|c: char| !c.is_alphabetic(), "");
        let painted = |it: &Self| it.full_screen || it.hidden_cursor;
        let is_new = scrolled && later.unfinished && self.text != later.text;
        words(self) == words(later) && !is_new || painted(self) && painted(later)
    }

    pub(super) fn question(&self) -> String {
        match end_of(&self.text, MAX_QUESTION_BYTES) {
            "" => "(it reads its input, and shows no prompt)".into(),
            text => text.replace(char::is_control, " "),
        }
    }
}

fn end_of(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

#[cfg(test)]
mod tests {
    use tasks_core::Layout;

    use super::*;

    #[test]
    fn a_wrapped_prompt_is_whole() {
        let (mut terminal, question) = (Terminal::new(Layout::default(), 0), "Really? ".repeat(20));
        for (output, unfinished) in
            [(format!("before\r\n{question}"), true), ("\r\n\r\n".into(), false)]
        {
            terminal.feed(output.as_bytes(), &mut drop);
            let prompt = Prompt::on(&terminal);
            assert_eq!((&*prompt.text, prompt.unfinished), (question.trim(), unfinished));
        }
    }

    #[test]
    fn a_plain_question_after_a_menu_is_the_prompt() {
        let mut terminal = Terminal::new(Layout::default(), 0);
        terminal.feed(b"\x1b[?25l? Where\r\n> prod\r\n  test\r\nSure? [y/N] ", &mut drop);
        assert_eq!(Prompt::on(&terminal).text, "Sure? [y/N]");
    }

    #[test]
    fn a_long_question_keeps_its_end() {
        let question = Prompt::after(format!("{}\x01ok?", "é".repeat(400)).as_bytes()).question();
        assert!(question.len() <= MAX_QUESTION_BYTES && question.ends_with("é ok?"), "{question}");
    }
}
