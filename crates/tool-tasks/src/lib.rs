//! The model's side of **tasks**: seven tools, and an inbox that tells it each piece of news once.
//!
//! A host offers its model the [`Tools::definitions`], and passes calls on by name:
//!
//! ```
//! # use std::sync::Arc;
//! # use tasks_core::{Producers, Tasks};
//! use tool_tasks::{AllowAll, Tools};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> tasks_core::Result<()> {
//! let producers = Producers::new().with(tasks_bash::BashProducer::new())?;
//! let registry = Arc::new(tasks_local::LocalRegistry::new(producers)?);
//! let tools = Tools::new(Tasks::new(registry, "conversation-1"), AllowAll);
//!
//! let arguments = serde_json::json!({ "command": "echo hello", "yield_ms": 30_000 });
//! let result = tools.call("start_task", arguments).await;
//! assert!(result.text().contains("<output>\nhello\n</output>"));
//! // Once the transcript holds the text:
//! result.commit().await
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | decide what may run | [`Approval`] |
//! | tell the model what happened meanwhile, or wake it | [`Inbox`] |
//! | change waits, budgets and wording | [`Settings`] |
//! | show tasks to a person in the same words | [`text`] |
#![forbid(unsafe_code)]

mod approval;
mod arguments;
mod calls;
mod catalog;
mod definition;
mod facts;
mod in_flight;
mod inbox;
mod message;
mod news;
mod output;
mod result;
mod room;
mod section;
mod settings;
mod starting;
pub mod text;
mod tools;
mod twins;

pub use approval::{AllowAll, Approval, ApprovalRequest, Decision, DenyAll, Permission};
pub use definition::Definition;
pub use in_flight::Hold;
pub use inbox::Inbox;
pub use message::Message;
pub use result::{TaskReport, ToolResult};
pub use settings::Settings;
pub use tools::{CallOptions, Tools};
