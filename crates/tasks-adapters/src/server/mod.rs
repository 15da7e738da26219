//! The MCP server's side: who calls, what that client can take, and waking it.

mod attachment;
mod callers;
mod clients;
mod waker;

pub use self::{attachment::Attachment, clients::KnownClients};
