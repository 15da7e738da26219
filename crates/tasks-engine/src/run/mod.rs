//! The runner: one tokio task that drives one producer and is the only one to speak for it.

mod chain;
mod deadline;
mod echo;
mod journal;
mod output;
mod port;
mod runner;
mod running;

pub(crate) use port::probe_delay;
pub(crate) use runner::STOP_MARGIN;
pub(crate) use running::{Running, Slot, not_started};
