//! The contract of **tasks**, the background-task runtime for AI agents. It does no I/O.
//!
//! | You are | You use |
//! |---|---|
//! | a host, starting and watching work | [`Tasks`], [`TaskHandle`], [`Snapshot`], [`Notice`] |
//! | adding a kind of work | [`Producer`], [`TaskContext`], [`Outcome`] |
//! | writing a backend | [`Registry`] and the [`backend`] module |
//!
//! A kind of work is a [`Producer`]. A backend such as `tasks-local` takes a set of them:
//!
//! ```
//! use tasks_core::*;
//!
//! #[derive(serde::Deserialize)]
//! struct Greeting {
//!     name: String,
//! }
//!
//! struct Greeter;
//!
//! #[async_trait]
//! impl Producer for Greeter {
//!     type Args = Greeting;
//!
//!     fn info(&self) -> ProducerInfo {
//!         ProducerInfo::new(Kind::from_static("greet"), "greets someone")
//!             .field(Field::text("name", "Whom to greet").telltale())
//!     }
//!
//!     fn check(&self, args: &Greeting) -> Result<Label> {
//!         Ok(Label::new(format!("greet {}", args.name)))
//!     }
//!
//!     async fn run(&self, args: Greeting, cx: TaskContext) -> Result<Outcome, BoxError> {
//!         cx.write(format!("Hello, {}\n", args.name)).await;
//!         Ok(Outcome::success())
//!     }
//! }
//!
//! let producers = Producers::new().with(Greeter)?;
//! assert_eq!(producers.infos()[0].kind.as_str(), "greet");
//! # Ok::<(), Error>(())
//! ```
#![forbid(unsafe_code)]
#![recursion_limit = "256"]

mod adopt;
#[doc(hidden)]
pub mod bounded_json;
mod claim;
mod context;
mod control;
mod error;
mod escapes;
mod event;
mod field;
mod handle;
mod id;
mod inspection;
mod json;
mod key;
mod label;
mod layout;
mod limits;
mod link;
mod list;
mod notice;
mod observe;
mod offload;
mod outcome;
mod pattern;
mod producer;
mod producers;
mod queue;
mod registry;
mod restart;
mod sandbox;
mod scanner;
mod signal;
mod snapshot;
mod spec;
mod status;
mod step;
mod tasks;
mod watch;
mod worktree;

pub use async_trait::async_trait;

pub use adopt::Adopted;
pub use claim::{Claim, Delivery, Receipt, Shown};
pub use context::{Action, Request, Stop, TaskContext};
pub use control::{Close, Control, Input};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use event::{Event, EventType};
pub use field::{Field, FieldType};
pub use handle::{CancelOnDrop, TaskHandle};
pub use id::{Kind, Owner, TaskId};
pub use inspection::{Activity, ActivityState, Holder, Inspection, Process};
pub use key::Key;
pub use label::find_by_label;
pub use layout::Layout;
pub use limits::Limits;
pub use list::{ListQuery, Page};
pub use notice::{Cause, Notice, Notify};
pub use observe::{Chunk, Match, Observation, Observe, Seek, Span};
pub use outcome::Outcome;
pub use pattern::Pattern;
pub use producer::{Label, Producer, ProducerInfo};
pub use producers::Producers;
pub use queue::Queue;
pub use registry::{Alert, Capabilities, Collect, Collected, Operator, Registry};
pub use restart::Restart;
pub use sandbox::Sandbox;
pub use signal::Signal;
pub use snapshot::Snapshot;
pub use spec::{Start, TaskSpec};
pub use status::Status;
pub use step::{Step, StepCounts};
pub use tasks::{Claimed, Tasks};
pub use watch::{Matches, Watch};
pub use worktree::Worktree;

/// What the author of a [`Registry`] needs: the runner's side of a [`TaskContext`], and a way to
/// keep work off the runtime.
pub mod backend {
    pub use crate::link::{Accepted, Controller, Job, Link, ProcessList, Report};
    pub use crate::offload::{offload, offload_steps};
    pub use crate::producers::Prepared;
}

/// Searching raw output as watches do, for backends and for producers that read their own.
pub mod scan {
    pub use crate::escapes::{escape_len, strip_escapes};
    pub use crate::scanner::{Line, Scanner};
}
