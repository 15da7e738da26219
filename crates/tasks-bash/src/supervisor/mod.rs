//! A supervisor process for each task, on Linux.
//!
//! ```text
//! host ── spawner ─┬─ supervisor ── shell ── …
//!                  ├─ supervisor ── shell ── …
//!                  └─ supervisor (the spare)
//! ```
//!
//! Forking a large host is slow, and so is executing it again. So it is executed once, as the
//! spawner, which stays small and forks the supervisors. Each is a child subreaper: whatever its
//! task starts stays its descendant.

mod client;
mod handover;
mod spawner;
mod supervise;

pub(crate) use client::start;

/// The argument that asks a program to be the spawner. The number is the version of the protocol.
const ROLE: &str = "--tasks-spawner-1";

/// Serves as the spawner and exits, if this process was started to.
pub(crate) fn serve_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|word| word == ROLE) {
        std::process::exit(spawner::serve().is_err().into());
    }
}
