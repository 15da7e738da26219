//! Fitting a result into what the host keeps of it.
//!
//! Committing a result marks its output as read and its notices as told, so whatever the host cut
//! off would be lost.

use crate::{Settings, output::Budget, section::Section};

/// Kept free for what joins a result once its output is chosen: tags, remarks, the `log:` and
/// cursor lines, and notes.
const MARGIN: Budget = Budget { bytes: 1536, lines: 30 };

/// Paging must move on, however little the host keeps.
const LEAST: Budget = Budget { bytes: 256, lines: 8 };

/// The most that a block with one notice can take.
const ONE_NOTICE: usize = 3 << 10;

/// The shortest line in a block of notices: an indent, a character and the line's end.
const SHORTEST_LINE: usize = 4;

impl Settings {
    /// The same settings, with no more output than a result has room for.
    pub(crate) fn fitted(mut self) -> Self {
        let room = self.output_room(&[]);
        self.output_bytes = self.output_bytes.min(room.bytes);
        self.max_output_bytes = self.max_output_bytes.min(room.bytes);
        self
    }

    /// The room for output in a result that has these sections, as yet without their output.
    pub(crate) fn output_room(&self, sections: &[Section]) -> Budget {
        let room =
            sections.iter().fold(self.room(), |room, it| room.without(&(it.render() + "\n")));
        Budget { bytes: room.bytes.max(LEAST.bytes), lines: room.lines.max(LEAST.lines) }
    }

    /// How many of `sections` fit in a result, counted from the first. One always does.
    pub(crate) fn sections_that_fit(&self, sections: &[Section]) -> usize {
        let mut room = self.room();
        let fits = |section: &&Section| {
            room = room.without(&(section.render() + "\n"));
            room.bytes > 0 && room.lines > 0
        };
        sections.iter().take_while(fits).count().max(1)
    }

    /// The size of the block of notices that may follow `text`, unless it could not hold even one.
    pub(crate) fn notice_room(&self, text: &str) -> Option<usize> {
        let left = self.limit().without(text);
        let bytes = left.bytes.min(left.lines.saturating_mul(SHORTEST_LINE)).saturating_sub(1);
        (text.is_empty() || bytes >= ONE_NOTICE).then(|| bytes.min(self.notice_bytes))
    }

    fn room(&self) -> Budget {
        let Budget { bytes, lines } = self.limit();
        Budget {
            bytes: bytes.saturating_sub(MARGIN.bytes),
            lines: lines.saturating_sub(MARGIN.lines),
        }
    }

    fn limit(&self) -> Budget {
        Budget { bytes: self.max_result_bytes, lines: self.max_result_lines }
    }
}
