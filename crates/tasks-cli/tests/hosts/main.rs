//! `tasks setup`, `tasks hook` and `tasks doctor`, and the real hosts that they serve.

#[path = "../support/mod.rs"]
mod support;

mod conversation;
mod doctor;
mod hooks;
mod real;
mod setup;
mod wakes;
