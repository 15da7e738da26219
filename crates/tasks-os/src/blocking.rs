//! Blocking work that has to be done even when no thread can be started.

use std::sync::{Arc, Mutex};

use tasks_core::backend::offload;

/// Runs `work` on a blocking thread, or on this one if the system allows no further thread. So
/// `work` should be brief. The result is `None` if it panicked on the other thread.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    // `offload` drops work that finds no thread, so this side keeps a way to run it.
    let work = Arc::new(Mutex::new(Some(work)));
    let take_and_run = move || {
        let work = work.lock().ok()?.take()?;
        Some(work())
    };
    match offload(take_and_run.clone()).await {
        Ok(result) => result,
        Err(_) => {
            tokio::task::yield_now().await;
            take_and_run()
        }
    }
}
