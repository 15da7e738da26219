//! The real hosts, set up by `tasks setup`, talking to a scripted model.

mod claude;
mod codex;
mod copilot;
mod frameworks;
mod gemini;
mod harness;
mod model;
mod opencode;
mod pi;
mod qwen;
mod scenarios;
