//! From a task's raw log to the little that a model reads.

mod cut;
mod excerpt;
mod grep;
mod log;
mod render;
mod terminal;

pub(crate) use self::{cut::Budget, excerpt::Excerpt, log::Log, render::render};
