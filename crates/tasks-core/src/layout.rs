//! The shape of a task's terminal.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The shape of a terminal from one cursor of its log on. It is what a reader must know to draw a
/// part of the log without all that came before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Layout {
    /// Where it begins to apply.
    pub cursor: u64,
    /// The height.
    pub rows: u16,
    /// The width.
    pub cols: u16,
    /// How many rows at the top and at the bottom do not scroll, such as a status bar's.
    pub fixed_rows: (u16, u16),
    /// Whether the alternate screen shows, as in an editor.
    pub alternate: bool,
}

impl Layout {
    /// The heights and widths that a terminal can have.
    pub const SIDES: RangeInclusive<u16> = 2..=1000;

    /// A new size is recorded at once. Any other change is recorded within about this many bytes.
    #[doc(hidden)]
    pub const INTERVAL: u64 = 32 << 10;

    /// A plain screen of this size, from the start of the log.
    pub const fn new(rows: u16, cols: u16) -> Self {
        Self { cursor: 0, rows, cols, fixed_rows: (0, 0), alternate: false }
    }

    /// The same after a resize, which lets every row scroll. A zero keeps that dimension.
    #[must_use]
    #[doc(hidden)]
    pub fn resized(self, rows: u16, cols: u16) -> Self {
        let side = |new, old| if new == 0 { old } else { new };
        Self {
            rows: side(rows, self.rows),
            cols: side(cols, self.cols),
            fixed_rows: (0, 0),
            ..self
        }
    }
}

impl Default for Layout {
    /// 40 rows of 120 columns.
    fn default() -> Self {
        Self::new(40, 120)
    }
}
