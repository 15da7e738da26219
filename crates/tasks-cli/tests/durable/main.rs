//! What outlasts a server: history, timers and detached tasks. Through the real binary.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod crash;
mod detach;
mod state_folder;
mod storm;
mod timers;

/// The flags of a server whose owner comes back.
const PROJECT: &[&str] = &["--owner", "project"];
