//! Shell commands as tasks, on pipes or a terminal, with no process left behind.
//!
//! Register a [`BashProducer`] with a backend, and start [`Bash`] commands on it:
//!
//! ```
//! use tasks_bash::{Bash, BashProducer};
//! use tasks_core::{Producers, Start};
//!
//! fn main() -> tasks_core::Result<()> {
//!     tasks_bash::init(); // The first line of `main`: every task gets a supervisor.
//!
//!     let producers = Producers::new().with(BashProducer::new().remove_env("API_KEY"))?;
//!     let server = Bash::new("npm run dev").env("PORT", "5173").pty().watch("listening on");
//!     assert_eq!(producers.prepare(&server.kind, &server.args)?.label.text, "npm run dev");
//!     Ok(())
//! }
//! ```
//!
//! - A task ends when its shell exits. What it leaves running is counted, and stays cancellable.
//! - A task with a terminal or a stdin becomes `input_required` when it waits for an answer.
//! - With [`until`](Bash::until), a task runs its command again and again.
//! - With [`steps`](BashProducer::steps), a command can run others, and agents, as its children.
//! - With [`worktree`](Bash::worktree), it works in a git worktree of its own.
//! - [`Containment`] says what a cancel, or the death of the host, is sure to end.
//! - [`BashProducer::spawn`] runs a program that is not a task, such as a stdio server, under the
//!   same containment.
#![forbid(unsafe_code)]

mod bash;
mod console;
mod containment;
mod filters;
mod launch;
mod open_files;
mod outcome;
mod poll;
mod process;
mod producer;
mod question;
mod requests;
mod running;
mod shell;
mod steps;
mod worktree;

pub use bash::Bash;
pub use containment::{Containment, init};
pub use open_files::{
    open_file_limit_for_tasks, raise_open_file_limit, withhold_inherited_descriptors,
};
pub use process::{Process, Program};
pub use producer::BashProducer;
// For the program `tasks` alone, and no part of the API.
#[doc(hidden)]
pub use steps::{AgentWork, StepRequest, StepWork};
pub use worktree::TaskWorktree;
