//! Internal to **tasks**: the model of a terminal. It does no I/O.
//!
//! A [`Terminal`] takes raw output and keeps a screen. It hands each [`Line`] that leaves the screen
//! to its caller, so its own memory is bounded. Each line knows the cursor of the log at which it
//! last changed, so a [`Replay`] can give the text that is new after any cursor.
//!
//! ```
//! use tasks_core::Layout;
//! use tasks_terminal::Replay;
//!
//! let log = b"error\r\n10%\r20%\r100%\r\n";
//! let mut replay = Replay::new(&[Layout::new(40, 120)], 7);
//! replay.feed(0, log, &mut |_left_the_screen| {});
//! let new: Vec<_> = replay.on_screen().into_iter().map(|line| line.text).collect();
//! assert_eq!(new, ["100%"]);
//! ```
//!
//! No character or sequence costs more than a pass over one row and one column of the screen,
//! besides the text that it hands over.
#![forbid(unsafe_code)]

mod line;
mod replay;
mod row;
mod screen;
mod terminal;
pub mod token;

pub use line::Line;
pub use replay::Replay;
pub use terminal::{Modes, Terminal};
