//! How firmly a task's processes are held, and the opt-in to the firmer way.

use std::{
    fmt,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
};

static OPTED_IN: AtomicBool = AtomicBool::new(false);

/// How firmly a task's processes are held. Ask [`BashProducer::containment`].
///
/// [`BashProducer::containment`]: crate::BashProducer::containment
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Containment {
    /// Each task has a supervisor. No descendant outlives a cancel or the host, whatever it does
    /// and however the host dies. It needs Linux, and [`init`] or a helper program.
    Supervisor,
    /// Each task has a Unix session. A process that leaves the session and loses its parent
    /// escapes, and a host that is killed leaves its tasks running.
    Session,
}

impl fmt::Display for Containment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Supervisor => "supervisor",
            Self::Session => "session",
        })
    }
}

/// Lets this program be the supervisor of its own tasks. Call it first in `main`.
///
/// The first task starts a second copy of the program, in which this call never returns. So
/// whatever comes before it runs twice, and must start no thread: call it before building a tokio
/// runtime, not inside `#[tokio::main]`. Off Linux it does nothing.
pub fn init() {
    #[cfg(target_os = "linux")]
    crate::supervisor::serve_if_asked();
    OPTED_IN.store(true, Ordering::Relaxed);
}

/// The program that supervises tasks, given the helper that the host named.
pub(crate) fn supervisor_program(helper: Option<&Path>) -> Option<&Path> {
    // This link works even after an upgrade has replaced the file.
    let own = Path::new("/proc/self/exe");
    let program = helper.or(OPTED_IN.load(Ordering::Relaxed).then_some(own));
    program.filter(|_| cfg!(target_os = "linux"))
}
