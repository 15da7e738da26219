//! Test helpers for **tasks**.
//!
//! - A host registers the [`ScriptProducer`] and starts [`Script`]s, to test its own code without
//!   processes or sleeps.
//! - A backend implements [`Backend`] and expands [`conformance!`], which tests every invariant
//!   of [`Registry`](tasks_core::Registry).
//!
//! ```
//! use tasks_core::{Producers, TaskSpec};
//! use tasks_testkit::{Script, ScriptProducer};
//!
//! let scripts = ScriptProducer::new();
//! let producers = Producers::new().with(scripts.clone())?;
//!
//! // A build that fails once the test calls `scripts.open("go")`.
//! let build = TaskSpec::from(Script::new().write("compiling\n").gate("go").exit(101));
//! producers.prepare(&build.kind, &build.args)?;
//! # Ok::<(), tasks_core::Error>(())
//! ```
#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod cases;
mod conformance;
mod producer;
mod script;

pub use conformance::Backend;
pub use producer::ScriptProducer;
pub use script::Script;
