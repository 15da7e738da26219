//! A line of text, joined from the rows that it wraps over.

use tasks_core::scan::Scanner;

use crate::row::Row;

/// A line in its last form.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// Without escapes or a line end.
    pub text: String,
    /// Names the row on which it begins, wherever that scrolls to.
    pub row: u64,
    /// The cursor of the log after its last change. No two lines have the same.
    pub changed: u64,
    /// The cursor at which it got its text. That is earlier if it was only painted again since.
    pub written: u64,
    /// The cursor after its line end, or else [`changed`](Self::changed).
    pub end: u64,
    /// Whether a line feed has ended it.
    pub is_ended: bool,
    /// Whether it is only a part of a very long line, which the next one continues.
    pub is_cut: bool,
    /// Whether it reaches the right edge, where a line editor may have broken it.
    pub is_full: bool,
    /// The offset in its text of the terminal's own cursor, if that is on it.
    pub caret: Option<usize>,
    pub(crate) redrawn: u64,
    /// How many bytes of its text a reader has had, unless it was redrawn since.
    pub(crate) read: usize,
}

impl Line {
    /// The part of it around a match of the scanner's pattern, if there is one. Give the same
    /// scanner the parts of a very long line in order.
    pub fn search(&self, scanner: &mut Scanner) -> Option<String> {
        let early = scanner.feed_all(self.text.as_bytes());
        let at_end = if self.is_cut { None } else { scanner.feed(b"\n") };
        at_end.or(early).map(|found| found.text)
    }

    /// Adds the next row. `caret` is the column of the terminal's cursor, if that is on the row.
    pub(crate) fn push(&mut self, row: &Row, cols: usize, caret: Option<usize>) {
        let start = self.text.len();
        if start == 0 {
            self.row = row.id;
        }
        row.write_to(&mut self.text, 0..row.read);
        if row.read > 0 {
            self.read = self.text.len();
        }
        row.write_to(&mut self.text, row.read..usize::MAX);
        self.changed = self.changed.max(row.changed);
        self.written = self.written.max(row.written());
        self.redrawn = self.redrawn.max(row.redrawn);
        self.end = self.changed.max(row.ended);
        self.is_ended = row.ended > 0;
        self.is_full = row.width() + 2 >= cols;
        if !row.wrapped && (row.redrawn > 0 || row.width() >= cols) {
            // Such spaces only rub something out, or fill the row.
            self.text.truncate(start + self.text[start..].trim_end_matches(' ').len());
        }
        if let Some(column) = caret {
            let mut before = String::new();
            row.write_to(&mut before, 0..column);
            let caret = start + before.len() + column.saturating_sub(row.width());
            // A prompt ends at the cursor, whether the program wrote spaces or moved there.
            if !self.text.is_empty() && !self.is_ended {
                self.text.extend((self.text.len()..caret).map(|_| ' '));
            }
            self.caret = Some(caret.min(self.text.len()));
        }
    }
}
