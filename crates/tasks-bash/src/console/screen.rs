//! What a terminal shows, and what it answers when a program asks about it.

use std::{io::Write, mem, num::NonZeroU16, ops::RangeInclusive};

use tasks_core::{Error, Result};

use crate::question::Prompt;

const ROWS: NonZeroU16 = NonZeroU16::new(40).unwrap();
const COLS: NonZeroU16 = NonZeroU16::new(120).unwrap();
/// Every cell takes memory, and a wide character takes two.
const SIDES: RangeInclusive<u16> = 2..=1000;
const MENU_ROWS: usize = 8;

/// An emulated screen, with no scrollback: the log has that.
pub(crate) struct Screen(vt100::Parser<Answers>);

impl Screen {
    pub(super) fn new() -> Self {
        Self(vt100::Parser::new_with_callbacks(ROWS, COLS, 0, Answers(Vec::new())))
    }

    /// Draws output, and returns the answers to the queries in it.
    pub(super) fn draw(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.0.process(bytes);
        mem::take(&mut self.0.callbacks_mut().0)
    }

    /// Rows, then columns.
    pub(super) fn size(&self) -> (u16, u16) {
        let (rows, cols) = self.0.screen().size();
        (rows.get(), cols.get())
    }

    pub(super) fn resize(&mut self, rows: u16, cols: u16) -> Result<()> {
        let side = |name, wanted, now| match NonZeroU16::new(wanted) {
            None => Ok(now),
            Some(side) if SIDES.contains(&wanted) => Ok(side),
            Some(_) => {
                let (least, most) = SIDES.into_inner();
                Err(Error::invalid(format!("{name} is {wanted}; use {least} to {most}")))
            }
        };
        let now = self.0.screen().size();
        self.0.set_size(side("rows", rows, now.0)?, side("cols", cols, now.1)?);
        Ok(())
    }

    pub(crate) fn application_cursor(&self) -> bool {
        self.0.screen().application_cursor()
    }

    /// One line for each row, down to the last that shows anything.
    pub(crate) fn text(&self) -> String {
        let rows = self.rows();
        let used = rows.iter().rposition(|row| !row.is_empty()).map_or(0, |last| last + 1);
        rows[..used].iter().flat_map(|row| [row, "\n"]).collect()
    }

    /// The line at the cursor, or else the last one above it that shows anything.
    pub(super) fn prompt(&self) -> Prompt {
        let screen = self.0.screen();
        let rows = self.rows_as_drawn();
        let cursor = usize::from(screen.cursor_position().0);
        let last = rows.iter().take(cursor + 1).rposition(|row| !row.trim().is_empty());
        let text = match last {
            None => String::new(),
            // A menu hides the cursor, and has its question above its choices.
            Some(last) if screen.hide_cursor() => {
                let menu = rows[last.saturating_sub(MENU_ROWS - 1)..=last].join(" ");
                menu.split_whitespace().collect::<Vec<_>>().join(" ")
            }
            Some(last) => {
                let wrapped = (0..last).rev().take_while(|&row| screen.row_wrapped(row as u16));
                rows[last - wrapped.count()..=last].concat().trim().into()
            }
        };
        Prompt {
            text,
            unfinished: last == Some(cursor),
            full_screen: screen.alternate_screen(),
            hidden_cursor: screen.hide_cursor(),
            secret: false,
        }
    }

    fn rows(&self) -> Vec<String> {
        self.rows_as_drawn().iter().map(|row| row.trim_end().into()).collect()
    }

    fn rows_as_drawn(&self) -> Vec<String> {
        self.0.screen().rows(0, self.size().1).collect()
    }
}

/// The answers that are due. Programs stall without them.
struct Answers(Vec<u8>);

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        command: char,
    ) {
        let ((row, col), (rows, cols)) = (screen.cursor_position(), screen.size());
        let (row, col) = (row + 1, (col + 1).min(cols.get()));
        let first = params.first().and_then(|param| param.first()).copied().unwrap_or(0);
        let _ = match (prefix, first, command) {
            (None, 5, 'n') => write!(self.0, "\x1b[0n"),
            (None, 6, 'n') => write!(self.0, "\x1b[{row};{col}R"),
            (Some(b'?'), 6, 'n') => write!(self.0, "\x1b[?{row};{col}R"),
            (None, 0, 'c') => write!(self.0, "\x1b[?1;2c"),
            (Some(b'>'), 0, 'c') => write!(self.0, "\x1b[>0;0;0c"),
            (None, 18, 't') => write!(self.0, "\x1b[8;{rows};{cols}t"),
            _ => Ok(()),
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    #[test]
    fn queries_are_answered_from_where_they_stand_however_they_are_split() {
        let mut screen = Screen::new();
        let output = b"ab\x1b[6n\r\n\x1b[6n\x1b[c\x1b[>c\x1b[5n\x1b[18t";
        let answers: Vec<u8> = output.iter().flat_map(|&byte| screen.draw(&[byte])).collect();
        assert_eq!(answers, b"\x1b[1;3R\x1b[2;1R\x1b[?1;2c\x1b[>0;0;0c\x1b[0n\x1b[8;40;120t");
    }

    #[test]
    fn a_wrapped_prompt_is_whole() {
        let (mut screen, question) = (Screen::new(), "Really? ".repeat(20));
        screen.draw(format!("before\r\n{question}").as_bytes());
        assert_eq!(
            (screen.prompt().text, screen.prompt().unfinished),
            (question.trim().into(), true)
        );
        screen.draw(b"\r\n\r\n");
        assert_eq!(
            (screen.prompt().text, screen.prompt().unfinished),
            (question.trim().into(), false)
        );
    }

    #[test]
    fn a_menu_s_prompt_includes_its_question() {
        let mut screen = Screen::new();
        screen.draw(b"\x1b[?25lFramework?\r\n> Vue\r\n  React\r\n");
        assert_eq!(screen.prompt().text, "Framework? > Vue React");
    }

    #[test]
    fn a_size_out_of_range_changes_nothing() {
        let mut screen = Screen::new();
        assert!(screen.resize(10, 60_000).unwrap_err().to_string().contains("cols"));
        screen.resize(0, 80).unwrap();
        assert_eq!(screen.size(), (40, 80));
    }

    const PIECES: &[&str] = &[
        "a",
        "漢",
        "\u{301}",
        "\r",
        "\n",
        "\t",
        "\x08",
        "\x1b[9@",
        "\x1b[P",
        "\x1b[9L",
        "\x1b[M",
        "\x1b[99;99H",
        "\x1b[H",
        "\x1b[2;3r",
        "\x1b[?6h",
        "\x1b[?1049h",
        "\x1b[?1049l",
        "\x1b7",
        "\x1b8",
        "\x1bM",
        "\x1b[K",
        "\x1b[1J",
        "\x1b[9X",
        "\x1b[9b",
        "\x1b[6n",
        "\x1b[S",
        "\x1b[T",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_screen_keeps_its_size_whatever_is_drawn(
            steps in vec((2..6_u16, 2..6_u16, vec(select(PIECES), 0..20)), 1..5),
        ) {
            let mut screen = Screen::new();
            for (rows, cols, pieces) in steps {
                screen.resize(rows, cols).unwrap();
                screen.draw(pieces.concat().as_bytes());
                prop_assert!(screen.text().lines().count() <= rows.into());
                prop_assert!(!screen.prompt().text.contains('\n'));
            }
        }
    }
}
