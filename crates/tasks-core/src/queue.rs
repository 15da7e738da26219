//! A queue's settings.

use crate::{Error, Pattern, Result, error::excerpt};

/// Tasks in one queue run in order, whoever owns them and whichever process runs them. A task
/// gives up its slot when it has its outcome.
///
/// A queue that is not among the [limits](crate::Limits::queues) has one slot.
///
/// ```
/// let mut builds = tasks_core::Queue::new("build")?;
/// (builds.slots, builds.commands) = (2, Some("^cargo (build|test)".into()));
/// let mut limits = tasks_core::Limits::default();
/// limits.queues.push(builds);
/// # Ok::<(), tasks_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Queue {
    /// Its name, in lower case.
    pub name: String,
    /// How many of its tasks run at once. Zero counts as one.
    pub slots: usize,
    /// A task that names no queue goes in the first one whose pattern matches its command.
    pub commands: Option<Pattern>,
}

impl Queue {
    /// A queue with one slot. Letter case and surrounding spaces in its name are ignored.
    ///
    /// # Errors
    /// If the name is empty or too long, or has other signs than spaces and `-_.:/`.
    pub fn new(name: &str) -> Result<Self> {
        let name = name.trim().to_lowercase();
        let is_allowed = |c: char| c.is_alphanumeric() || " -_.:/".contains(c);
        if !(1..=100).contains(&name.len()) || !name.chars().all(is_allowed) {
            return Err(Error::invalid(format!(
                "{:?} cannot name a queue; use 1 to 100 letters, digits, spaces and -_.:/",
                excerpt(&name)
            )));
        }
        Ok(Self { name, slots: 1, commands: None })
    }
}
