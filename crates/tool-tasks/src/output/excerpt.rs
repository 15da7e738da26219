//! The output that one result shows of one task.

use std::ops::Range;

use super::{Budget, cut::text_of, render};

#[derive(Debug, Default)]
pub(crate) struct Excerpt {
    parts: Vec<Part>,
    /// The model's read position moves forward to here.
    pub(crate) read_to: u64,
    /// The output before that which is not shown.
    pub(crate) left_out: Option<Range<u64>>,
    /// Where to page on from.
    pub(crate) next_cursor: Option<u64>,
    /// Whether less is shown than was asked for.
    pub(crate) is_cut: bool,
}

/// Remarks stand between `<output>` blocks and never inside one, so a task cannot forge them.
#[derive(Debug)]
enum Part {
    Output(String),
    Remark(String),
}

impl Excerpt {
    /// A terminal's screen, from the top for as far as the budget goes.
    pub(crate) fn of_screen(screen: &str, budget: Budget) -> Self {
        let rows = render(screen.trim_end().as_bytes(), true).lines;
        let (mut excerpt, count) = (Self::default(), budget.count(rows.iter()));
        excerpt.output(text_of(&rows[..count]));
        if count < rows.len() {
            excerpt.remark("the screen goes on; raise max_bytes or max_lines to see it".into());
        }
        excerpt
    }

    pub(super) fn output(&mut self, text: String) {
        match self.parts.last_mut() {
            _ if text.is_empty() => {}
            Some(Part::Output(earlier)) => earlier.push_str(&text),
            _ => self.parts.push(Part::Output(text)),
        }
    }

    /// Says where the next output is from.
    pub(super) fn heading(&mut self, heading: String) {
        self.parts.push(Part::Remark(heading));
    }

    /// Says what is missing at this point.
    pub(super) fn remark(&mut self, remark: String) {
        self.is_cut = true;
        self.parts.push(Part::Remark(remark));
    }

    /// Says that the log no longer has these bytes, if there are any.
    pub(super) fn skipped(&mut self, span: Range<u64>) {
        if !span.is_empty() {
            let (bytes, cursor) = (span.end - span.start, span.start);
            self.remark(format!(
                "{bytes} bytes from cursor {cursor} skipped: no longer in the log"
            ));
        }
    }

    /// The output alone.
    pub(crate) fn text(&self) -> String {
        let outputs = self.parts.iter().filter_map(|part| match part {
            Part::Output(text) => Some(text.as_str()),
            Part::Remark(_) => None,
        });
        outputs.collect()
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = String> {
        self.parts.iter().map(|part| match part {
            Part::Output(text) => format!("<output>\n{text}</output>"),
            Part::Remark(remark) => format!("[{remark}]"),
        })
    }
}
