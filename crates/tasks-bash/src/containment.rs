//! How firmly a task's processes are held, and the opt-in to the firmer way.

use std::fmt;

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
    /// Each task has a supervisor, which ends it however the host dies. It has to search for a
    /// daemon, and may miss one that clears its environment. This is what [`init`] gives on macOS.
    Search,
    /// Each task has a job object. No descendant outlives a cancel or the host. This is the level on
    /// Windows, where [`init`] adds that a cancel asks before it kills.
    Job,
}

impl fmt::Display for Containment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Supervisor => "supervisor",
            Self::Session => "session",
            Self::Search => "search",
            Self::Job => "job",
        })
    }
}

/// Lets this program be the supervisor of its own tasks. Call it first in `main`.
///
/// The first task starts a second copy of the program, in which this call never returns. So
/// whatever comes before it runs twice, and must start no thread: call it before building a tokio
/// runtime, not inside `#[tokio::main]`.
pub fn init() {
    tasks_os::tree::init_supervisor();
    crate::steps::keep_if_asked();
}
