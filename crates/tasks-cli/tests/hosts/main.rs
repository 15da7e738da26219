//! `tasks setup`, `tasks hook` and `tasks doctor`, and the real hosts that they serve.
#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod conversation;
mod doctor;
mod hooks;
mod owners;
mod real;
mod records;
mod sandbox;
mod setup;
mod sizes;
mod wakes;
