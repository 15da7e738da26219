//! From a task's raw log to the little that a model reads.

mod cut;
mod excerpt;
mod grep;
mod log;
mod render;
mod token;

pub(crate) use self::{cut::Budget, excerpt::Excerpt, log::Log, render::render};

/// Does `work` on this many raw bytes, off the runtime if they are enough to stall it.
async fn compute<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> tasks_core::Result<T> {
    if bytes <= 32 << 10 {
        return Ok(work());
    }
    tasks_core::backend::offload(work).await
}
