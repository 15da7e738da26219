//! The real hosts, set up by `tasks setup`, talking to a scripted model.

mod codex;
mod gemini;
mod model;
mod opencode;
mod scenes;
mod stage;
