//! Starting a task again.

use crate::{Error, Result, TaskSpec};

/// What it takes to start a task again in its own place. Get one from
/// [`TaskHandle::prepare_restart`](crate::TaskHandle::prepare_restart), change what should differ,
/// and start the result of [`into_spec`](Self::into_spec).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Restart {
    /// The task's arguments, watches and settings. It [`replaces`](TaskSpec::replaces) the task.
    pub spec: TaskSpec,
    /// The arguments that the task had and `spec` lacks. [Secret](crate::Field::secret) ones are
    /// never stored, so only the process that started the task still has them.
    pub missing: Vec<String>,
}

impl Restart {
    /// A restart that lacks these arguments.
    pub fn new(spec: TaskSpec, missing: Vec<String>) -> Self {
        Self { spec, missing }
    }

    /// The request to start.
    ///
    /// # Errors
    /// If it still lacks an argument that the task had.
    pub fn into_spec(mut self) -> Result<TaskSpec> {
        self.missing.retain(|name| self.spec.args.get(name).is_none());
        match (&self.spec.replaces, self.missing.join(" and ")) {
            (Some(id), names) if !names.is_empty() => Err(Error::invalid(format!(
                "{id} was started with {names}, which is not stored, and this process does not \
                 have it; give {names} again. Nothing was stopped or started"
            ))),
            _ => Ok(self.spec),
        }
    }
}
