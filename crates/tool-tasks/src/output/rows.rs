//! Any part of a log as lines that know their cursors.

use std::ops::Range;

use tasks_core::{Result, Span};

use super::{
    Log,
    cut::{Edge, Window, shown},
};

/// A line of text, and the part of the log that it stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Row {
    /// Without a line end.
    pub(super) text: String,
    pub(super) span: Range<u64>,
}

impl Row {
    /// The line as the model gets it.
    pub(super) fn shown(&self) -> String {
        shown(&self.text)
    }

    pub(super) fn follows(&self, earlier: &Self) -> bool {
        earlier.span.end == self.span.start
    }
}

impl Log<'_> {
    /// The lines in `span`. Its first counts as cut, unless `span` is known to start `at_a_line`. A
    /// line that is cut is left out, unless it fills much of the span.
    pub(super) async fn rows(self, span: Range<u64>, at_a_line: bool) -> Result<Vec<Row>> {
        let (mut rows, mut cursor) = (Vec::new(), span.start);
        // It takes another read only past the gap of a capped log.
        while cursor < span.end.min(self.task.output_len) {
            let size = (span.end - cursor).min(Span::MAX as u64) as usize;
            let chunk = self.read(Span::at(cursor, size)).await?;
            if chunk.bytes.is_empty() || chunk.start >= span.end {
                break;
            }
            let is_first_whole = chunk.start == 0 || at_a_line && chunk.start == span.start;
            cursor = chunk.end();
            let window = self.window(chunk, size, 0).await?;
            rows.extend(window.compute(move |window| window.rows(is_first_whole)).await?);
        }
        Ok(rows)
    }
}

impl Window {
    fn rows(&self, is_first_whole: bool) -> Vec<Row> {
        let rendering = self.render(self.raw.len(), self.edge == Edge::End);
        let starts = rendering.lines.iter().map(|line| line.start).chain([rendering.length]);
        let cursors: Vec<_> = starts.map(|offset| self.start + offset as u64).collect();
        let is_last_whole = !rendering.unfinished || self.edge != Edge::More;
        let last = rendering.lines.len().saturating_sub(1);
        let lines = rendering.lines.into_iter().zip(cursors.windows(2)).enumerate();
        let rows = lines.filter_map(|(index, (line, span))| {
            let is_whole = (index > 0 || is_first_whole) && (index < last || is_last_whole);
            let is_long = line.text.len() > self.raw.len() / 3;
            (is_whole || is_long).then(|| Row { text: line.text, span: span[0]..span[1] })
        });
        rows.collect()
    }
}
