//! How a producer's work ended.

/// How a producer's work ended.
///
/// If the task was told to stop first, the stop decides its status, and the rest is kept. The
/// exception is [`before_stop`](Self::before_stop).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether the task completed or failed.
    pub success: bool,
    /// The exit code, if a process exited.
    pub exit_code: Option<i32>,
    /// The name of the signal that ended it, without `SIG`.
    pub signal: Option<String>,
    /// One line for the task's status, such as the cause of a failure.
    pub detail: Option<String>,
    /// How many processes outlive it. See [`TaskContext::finish`](crate::TaskContext::finish).
    pub leftovers: u32,
    /// The processes that a stop could not end, each as a pid and a name.
    pub survivors: Vec<String>,
    /// Whether the work had ended by itself before a stop reached it. A deadline that passed
    /// meanwhile, as when the host was suspended, then does not fail the task.
    pub before_stop: bool,
    /// Whether the producer panicked. A backend sets this.
    pub panicked: bool,
}

impl Outcome {
    /// The work succeeded.
    pub fn success() -> Self {
        Self { success: true, ..Self::default() }
    }

    /// The work failed for this reason.
    pub fn failure(cause: impl Into<String>) -> Self {
        Self::default().detail(cause)
    }

    /// The work ended because it was told to stop.
    pub fn stopped() -> Self {
        Self::default()
    }

    /// A process exited with this code.
    pub fn exited(code: i32) -> Self {
        Self { success: code == 0, exit_code: Some(code), ..Self::default() }
    }

    /// A process was ended by the signal of this name.
    pub fn signalled(name: impl Into<String>) -> Self {
        Self { signal: Some(name.into()), ..Self::default() }
    }

    /// Sets [`detail`](Self::detail).
    #[must_use]
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into());
        self
    }
}
