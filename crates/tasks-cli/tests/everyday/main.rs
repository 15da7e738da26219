//! Everyday commands and terminals, driven through `tasks mcp` as a model would drive them.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod matching;
mod terminal;
