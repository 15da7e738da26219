//! Programs that ask questions, driven through `tasks mcp` as a model would drive them.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod dialogue;
mod edit_loop;
mod editors;
mod menus;
mod powershell;
mod programs;
mod prompts;
mod servers;
mod terminal;
