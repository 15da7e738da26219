//! Running one task in this process.
//!
//! These parts run side by side, so that none can hold up another:
//!
//! | Part | Job | Waits for |
//! |---|---|---|
//! | [`driver`] | Starts the producer, and enforces stops and the deadline | The clock, and a brief look before the deadline |
//! | [`reports`] | Applies what the producer says to the copy in memory | Room in the log's buffer |
//! | [`storing`] | Writes the newest copy of the record, and the buffered output | The store |

mod chain;
mod changes;
mod deadline;
mod driver;
mod echo;
mod local;
mod log_buffer;
mod marker;
mod output;
mod port;
mod reports;
mod running;
mod script;
mod storing;
mod turn;

pub(crate) use driver::STOP_MARGIN;
pub(crate) use local::LocalTask;
pub(crate) use port::probe_delay;
pub(crate) use running::{Running, Slot, not_started};
pub(crate) use storing::STORE_TIMEOUT;
pub(crate) use turn::QueueFollower;
