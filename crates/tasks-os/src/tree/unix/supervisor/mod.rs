//! A supervisor process for each task.
//!
//! ```text
//! host ── spawner ─┬─ supervisor ── shell ── …
//!                  ├─ supervisor ── shell ── …
//!                  └─ supervisor (the spare)
//! ```
//!
//! Forking a large host is slow, and so is executing it again. So it is executed once, as the
//! spawner, which stays small and forks the supervisors. The *spare* is forked ahead, so that a
//! start need not wait.
//!
//! On Linux each supervisor is a child subreaper: whatever its task starts stays its descendant. On
//! macOS it has to [search](super::search) for the task's processes.
//!
//! # Versions
//!
//! A helper program may be of another release than its host. The host names the version of the
//! protocol in the spawner's only argument. A spawner that does not speak it answers with the error
//! [`UNKNOWN_VERSION`] in place of its first spare, and exits. Every version must keep that much.

mod client;
mod handover;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[allow(unsafe_code, reason = "rustix has no vfork and no close_range")]
mod native;
mod spawner;
mod supervise;
#[allow(unsafe_code, reason = "the standard library has no fork and no signal handlers")]
mod sys;

use rustix::io::Errno;

pub(super) use client::start;

/// The argument that asks a program to be the spawner, without the version that ends it.
const SPAWNER_FLAG: &str = "--tasks-spawner-";
/// The version of the messages in `handover` and [`protocol`](super::protocol).
const VERSION: &str = "1";
const UNKNOWN_VERSION: Errno = Errno::PROTONOSUPPORT;

/// Serves as the spawner and exits, if this process was started to.
pub(crate) fn serve_if_asked() {
    let argument = std::env::args_os().nth(1).unwrap_or_default();
    match argument.to_str().and_then(|it| it.strip_prefix(SPAWNER_FLAG)) {
        None => {}
        Some(VERSION) => std::process::exit(spawner::serve().is_err().into()),
        Some(_) => {
            handover::offer(std::io::stdin(), &Err(UNKNOWN_VERSION.into()));
            std::process::exit(1);
        }
    }
}
