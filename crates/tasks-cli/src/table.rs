//! Text in aligned columns.

use std::fmt::Write;

use anyhow::Result;
use clap::builder::styling::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::output;

const GAP: usize = 2;
/// The last column keeps this much, however narrow the terminal.
const MIN_LAST_WIDTH: usize = 16;
/// A cell that is wider than this is printed whole, but does not widen the other rows.
const MAX_ALIGNED_WIDTH: usize = 200;

#[derive(Debug, Default)]
pub(crate) struct Table {
    rows: Vec<Vec<(String, Style)>>,
}

impl Table {
    pub(crate) fn with_header(titles: &[&str]) -> Self {
        let header = titles.iter().map(|title| (title.to_string(), Style::new().bold()));
        Self { rows: vec![header.collect()] }
    }

    /// Adds a row. Its text may be untrusted.
    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let cells = cells.into_iter().map(|text| (output::printable(text.as_ref()), Style::new()));
        self.rows.push(cells.collect());
    }

    /// Styles one cell of the latest row.
    pub(crate) fn style(&mut self, column: usize, style: Style) {
        if let Some(cell) = self.rows.last_mut().and_then(|row| row.get_mut(column)) {
            cell.1 = style;
        }
    }

    pub(crate) fn print(&self) -> Result<()> {
        output::print(self.render(usize::MAX, output::colourful()))
    }

    /// On a terminal, cuts the last column so that no row wraps.
    pub(crate) fn print_fitted(&self) -> Result<()> {
        let width = tasks_os::user_terminal::size().map_or(usize::MAX, |(_, cols)| cols.into());
        output::print(self.render(width, output::colourful()))
    }

    fn render(&self, width: usize, colourful: bool) -> String {
        let columns = self.rows.first().map_or(0, Vec::len);
        let widest = |column: usize| {
            let widths = self.rows.iter().map(|row| row[column].0.width());
            widths.filter(|&width| width <= MAX_ALIGNED_WIDTH).max().unwrap_or(0)
        };
        let padded: Vec<_> = (1..columns).map(|next| widest(next - 1) + GAP).collect();
        let last_width = width.saturating_sub(padded.iter().sum()).max(MIN_LAST_WIDTH);
        let mut text = String::new();
        for row in &self.rows {
            for (column, (cell, style)) in row.iter().enumerate() {
                let style = if colourful { *style } else { Style::new() };
                let _ = match padded.get(column) {
                    Some(width) => {
                        let padding = " ".repeat(width.saturating_sub(cell.width()).max(GAP));
                        write!(text, "{style}{cell}{style:#}{padding}")
                    }
                    None => write!(text, "{style}{}{style:#}", fit(cell, last_width)),
                };
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text
    }
}

/// Cuts text to a width in terminal cells, and marks the cut.
pub(crate) fn fit(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let kept = text.chars().take_while(|letter| {
        used += letter.width().unwrap_or(0);
        used < width
    });
    kept.chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_by_their_width_on_screen_and_the_last_is_cut() {
        let mut table = Table::with_header(&["OWNER", "LABEL"]);
        table.row(["日本語語", "a label that is too long for the row"]);
        table.row(["me\x1b[2J", ""]);
        assert_eq!(
            table.render(30, false),
            "OWNER     LABEL\n日本語語  a label that is too…\nme\n"
        );
    }
}
