//! Playing the raw output of a pipe onto an endless page, to get the text that a person would have seen.

use tasks_terminal::token::{self, Token};

/// The longest unfinished sequence that is left for the next read.
const HELD_BACK: usize = 4 << 10;

/// Edits that shift or blank cells apply to rows up to this wide, which bounds their cost.
const EDITABLE: usize = 4 << 10;

/// How many blanks cursor movement may add in all, which bounds the memory of a rendering.
const PADDING: usize = 256 << 10;

#[derive(Debug)]
pub(crate) struct Rendering {
    /// In the order of their [`start`](Line::start)s.
    pub(crate) lines: Vec<Line>,
    /// Whether the last line has yet to end.
    pub(crate) unfinished: bool,
    /// How many raw bytes it stands for.
    pub(crate) length: usize,
}

#[derive(Debug)]
pub(crate) struct Line {
    /// Without a line end.
    pub(crate) text: String,
    /// The offset of the raw byte at which the line began.
    pub(crate) start: usize,
    /// Lines are shown in the order of this number.
    pub(crate) place: usize,
}

/// Renders `raw`. Unless it is `complete`, a character or sequence that it cuts short is left out.
pub(crate) fn render(raw: &[u8], complete: bool) -> Rendering {
    render_from(0, raw, complete)
}

/// The same, for bytes that begin at this cursor of a log.
pub(super) fn render_from(cursor: u64, raw: &[u8], complete: bool) -> Rendering {
    let (rows, has_earlier) = (vec![Row::default()], cursor > 0);
    let mut page = Page { rows, has_earlier, padding: PADDING, ..Page::default() };
    while let Some((token, length)) = token::next(&raw[page.offset..]) {
        page.offset += length;
        match token {
            Token::Print(c) => page.print(c),
            Token::LineFeed => page.line_feed(),
            Token::Csi(action, first, second) => page.control(action, first, second),
            Token::Escape(b'M') => page.control(b'A', 1, 0),
            Token::Escape(b'c') => page.control(b'J', 2, 0),
            Token::Unprintable(_) => page.print(char::REPLACEMENT_CHARACTER),
            Token::Private(..) | Token::Escape(_) | Token::Invisible => {}
        }
    }
    let rest = &raw[page.offset..];
    if complete || rest.len() > HELD_BACK {
        if rest.first().is_some_and(|byte| !byte.is_ascii()) {
            page.print(char::REPLACEMENT_CHARACTER);
        }
        page.offset = raw.len();
    }
    page.finish()
}

#[derive(Default)]
struct Page {
    rows: Vec<Row>,
    /// Whether the log has rows above these.
    has_earlier: bool,
    row: usize,
    column: usize,
    saved: Option<(usize, usize)>,
    offset: usize,
    padding: usize,
}

#[derive(Default)]
struct Row {
    cells: Vec<char>,
    start: usize,
    /// Whether blanks at its end may only be there to rub something out.
    redrawn: bool,
}

impl Page {
    fn print(&mut self, c: char) {
        let row = &mut self.rows[self.row];
        if let Some(cell) = row.cells.get_mut(self.column) {
            (*cell, row.redrawn) = (c, true);
            self.column += 1;
            return;
        }
        if self.column > row.cells.len() {
            let blanks = (self.column - row.cells.len()).min(self.padding);
            self.padding -= blanks;
            row.cells.resize(row.cells.len() + blanks, ' ');
        }
        row.cells.push(c);
        self.column = row.cells.len();
    }

    fn line_feed(&mut self) {
        (self.row, self.column) = (self.row + 1, 0);
        if self.row == self.rows.len() {
            self.rows.push(Row { start: self.offset, ..Row::default() });
        }
    }

    fn control(&mut self, action: u8, first: usize, second: usize) {
        let (count, last_row) = (first.max(1), self.rows.len() - 1);
        match action {
            // What redraws a row out of sight goes last, and not over a row that it never touched.
            b'A' | b'F' if count > self.row && self.has_earlier => self.fresh_line(0),
            b'A' => self.row = self.row.saturating_sub(count),
            b'B' => self.row = (self.row + count).min(last_row),
            b'C' => self.column = self.column.saturating_add(count),
            b'D' => self.column = self.column.saturating_sub(count),
            b'E' => (self.row, self.column) = ((self.row + count).min(last_row), 0),
            b'F' => (self.row, self.column) = (self.row.saturating_sub(count), 0),
            b'G' => self.column = count - 1,
            // A log has no top of the screen to count from, so a jump starts a line, and clearing
            // the screen loses nothing.
            b'H' | b'f' => self.fresh_line(second.saturating_sub(1)),
            b'J' if first == 2 => self.fresh_line(0),
            b'J' if first == 0 => {
                self.rows.truncate(self.row + 1);
                self.rows[self.row].cells.truncate(self.column);
            }
            b's' => self.saved = Some((self.row, self.column)),
            b'u' => {
                let (row, column) = self.saved.unwrap_or((self.row, self.column));
                (self.row, self.column) = (row.min(last_row), column);
            }
            _ => self.rows[self.row].edit(action, first, self.column),
        }
    }

    fn fresh_line(&mut self, column: usize) {
        self.row = self.rows.len() - 1;
        if !self.rows[self.row].cells.is_empty() {
            self.line_feed();
        }
        self.column = column;
    }

    fn finish(self) -> Rendering {
        let mut lines: Vec<_> = self.rows.into_iter().map(Row::into_line).collect();
        let rows = lines.len();
        while lines.len() > self.row && lines.last().is_some_and(|line| line.text.is_empty()) {
            lines.pop();
        }
        Rendering { unfinished: lines.len() == rows, lines, length: self.offset }
    }
}

impl Row {
    fn edit(&mut self, action: u8, parameter: usize, column: usize) {
        let width = self.cells.len();
        let span = column.min(width)..column.saturating_add(parameter.max(1)).min(width);
        match (action, parameter) {
            (b'K', 0) => self.cells.truncate(column),
            (b'K', 2) => self.cells.clear(),
            _ if width > EDITABLE => {}
            (b'K', 1) => self.blank(0..span.end),
            (b'X', _) => self.blank(span),
            (b'P', _) => drop(self.cells.drain(span)),
            (b'@', _) if !span.is_empty() && parameter <= 256 => {
                let blanks = std::iter::repeat_n(' ', parameter.max(1));
                self.cells.splice(span.start..span.start, blanks);
            }
            _ => {}
        }
    }

    fn blank(&mut self, span: std::ops::Range<usize>) {
        self.cells[span].fill(' ');
        self.redrawn = true;
    }

    fn into_line(self) -> Line {
        let mut text = String::from_iter(self.cells);
        if self.redrawn {
            text.truncate(text.trim_end_matches(' ').len());
        }
        Line { text, start: self.start, place: self.start }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::clean;

    #[test]
    fn redraws_are_applied() {
        for (raw, seen) in [
            ("10%\r20%\r100%\r\n", "100%\n"),
            ("abcdef\rxy\n", "xycdef\n"),
            ("downloading\r           \rdone\n", "done\n"),
            ("cat\x08\x08ut\nabc\x08 \x08\n", "cut\nab\n"),
            ("long line\r\x1b[Kshort\n", "short\n"),
            ("long line\x1b[2K\x1b[1Gshort\n", "short\n"),
            ("abc\x1b[1K\rx\n", "x\n"),
            ("a 1\nb 1\n\x1b[2Aa 2\nb 2\n", "a 2\nb 2\n"),
            ("top\na\nb\n\x1b[2F\x1b[Jdone\n", "top\ndone\n"),
            ("a\nb\n\x1b[A\x1b[2K\x1b[A\x1b[2Kc\n", "c\n"),
            ("ac\x1b[D\x1b[@b\nabxc\x1b[2D\x1b[P\n", "abc\nabc\n"),
            ("at \x1b710\x1b820\n", "at 20\n"),
            ("a\x1b[3Cb\n", "a   b\n"),
        ] {
            assert_eq!(clean(raw.as_bytes()), seen, "{raw:?}");
        }
    }

    #[test]
    fn escapes_go_and_plain_text_stays() {
        let raw = "\x1b[1;32ma\x1b[?25l\x1b]0;title\x07b\x1b]8;;url\x1b\\c\x1b(B\x1b=\té \n\n>>> ";
        assert_eq!(clean(raw.as_bytes()), "abc\té \n\n>>> ");
        assert_eq!(clean(b"a\x1b]0;never ended\nb\x1b[1\nc\x1b"), "a\nb\nc");
    }

    #[test]
    fn redrawing_a_row_above_the_window_loses_none_in_it() {
        let lines = render_from(14, b"line 3\nline 4\n\x1b[4A\x1b[2KFAILED 1\n", true).lines;
        let texts: Vec<_> = lines.iter().map(|line| &line.text).collect();
        assert_eq!(texts, ["line 3", "line 4", "FAILED 1"]);
    }

    #[test]
    fn clearing_the_screen_loses_nothing() {
        assert_eq!(clean(b"error\x1b[H\x1b[2J\x1b[3Jwatching\n"), "error\nwatching\n");
    }

    #[test]
    fn bad_bytes_and_controls_are_replaced_and_nul_is_ignored() {
        assert_eq!(clean(b"a\0b\xffc\xc2\x85d\x7f\xe2\x82"), "ab�c�d��");
    }

    #[test]
    fn what_is_cut_short_waits_for_the_rest() {
        for raw in [&b"ok\xe2\x82"[..], b"ok\x1b", b"ok\x1b[3", b"ok\x1b]0;tit"] {
            assert_eq!(render(raw, false).length, 2);
        }
    }

    #[test]
    fn cursor_movement_cannot_blow_up_the_text() {
        let raw = "\x1b[99999999999999999999Cx\n".repeat(10_000);
        assert!(clean(raw.as_bytes()).len() <= PADDING + raw.len());
    }
}
