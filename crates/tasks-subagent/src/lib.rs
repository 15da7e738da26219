//! Subagents as background tasks, in the same registry and under the same tools as any other work.
//!
//! [`SubagentProducer`] is the producer of the kind `agent`. It runs each [`Agent`] that you name: your
//! own model loop, or with the feature `acp` any program that speaks the Agent Client Protocol.
//! An agent only takes turns. The producer does the rest: it wakes the agent when one of its own
//! tasks reports, holds a teammate open between messages, and stops what the agent leaves running.
//!
//! ```
#![doc = include_str!("../examples/own_loop.rs")]
//! ```
#![forbid(unsafe_code)]

#[cfg(feature = "acp")]
mod acp;
mod agent;
mod answer;
mod child;
mod input;
mod producer;
mod subagent;
mod turns;

#[cfg(feature = "acp")]
pub use acp::AcpAgent;
pub use agent::{Agent, Conversation};
pub use child::Child;
pub use producer::SubagentProducer;
pub use subagent::Subagent;
