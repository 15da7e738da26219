//! From a task's raw log to the little that a model reads.

mod cause;
mod cut;
mod excerpt;
mod grep;
mod groups;
mod log;
mod render;
mod rows;
mod terminal;

pub(crate) use self::{cut::Budget, excerpt::Excerpt, grep::Grep, log::Log, render::render};
