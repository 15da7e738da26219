//! One row of a screen: its cells, and when they changed.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    iter::repeat_n,
    ops::Range,
};

use arrayvec::ArrayString;
use unicode_width::UnicodeWidthStr;

/// A character and the marks that combine with it, as many as fit. The further columns of a wide
/// character or of a tab are empty cells.
type Cell = ArrayString<12>;

/// Its times are cursors of the log, each just after the output that had the effect. Zero is never.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    /// Stays with the row as it scrolls.
    pub(crate) id: u64,
    /// Up to the last that was written.
    cells: Vec<Cell>,
    /// Whether its text goes on in the next row.
    pub(crate) wrapped: bool,
    pub(crate) changed: u64,
    /// When it last changed other than by growing at its end.
    pub(crate) redrawn: u64,
    /// When a line feed ended it, if one has since it changed.
    pub(crate) ended: u64,
    /// How many of its cells a reader has had.
    pub(crate) read: usize,
    /// The last text that the cursor left on it. It is kept from the first redraw on.
    last_text: Option<LastText>,
}

#[derive(Clone, Copy, Debug)]
struct LastText {
    hash: u64,
    /// When the row first had that text, and when it had it last.
    since: u64,
    until: u64,
}

impl Row {
    pub(crate) fn new(id: u64) -> Self {
        Self { id, ..Self::default() }
    }

    pub(crate) fn width(&self) -> usize {
        self.cells.len()
    }

    pub(crate) fn clear(&mut self) {
        self.before_redraw();
        *self = Self { id: self.id, last_text: self.last_text, ..Self::default() };
    }

    /// When it got the text that it has. Painting the same text again does not count.
    pub(crate) fn written(&self) -> u64 {
        let was_redrawn = self.last_text.is_some() && !self.cells.is_empty();
        if was_redrawn { self.text_now().since } else { self.changed }
    }

    /// Notes that the cursor leaves, and so that the text is whole.
    pub(crate) fn leave(&mut self) {
        if self.last_text.is_some() && !self.cells.is_empty() {
            self.last_text = Some(self.text_now());
        }
    }

    fn before_redraw(&mut self) {
        if self.last_text.is_none() && !self.cells.is_empty() {
            self.last_text = Some(self.text_now());
        }
    }

    fn text_now(&self) -> LastText {
        if let Some(last) = self.last_text.filter(|last| self.changed <= last.until) {
            return last;
        }
        let (mut text, mut hasher) =
            (String::with_capacity(self.cells.len()), DefaultHasher::new());
        self.write_to(&mut text, 0..usize::MAX);
        text.trim_end().hash(&mut hasher);
        let hash = hasher.finish();
        let since =
            self.last_text.filter(|last| last.hash == hash).map_or(self.changed, |it| it.since);
        LastText { hash, since, until: self.changed }
    }

    /// Appends the text of these columns.
    pub(crate) fn write_to(&self, text: &mut String, columns: Range<usize>) {
        let cells = &self.cells[self.clamp(columns)];
        text.reserve(cells.len());
        for cell in cells {
            match *cell.as_bytes() {
                [ascii] => text.push(ascii.into()),
                _ => text.push_str(cell),
            }
        }
    }

    /// Its first `cols` columns as a screen shows them, with spaces for tabs.
    pub(crate) fn shown(&self, cols: usize) -> String {
        let (mut text, mut in_tab) = (String::new(), false);
        for cell in self.cells.iter().take(cols) {
            in_tab = cell.starts_with('\t') || in_tab && cell.is_empty();
            // A tab at the right edge is among the marks of the character before it.
            text.extend(if in_tab { " " } else { cell }.split('\t'));
        }
        text.truncate(text.trim_end_matches(' ').len());
        text
    }

    /// Writes a character that takes `width` columns.
    pub(crate) fn put(&mut self, column: usize, c: char, width: usize, now: u64) {
        if column < self.cells.len() {
            self.blank(column..column + width, now);
        }
        self.cells.resize(self.cells.len().max(column + width), cell(' '));
        self.cells[column] = cell(c);
        self.cells[column + 1..column + width].fill(Cell::new());
        self.touch(now);
    }

    /// Adds printable ASCII at its end.
    pub(crate) fn append(&mut self, ascii: &[u8], now: u64) {
        self.cells.extend(ascii.iter().map(|&byte| cell(byte.into())));
        self.touch(now);
    }

    /// Adds a mark to the character before `column`, and says whether it is now too wide for its
    /// columns, as when a symbol becomes an emoji.
    pub(crate) fn combine(&mut self, column: usize, mark: char, now: u64) -> bool {
        let Some(before) = self.cells.get_mut(..column) else { return false };
        let Some(at) = before.iter().rposition(|cell| !cell.is_empty()) else { return false };
        let outgrown =
            before[at].try_push(mark).is_ok() && mark != '\t' && before[at].width() > column - at;
        if at < self.read {
            self.redrawn = now;
        }
        self.touch(now);
        outgrown
    }

    /// Gives the character before `column` that column too.
    pub(crate) fn widen(&mut self, column: usize, now: u64) {
        self.put(column, ' ', 1, now);
        self.cells[column].clear();
    }

    pub(crate) fn erase(&mut self, columns: Range<usize>, now: u64) {
        if columns.end < self.cells.len() {
            self.blank(columns, now);
        } else if columns.start == 0 {
            self.clear();
        } else {
            self.blank(columns.clone(), now);
            self.cells.truncate(columns.start);
            self.wrapped = false;
        }
    }

    /// Removes cells, and moves the rest left.
    pub(crate) fn delete(&mut self, columns: Range<usize>, now: u64) {
        self.blank(columns.clone(), now);
        self.cells.drain(self.clamp(columns));
    }

    /// Moves the cells from `column` on to the right. Those that pass `cols` are lost.
    pub(crate) fn insert(&mut self, column: usize, count: usize, cols: usize, now: u64) {
        if column < self.cells.len() {
            self.split_at(column);
            self.cells.splice(column..column, repeat_n(cell(' '), count.min(cols)));
            self.split_at(cols);
            self.cells.truncate(cols);
            self.redrawn = now;
            self.touch(now);
        }
    }

    fn blank(&mut self, columns: Range<usize>, now: u64) {
        let columns = self.clamp(columns);
        if !columns.is_empty() {
            self.before_redraw();
            self.split_at(columns.start);
            self.split_at(columns.end);
            self.cells[columns].fill(cell(' '));
            self.redrawn = now;
            self.touch(now);
        }
    }

    /// Turns a wide character or a tab into spaces, if it lies on both sides of this boundary.
    fn split_at(&mut self, column: usize) {
        let rest = self.cells.iter().skip(column).take_while(|cell| cell.is_empty()).count();
        if rest > 0 {
            let start = self.cells[..column].iter().rposition(|cell| !cell.is_empty());
            self.cells[start.unwrap_or(0)..column + rest].fill(cell(' '));
        }
    }

    fn touch(&mut self, now: u64) {
        (self.changed, self.ended) = (now, 0);
    }

    fn clamp(&self, columns: Range<usize>) -> Range<usize> {
        columns.start.min(self.cells.len())..columns.end.min(self.cells.len())
    }
}

fn cell(c: char) -> Cell {
    let mut cell = Cell::new();
    cell.push(c);
    cell
}
