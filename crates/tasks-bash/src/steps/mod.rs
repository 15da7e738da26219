//! Steps: the commands and agents that a script runs as its children.
//!
//! Three processes take part in a step:
//!
//! | Process | Job | Code |
//! |---|---|---|
//! | The *runner*, which runs the script | Makes the step a task, or finds its earlier output | [`parent`] |
//! | The *caller*, `tasks step` or `tasks agent` | Asks for the step, and exits as that did | [`caller`] |
//! | The *keeper*, a child of the caller | Runs a command, passes its output on, and stops it | [`keeper`] |
//!
//! So a command runs among the script's own processes, with their variables, input and sandbox.
//! The other two reach the runner through its [`channel`].

mod caller;
mod channel;
mod command;
mod history;
mod keeper;
mod parent;
mod protocol;
mod request;
mod stdout;
mod step;

pub(crate) use channel::Channel;
pub(crate) use keeper::keep_if_asked;
pub(crate) use parent::Parent;
pub(crate) use protocol::VARIABLE;
pub use request::{AgentWork, StepRequest, StepWork};

/// A hash that is the same in every release.
fn stable_hash(bytes: impl AsRef<[u8]>) -> u64 {
    tasks_core::Label::default().identity(bytes).fingerprint.unwrap_or(0)
}
