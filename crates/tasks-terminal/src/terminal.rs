//! What each control does to a screen, as on an xterm.

use std::{io::Write, mem};

use tasks_core::Layout;
use unicode_width::UnicodeWidthChar;

use crate::{
    Line,
    screen::Screen,
    token::{self, Token},
};

/// How much is kept of a sequence that has yet to end. Those that have an effect are far shorter.
const MAX_UNFINISHED: usize = 256;
/// The most bytes of answers that wait to be taken.
const MAX_ANSWERS: usize = 4 << 10;

/// What a program has asked of its terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    /// The other of the two sets of bytes for the arrow keys.
    pub application_cursor: bool,
    /// Marks around pasted text.
    pub bracketed_paste: bool,
    /// No cursor on the screen.
    pub hidden_cursor: bool,
    /// New characters push the rest of their row to the right.
    inserts: bool,
    /// Rows count from the top of the scrolling region.
    relative_rows: bool,
}

/// A screen, and the output that has been drawn on it. It keeps no colours.
#[derive(Clone, Debug)]
pub struct Terminal {
    screen: Screen,
    modes: Modes,
    /// The cursor of the log after the last byte fed.
    cursor: u64,
    /// The start of a character or a sequence that the next bytes go on with.
    unfinished: Vec<u8>,
    /// The saved row and column, of the main and of the alternate screen.
    saved: [(usize, usize); 2],
    last_printed: Option<char>,
    /// Whether the cursor has jumped to the top row, and nothing was printed since. A program that
    /// steps there, or prints, redraws its own lines. One that erases from there clears the screen.
    jumped_to_top: bool,
    answers: Vec<u8>,
}

impl Terminal {
    /// A blank terminal, for the output from this cursor of the log on.
    pub fn new(layout: Layout, cursor: u64) -> Self {
        let mut terminal = Self {
            screen: Screen::new(2, 2),
            modes: Modes::default(),
            cursor,
            unfinished: Vec::new(),
            saved: [(0, 0); 2],
            last_printed: None,
            jumped_to_top: false,
            answers: Vec::new(),
        };
        terminal.set_layout(layout);
        if cursor > 0 {
            // The true row is unknown until the screen scrolls. This one is furthest from the
            // titles and status bars that programs put at the edges.
            terminal.screen.row = terminal.screen.region.start.midpoint(terminal.screen.region.end);
        }
        terminal
    }

    /// The cursor of the log after the last byte fed.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// The modes in force.
    pub fn modes(&self) -> Modes {
        self.modes
    }

    /// The layout in force, as of [`cursor`](Self::cursor).
    pub fn layout(&self) -> Layout {
        let Screen { rows, cols, region, hidden, .. } = &self.screen;
        let mut layout = Layout::new(rows.len() as u16, *cols as u16);
        layout.fixed_rows = (region.start as u16, (rows.len() - region.end) as u16);
        (layout.alternate, layout.cursor) = (hidden.is_some(), self.cursor);
        layout
    }

    /// Takes on a layout. A side that is out of [`Layout::SIDES`] counts as the nearest in it.
    pub fn set_layout(&mut self, layout: Layout) {
        let (least, most) = Layout::SIDES.into_inner();
        let [rows, cols] = [layout.rows, layout.cols].map(|side| side.clamp(least, most).into());
        let old_region = self.screen.region.clone();
        self.screen.resize(rows, cols);
        self.screen.show_alternate(layout.alternate);
        let (above, below) = layout.fixed_rows;
        self.set_region(above.into(), rows.saturating_sub(below.into()));
        if self.screen.region != old_region {
            // The output that set this region was not drawn here, so the cursor may be where the true
            // one never was. Below the region, it would stay on one row for good.
            let last = self.screen.region.end - 1;
            self.screen.row = self.screen.row.min(last);
            self.saved.iter_mut().for_each(|(row, _)| *row = last.min(*row));
        }
    }

    /// Draws output, and hands each line that leaves the screen to `history`.
    pub fn feed(&mut self, output: &[u8], history: &mut dyn FnMut(Line)) {
        self.cursor += output.len() as u64;
        let mut joined = mem::take(&mut self.unfinished);
        joined.extend_from_slice(output);
        let mut rest = &joined[..];
        loop {
            if !self.screen.history.is_empty() {
                self.screen.history.drain(..).for_each(&mut *history);
            }
            self.screen.now = self.cursor - rest.len() as u64;
            let appended;
            (appended, rest) = rest.split_at(self.screen.append(rest));
            if let Some(&last) = appended.last() {
                (self.last_printed, self.jumped_to_top) = (Some(last.into()), false);
            }
            let Some((token, length)) = token::next(rest) else { break };
            rest = &rest[length..];
            self.screen.now = self.cursor - rest.len() as u64;
            self.apply(token);
        }
        self.unfinished = rest[..rest.len().min(MAX_UNFINISHED)].to_vec();
    }

    /// Goes on at a later cursor, after output that is missing. The screen is cleared.
    pub fn skip_to(&mut self, cursor: u64) {
        self.screen.clear();
        self.screen.column = 0;
        (self.cursor, self.unfinished) = (cursor, Vec::new());
    }

    /// The answers to the queries that were fed. Programs stall without them.
    pub fn take_answers(&mut self) -> Vec<u8> {
        mem::take(&mut self.answers)
    }

    /// The lines that show, from the top.
    pub fn lines(&self) -> Vec<Line> {
        self.screen.lines()
    }

    /// The text of each row, with no spaces at its end.
    pub fn rows(&self) -> impl DoubleEndedIterator<Item = String> + ExactSizeIterator {
        self.screen.rows.iter().map(|row| row.shown(self.screen.cols))
    }

    /// The row and the column of the terminal's own cursor, from zero.
    pub fn caret(&self) -> (usize, usize) {
        (self.screen.row, self.screen.column.min(self.screen.cols - 1))
    }

    /// The text of a row, after that of the rows on the screen that wrap into it.
    pub fn line_at(&self, row: usize) -> String {
        let (rows, mut text) = (&self.screen.rows, String::new());
        let above = rows.range(..row).rev().take_while(|row| row.wrapped).count();
        rows.range(row - above..=row).for_each(|row| row.write_to(&mut text, 0..usize::MAX));
        text
    }

    pub(crate) fn mark_read(&mut self) {
        self.screen.mark_read();
    }

    fn apply(&mut self, token: Token<'_>) {
        match token {
            Token::Print('\t') => self.screen.tab(),
            Token::Print(c) => {
                self.screen.print(c, self.modes.inserts);
                self.last_printed = Some(c);
            }
            Token::LineFeed | Token::Escape(b'D') | Token::Unprintable('\x0b' | '\x0c') => {
                self.screen.line_feed();
            }
            Token::Escape(b'E') => {
                self.screen.column = 0;
                self.screen.line_feed();
            }
            Token::Escape(b'M') => self.screen.reverse_line_feed(),
            Token::Escape(b'c') => self.reset(),
            Token::Csi(action, first, second) => self.control(action, first, second),
            Token::Private(b'?', modes, action @ (b'h' | b'l')) => {
                token::numbers(modes).for_each(|mode| self.set_mode(mode, action == b'h'));
            }
            Token::Private(prefix, parameters, action) => {
                self.answer(Some(prefix), token::numbers(parameters).next().unwrap_or(0), action);
            }
            Token::Escape(_) | Token::Unprintable(_) | Token::Invisible => {}
        }
        self.jumped_to_top = match token {
            Token::Csi(b'H' | b'f' | b'd', row, _) => row <= 1,
            Token::Csi(b'A' | b'F', count, _) => count >= self.screen.rows.len(),
            Token::Print(_) | Token::LineFeed => false,
            _ => self.jumped_to_top,
        };
    }

    fn control(&mut self, action: u8, first: usize, second: usize) {
        let ((row, column), count) = (self.caret(), first.max(1));
        let screen = &mut self.screen;
        let (rows, cols) = (screen.rows.len(), screen.cols);
        // After the last column is written, erasing to the right leaves that character.
        let (rest, next) = (screen.column..usize::MAX, screen.column..screen.column + count);
        match (action, first) {
            (b'A' | b'F', _) => screen.move_towards(row.saturating_sub(count)),
            (b'B' | b'E' | b'e', _) => screen.move_towards(row + count),
            (b'C' | b'a', _) => screen.move_to(row, column + count),
            (b'D', _) => screen.move_to(row, column.saturating_sub(count)),
            (b'G' | b'`', _) => screen.move_to(row, count - 1),
            (b'H' | b'f', _) => self.jump(count - 1, second.saturating_sub(1)),
            (b'd', _) => self.jump(count - 1, column),
            (b'Z', _) => screen.tab_back(count),
            (b'J', 2) => screen.clear(),
            (b'J', 0) if self.jumped_to_top && (row, column) == (0, 0) => screen.clear(),
            (b'J', 1) if screen.is_blank_after_cursor() => screen.clear(),
            (b'J', 0) => {
                screen.erase(rest);
                screen.erase_rows(row + 1..rows);
            }
            (b'J', 1) => {
                screen.erase_rows(0..row);
                screen.erase(0..column + 1);
            }
            (b'K', 0) => screen.erase(rest),
            (b'K', 1) => screen.erase(0..column + 1),
            (b'K', 2) => screen.erase(0..usize::MAX),
            (b'X', _) => screen.erase(next),
            (b'P', _) => screen.edit(|row, now| row.delete(next, now)),
            (b'@', _) => screen.edit(|row, now| row.insert(next.start, count, cols, now)),
            (b'L' | b'M', _) => screen.shift_rows(count, action == b'L'),
            (b'S', _) => screen.scroll_up(count),
            (b'T', _) => screen.scroll_down(count),
            (b'b', _) => self.repeat(count),
            (b'r', _) => {
                self.set_region(count - 1, if second == 0 { rows } else { second.min(rows) });
                self.jump(0, 0);
            }
            (b's', _) => self.save(),
            (b'u', _) => self.restore(),
            (b'h' | b'l', 4) => self.modes.inserts = action == b'h',
            _ => self.answer(None, first, action),
        }
        if matches!(action, b'E' | b'F') {
            self.screen.column = 0;
        }
    }

    fn set_mode(&mut self, mode: usize, on: bool) {
        match mode {
            1 => self.modes.application_cursor = on,
            6 => {
                self.modes.relative_rows = on;
                self.jump(0, 0);
            }
            7 => self.screen.wraps = on,
            25 => self.modes.hidden_cursor = !on,
            47 | 1047 => self.screen.show_alternate(on),
            1049 if on == self.screen.hidden.is_some() => {}
            1049 if on => {
                self.save();
                self.screen.show_alternate(true);
            }
            1049 => {
                self.screen.show_alternate(false);
                self.restore();
            }
            2004 => self.modes.bracketed_paste = on,
            _ => {}
        }
    }

    fn answer(&mut self, prefix: Option<u8>, first: usize, action: u8) {
        if self.answers.len() >= MAX_ANSWERS {
            return;
        }
        let ((row, column), Layout { rows, cols, .. }) = (self.caret(), self.layout());
        let (row, column, answers) = (row + 1, column + 1, &mut self.answers);
        let _ = match (prefix, first, action) {
            (None, 5, b'n') => write!(answers, "\x1b[0n"),
            (None, 6, b'n') => write!(answers, "\x1b[{row};{column}R"),
            (Some(b'?'), 6, b'n') => write!(answers, "\x1b[?{row};{column}R"),
            (None, 0, b'c') => write!(answers, "\x1b[?1;2c"),
            (Some(b'>'), 0, b'c') => write!(answers, "\x1b[>0;0;0c"),
            (None, 18, b't') => write!(answers, "\x1b[8;{rows};{cols}t"),
            _ => Ok(()),
        };
    }

    fn jump(&mut self, row: usize, column: usize) {
        let region = &self.screen.region;
        let within = (region.start + row).min(region.end - 1);
        self.screen.move_to(if self.modes.relative_rows { within } else { row }, column);
    }

    /// A repeat stops at the right edge, as in tmux. That bounds its cost.
    fn repeat(&mut self, count: usize) {
        let Some(c) = self.last_printed else { return };
        let room = (self.screen.cols - self.screen.column) / c.width().unwrap_or(1).max(1);
        (0..count.min(room)).for_each(|_| self.screen.print(c, false));
    }

    fn set_region(&mut self, top: usize, end: usize) {
        if top + 1 < end {
            self.screen.region = top..end;
        }
    }

    fn save(&mut self) {
        let screen = &self.screen;
        self.saved[usize::from(screen.hidden.is_some())] = (screen.row, screen.column);
    }

    fn restore(&mut self) {
        let screen = &mut self.screen;
        let (row, column) = self.saved[usize::from(screen.hidden.is_some())];
        screen.move_to(row, column);
        screen.column = column.min(screen.cols);
    }

    fn reset(&mut self) {
        let screen = &mut self.screen;
        screen.show_alternate(false);
        screen.clear();
        screen.move_to(0, 0);
        (screen.region, screen.wraps) = (0..screen.rows.len(), true);
        (self.modes, self.saved) = (Modes::default(), [(0, 0); 2]);
    }
}
