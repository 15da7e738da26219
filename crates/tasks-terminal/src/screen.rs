//! The rows of a terminal, its cursor, and how rows leave the screen.

use std::{collections::VecDeque, mem, ops::Range};

use unicode_width::UnicodeWidthChar;

use crate::{Line, row::Row};

/// A line that grows longer than this is handed over in parts.
const MAX_LINE: usize = 64 << 10;
const TAB_WIDTH: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Screen {
    pub(crate) rows: VecDeque<Row>,
    pub(crate) cols: usize,
    pub(crate) row: usize,
    /// It equals `cols` after the last column is written, until the next character wraps.
    pub(crate) column: usize,
    /// The rows that scroll.
    pub(crate) region: Range<usize>,
    pub(crate) wraps: bool,
    /// The cursor of the log after the output that is being drawn.
    pub(crate) now: u64,
    /// Lines that have left the screen, for the caller to take.
    pub(crate) history: Vec<Line>,
    /// The main screen's rows, while the alternate screen shows.
    pub(crate) hidden: Option<VecDeque<Row>>,
    /// The rows that have left the screen of a line that is still on it.
    begun: Line,
    /// The id of the row that changed last.
    latest: u64,
    next_id: u64,
}

impl Screen {
    pub(crate) fn new(rows: usize, cols: usize) -> Self {
        Self {
            rows: (1..=rows as u64).map(Row::new).collect(),
            cols,
            row: 0,
            column: 0,
            region: 0..rows,
            wraps: true,
            now: 0,
            history: Vec::new(),
            hidden: None,
            begun: Line::default(),
            latest: 0,
            next_id: rows as u64,
        }
    }

    /// The lines that show, from the top. Rows that were never written or were erased are no lines,
    /// and neither are blank ones from the cursor down.
    pub(crate) fn lines(&self) -> Vec<Line> {
        let (mut lines, mut line) = (Vec::new(), self.begun.clone());
        for (index, row) in self.rows.iter().enumerate() {
            line.push(row, self.cols, (index == self.row).then_some(self.column));
            if !row.wrapped || index + 1 == self.rows.len() {
                let line = mem::take(&mut line);
                if line.changed > 0 && (index < self.row || !line.text.trim().is_empty()) {
                    lines.push(line);
                }
            }
        }
        lines
    }

    pub(crate) fn is_blank_after_cursor(&self) -> bool {
        self.rows[self.row].width() <= self.column + 1
            && self.rows.range(self.row + 1..).all(|row| row.width() == 0)
    }

    /// Notes that a reader has had the line that changed last, as far as it goes.
    pub(crate) fn mark_read(&mut self) {
        let mut is_latest = false;
        for row in self.rows.iter_mut().rev() {
            is_latest = row.id == self.latest || is_latest && row.wrapped;
            row.read = if is_latest { row.width() } else { 0 };
        }
        self.begun.read = if is_latest { self.begun.text.len() } else { 0 };
    }

    pub(crate) fn print(&mut self, c: char, inserts: bool) {
        let (width, cols) = (c.width().unwrap_or(0).min(2), self.cols);
        if width == 0 {
            return self.combine(c);
        }
        if self.column + width > cols && self.wraps {
            self.rows[self.row].wrapped = true;
            self.column = 0;
            self.down();
        }
        let column = self.column.min(cols - width);
        self.edit(|row, now| {
            if inserts {
                row.insert(column, width, cols, now);
            }
            row.put(column, c, width, now);
        });
        self.column = column + width;
    }

    /// Prints as much of the plain ASCII at the start of `output` as fits at the end of the cursor's
    /// row, and says how much. Most output is that, and this is many times quicker than `print`.
    pub(crate) fn append(&mut self, output: &[u8]) -> usize {
        let is_at_end = self.column == self.rows[self.row].width();
        let room = if is_at_end { self.cols - self.column } else { 0 };
        let count = output.iter().take(room).take_while(|it| matches!(it, b' '..=b'~')).count();
        if count > 0 {
            self.now += count as u64;
            self.edit(|row, now| row.append(&output[..count], now));
            self.column += count;
        }
        count
    }

    /// A tab at the end of a row stays a tab in its text. Elsewhere it only moves the cursor.
    pub(crate) fn tab(&mut self) {
        let column = self.column;
        let stop = (column + 1).next_multiple_of(TAB_WIDTH).min(self.cols - 1);
        if stop <= column {
            return self.combine('\t');
        }
        if column == self.rows[self.row].width() {
            self.edit(|row, now| row.put(column, '\t', stop - column, now));
        }
        self.column = stop;
    }

    pub(crate) fn tab_back(&mut self, count: usize) {
        self.column = self.column.div_ceil(TAB_WIDTH).saturating_sub(count) * TAB_WIDTH;
    }

    /// Changes the row at the cursor.
    pub(crate) fn edit(&mut self, change: impl FnOnce(&mut Row, u64)) {
        let row = &mut self.rows[self.row];
        change(row, self.now);
        if row.changed == self.now {
            self.latest = row.id;
        }
    }

    /// Erases these columns of the row at the cursor.
    pub(crate) fn erase(&mut self, columns: Range<usize>) {
        if columns.start == 0 && columns.end >= self.cols {
            self.erase_rows(self.row..self.row + 1);
        } else {
            self.edit(|row, now| row.erase(columns, now));
        }
    }

    pub(crate) fn erase_rows(&mut self, rows: Range<usize>) {
        if !rows.is_empty() {
            self.end_line_above(rows.start);
            self.rows.range_mut(rows).for_each(Row::clear);
        }
    }

    pub(crate) fn line_feed(&mut self) {
        let latest = self.latest;
        self.edit(|row, now| {
            if row.width() == 0 {
                (row.changed, row.ended) = (now, now);
            } else if row.id == latest && row.ended == 0 {
                // Only for the latest row, so that lines end in the order in which they changed.
                row.ended = now;
            }
        });
        self.column = self.column.min(self.cols - 1);
        self.down();
    }

    pub(crate) fn reverse_line_feed(&mut self) {
        if self.row == self.region.start {
            self.scroll_down(1);
        } else {
            self.row = self.row.saturating_sub(1);
        }
    }

    /// Moves the cursor to a row, but not out of the region if it is inside.
    pub(crate) fn move_towards(&mut self, row: usize) {
        let inside = self.region.contains(&self.row);
        let bounds = if inside { self.region.clone() } else { 0..self.rows.len() };
        self.move_to(row.clamp(bounds.start, bounds.end - 1), self.column);
    }

    pub(crate) fn move_to(&mut self, row: usize, column: usize) {
        self.rows[self.row].leave();
        (self.row, self.column) = (row.min(self.rows.len() - 1), column.min(self.cols - 1));
    }

    pub(crate) fn scroll_up(&mut self, count: usize) {
        for _ in 0..count.min(self.region.len()) {
            let row = self.replace_row(self.region.start, self.region.end - 1);
            self.keep(&row);
            if self.region.start > 0 {
                self.end_line_above(0);
            }
        }
    }

    pub(crate) fn scroll_down(&mut self, count: usize) {
        self.end_line_above(self.region.start);
        for _ in 0..count.min(self.region.len()) {
            let row = self.replace_row(self.region.end - 1, self.region.start);
            self.keep(&row);
            self.end_line_above(0);
        }
    }

    /// Inserts blank rows at the cursor, or else deletes rows there.
    pub(crate) fn shift_rows(&mut self, count: usize, inserts: bool) {
        if self.region.contains(&self.row) {
            self.end_line_above(self.row);
            let (here, last) = (self.row, self.region.end - 1);
            let (removed, added) = if inserts { (last, here) } else { (here, last) };
            (0..count.min(last + 1 - here)).for_each(|_| drop(self.replace_row(removed, added)));
            self.column = 0;
        }
    }

    /// Moves all that shows to the history.
    pub(crate) fn clear(&mut self) {
        self.take_rows();
    }

    /// Either screen's lines go to the history when it stops showing, which keeps lines in order.
    pub(crate) fn show_alternate(&mut self, alternate: bool) {
        if alternate == self.hidden.is_some() {
            return;
        }
        let mut rows = self.take_rows();
        if let Some(main) = self.hidden.take() {
            let (height, blank) = (rows.len(), mem::replace(&mut self.rows, main));
            self.rows.extend(blank);
            self.rows.truncate(height);
        } else {
            rows.iter_mut().for_each(|row| row.changed = 0);
            self.hidden = Some(rows);
        }
    }

    /// Lines are not wrapped anew, and keep what a narrower screen cannot show.
    pub(crate) fn resize(&mut self, rows: usize, cols: usize) {
        self.region = 0..self.rows.len();
        if rows < self.rows.len() {
            let unused = self.rows.iter().rev().take_while(|row| row.width() == 0).count();
            let used = (self.rows.len() - unused).max(self.row + 1);
            let above = used.saturating_sub(rows);
            self.scroll_up(above);
            self.row = self.row.saturating_sub(above);
            self.rows.truncate(rows);
        }
        while self.rows.len() < rows {
            let row = self.new_row();
            self.rows.push_back(row);
        }
        (self.cols, self.column, self.region) = (cols, self.column.min(cols), 0..rows);
    }

    fn combine(&mut self, mark: char) {
        let (column, has_room, mut widened) = (self.column, self.column < self.cols, false);
        self.edit(|row, now| {
            widened = row.combine(column, mark, now) && has_room;
            if widened {
                row.widen(column, now);
            }
        });
        self.column += usize::from(widened);
    }

    fn down(&mut self) {
        self.rows[self.row].leave();
        if self.row + 1 == self.region.end {
            self.scroll_up(1);
        } else {
            self.row = (self.row + 1).min(self.rows.len() - 1);
        }
    }

    /// Blanks the screen, and returns its rows. Their lines are then in the history.
    fn take_rows(&mut self) -> VecDeque<Row> {
        let mut lines = self.lines();
        lines.truncate(lines.iter().rposition(|it| !it.text.is_empty()).map_or(0, |at| at + 1));
        self.history.extend(lines.into_iter().map(|line| Line { caret: None, ..line }));
        self.begun = Line::default();
        let blank = (0..self.rows.len()).map(|_| self.new_row()).collect();
        mem::replace(&mut self.rows, blank)
    }

    /// Adds a row that has left the screen to the history.
    fn keep(&mut self, row: &Row) {
        self.begun.push(row, self.cols, None);
        if !row.wrapped || self.begun.text.len() > MAX_LINE {
            self.begun.is_cut = row.wrapped;
            self.end_line_above(0);
        }
    }

    /// Keeps the line above this row from going on in it.
    fn end_line_above(&mut self, row: usize) {
        if row > 0 {
            self.rows[row - 1].wrapped = false;
        } else {
            self.history.extend(Some(mem::take(&mut self.begun)).filter(|line| line.changed > 0));
        }
    }

    fn replace_row(&mut self, removed: usize, added: usize) -> Row {
        let (old, new) = (self.rows.remove(removed).unwrap_or_default(), self.new_row());
        self.rows.insert(added, new);
        old
    }

    fn new_row(&mut self) -> Row {
        self.next_id += 1;
        Row::new(self.next_id)
    }
}
