//! Everyday commands and terminals, driven through `tasks mcp` as a model would drive them.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
mod activity_on_linux;
mod changes;
mod commands;
mod matching;
mod terminal;
