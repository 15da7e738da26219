//! What a terminal shows, and what it answers when a program asks about it.

use std::{
    io::Write,
    mem,
    num::NonZeroU16,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use tasks_core::{Error, Result};

use super::decoder::Decoder;
use crate::question::Prompt;

/// Every cell takes memory, and a wide character takes two.
const SIDES: RangeInclusive<u16> = 2..=1000;
const MENU_ROWS: usize = 8;
/// How much of a wrapped line counts as its prompt.
const MAX_PROMPT_CELLS: usize = 8192;
/// The most text that is drawn between two looks at the clock.
const MAX_PIECE_BYTES: usize = 256;
/// It makes the character before it an emoji, which is two cells wide.
const EMOJI_SELECTOR: char = '\u{fe0f}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Size {
    rows: NonZeroU16,
    cols: NonZeroU16,
}

impl Size {
    pub(super) const DEFAULT: Self =
        Self { rows: NonZeroU16::new(40).unwrap(), cols: NonZeroU16::new(120).unwrap() };

    /// Rows, then columns.
    pub(super) fn get(self) -> (u16, u16) {
        (self.rows.get(), self.cols.get())
    }

    /// A zero keeps that dimension.
    pub(super) fn with(self, rows: u16, cols: u16) -> Result<Self> {
        let side = |name, wanted, now| match NonZeroU16::new(wanted) {
            None => Ok(now),
            Some(side) if SIDES.contains(&wanted) => Ok(side),
            Some(_) => {
                let (least, most) = SIDES.into_inner();
                Err(Error::invalid(format!("{name} is {wanted}; use {least} to {most}")))
            }
        };
        Ok(Self { rows: side("rows", rows, self.rows)?, cols: side("cols", cols, self.cols)? })
    }
}

/// The result of [`Screen::draw`].
#[derive(Default)]
pub(super) struct Drawn {
    /// The answers to the queries that were drawn.
    pub(super) answers: Vec<u8>,
    /// How many bytes are left for the next call.
    pub(super) backlog: usize,
    pub(super) view: View,
}

/// What input and questions need to know of the screen. It is small, whatever the screen's size.
#[derive(Default)]
pub(super) struct View {
    pub(super) prompt: Prompt,
    /// Whether the program wants the other of the two sets of bytes for the arrow keys.
    pub(super) application_cursor: bool,
}

/// An emulated screen, with no scrollback: the log has that. Its methods can be slow.
pub(super) struct Screen {
    parser: vt100::Parser<Answers>,
    decoder: Decoder,
    backlog: String,
}

impl Screen {
    pub(super) fn new() -> Self {
        let Size { rows, cols } = Size::DEFAULT;
        let parser = vt100::Parser::new_with_callbacks(rows, cols, 0, Answers(Vec::new()));
        Self { parser, decoder: Decoder::default(), backlog: String::new() }
    }

    pub(super) fn resize(&mut self, size: Size) {
        self.parser.set_size(size.rows, size.cols);
    }

    /// Draws what earlier calls left, and then `output`, until `time` is up. It overruns that by at
    /// most one piece, whose cost the screen's size bounds.
    pub(super) fn draw(&mut self, output: &[u8], time: Duration) -> Drawn {
        let (began, mut text) = (Instant::now(), mem::take(&mut self.backlog));
        self.decoder.decode(output, &mut text);
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let piece;
            (piece, rest) = split_first_piece(rest);
            self.draw_piece(piece);
            if began.elapsed() >= time {
                break;
            }
        }
        self.backlog = rest.into();
        let application_cursor = self.parser.screen().application_cursor();
        Drawn {
            answers: mem::take(&mut self.parser.callbacks_mut().0),
            backlog: rest.len(),
            view: View { prompt: self.prompt(), application_cursor },
        }
    }

    fn draw_piece(&mut self, piece: &str) {
        // vt100 can panic after it has widened a character in the last column, so that stays narrow.
        let screen = self.parser.screen();
        let at_margin = screen.cursor_position().1 >= screen.size().1.get();
        let piece = piece.strip_prefix(EMOJI_SELECTOR).filter(|_| at_margin).unwrap_or(piece);
        self.parser.process(piece.as_bytes());
    }

    /// One line for each row, down to the last that shows anything.
    pub(super) fn text(&self) -> String {
        let rows: Vec<_> = self.rows().collect();
        let used = rows.iter().rposition(|row| !row.trim().is_empty()).map_or(0, |last| last + 1);
        rows[..used].iter().flat_map(|row| [row.trim_end(), "\n"]).collect()
    }

    /// The line at the cursor, or else the last one above it that shows anything.
    fn prompt(&self) -> Prompt {
        let screen = self.parser.screen();
        let cursor = usize::from(screen.cursor_position().0);
        let rows: Vec<_> = self.rows().take(cursor + 1).collect();
        let last = rows.iter().rposition(|row| !row.trim().is_empty());
        let text = match last {
            None => String::new(),
            // A menu hides the cursor, and has its question above its choices.
            Some(last) if screen.hide_cursor() => {
                let menu = rows[last.saturating_sub(MENU_ROWS - 1)..=last].join(" ");
                menu.split_whitespace().collect::<Vec<_>>().join(" ")
            }
            Some(last) => {
                let above =
                    (0..last).rev().take(MAX_PROMPT_CELLS / usize::from(screen.size().1.get()));
                let wrapped = above.take_while(|&row| screen.row_wrapped(row as u16));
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

    fn rows(&self) -> impl Iterator<Item = String> {
        let screen = self.parser.screen();
        screen.rows(0, screen.size().1.get())
    }
}

/// Splits off a short piece in which an escape or an emoji selector can only come first.
fn split_first_piece(text: &str) -> (&str, &str) {
    let (first, limit) = (text.ceil_char_boundary(1), text.ceil_char_boundary(MAX_PIECE_BYTES));
    let before = |end: usize, c: char| text[first..end].find(c).map_or(end, |at| first + at);
    text.split_at(before(before(limit, '\x1b'), EMOJI_SELECTOR))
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

    fn draw_all(screen: &mut Screen, output: impl AsRef<[u8]>) -> Drawn {
        screen.draw(output.as_ref(), Duration::MAX)
    }

    #[test]
    fn drawing_stops_after_one_escape_once_its_time_is_up_and_goes_on_later() {
        for escape in ["\x1b[65535b", "\x1bc", "\x1b[2J", "\x1b[?1049h", "\x1b[999L", "\x1b[999S"] {
            let (mut sliced, mut whole) = (Screen::new(), Screen::new());
            let output = format!("{escape}x").repeat(3);
            draw_all(&mut whole, &output);
            let backlogs =
                [output.as_bytes(), b"", b""].map(|it| sliced.draw(it, Duration::ZERO).backlog);
            assert_eq!(backlogs, [2, 1, 0].map(|left| left * output.len() / 3));
            assert_eq!(sliced.text(), whole.text());
        }
    }

    #[test]
    fn drawing_stops_within_plain_text_too() {
        let drawn = Screen::new().draw(&[b'\n'; 1000], Duration::ZERO);
        assert_eq!(drawn.backlog, 1000 - MAX_PIECE_BYTES);
    }

    #[test]
    fn combining_characters_and_a_wrapped_prompt_are_bounded() {
        let mut screen = Screen::new();
        let piled = draw_all(&mut screen, format!("e{}", "\u{301}".repeat(10_000))).view.prompt;
        assert!(piled.text.starts_with("e\u{301}") && piled.text.len() < 32, "{piled:?}");
        screen.resize(Size::DEFAULT.with(200, 200).unwrap());
        let wrapped = draw_all(&mut screen, "x\x1b[30000b?").view.prompt.text;
        assert!(wrapped.ends_with("x?") && wrapped.len() <= MAX_PROMPT_CELLS + 200);
    }

    #[test]
    fn an_emoji_is_kept_whole_and_one_in_the_last_corner_does_no_harm() {
        let mut screen = Screen::new();
        screen.resize(Size::DEFAULT.with(3, 3).unwrap());
        draw_all(&mut screen, "\x1b[9;9H❤\u{fe0f}\u{301}\x1b[9@\x1bMa\x1bc❤\u{fe0f}!");
        assert_eq!(screen.text(), "❤\u{fe0f}!\n");
    }

    #[test]
    fn queries_are_answered_from_where_they_stand_however_they_are_split() {
        let mut screen = Screen::new();
        let output = b"ab\x1b[6n\r\n\x1b[6n\x1b[c\x1b[>c\x1b[5n\x1b[18t";
        let answers: Vec<u8> =
            output.iter().flat_map(|&byte| draw_all(&mut screen, [byte]).answers).collect();
        assert_eq!(answers, b"\x1b[1;3R\x1b[2;1R\x1b[?1;2c\x1b[>0;0;0c\x1b[0n\x1b[8;40;120t");
    }

    #[test]
    fn a_wrapped_prompt_is_whole() {
        let (mut screen, question) = (Screen::new(), "Really? ".repeat(20));
        draw_all(&mut screen, format!("before\r\n{question}"));
        assert_eq!(
            (screen.prompt().text, screen.prompt().unfinished),
            (question.trim().into(), true)
        );
        draw_all(&mut screen, b"\r\n\r\n");
        assert_eq!(
            (screen.prompt().text, screen.prompt().unfinished),
            (question.trim().into(), false)
        );
    }

    #[test]
    fn a_menu_s_prompt_includes_its_question() {
        let mut screen = Screen::new();
        draw_all(&mut screen, b"\x1b[?25lFramework?\r\n> Vue\r\n  React\r\n");
        assert_eq!(screen.prompt().text, "Framework? > Vue React");
    }

    #[test]
    fn a_size_out_of_range_is_refused_and_a_zero_keeps_its_side() {
        assert!(Size::DEFAULT.with(10, 60_000).unwrap_err().to_string().contains("cols"));
        assert_eq!(Size::DEFAULT.with(0, 80).unwrap().get(), (40, 80));
    }

    const PIECES: &[&str] = &[
        "a",
        "漢",
        "❤\u{fe0f}",
        "\u{fe0f}",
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
                screen.resize(Size::DEFAULT.with(rows, cols).unwrap());
                draw_all(&mut screen, pieces.concat());
                prop_assert!(screen.text().lines().count() <= rows.into());
                prop_assert!(!screen.prompt().text.contains('\n'));
            }
        }
    }
}
