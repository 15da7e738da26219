//! Keeping blocking or costly work off the host's runtime.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::{Error, Result};

/// Runs `work` on a blocking thread. It runs to its end even if this future is dropped.
///
/// # Errors
/// If no thread can be started, or `work` panics.
pub async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let work = Arc::new(Mutex::new(Some(work)));
    let take = move || work.lock().ok()?.take();
    let take_back = take.clone();
    let job = move || take().map(|work| work());
    // tokio panics if it cannot start a thread, and leaves the job queued for a later one.
    let Ok(thread) = catch_unwind(AssertUnwindSafe(|| spawn_blocking(job))) else {
        take_back();
        let message = "a system limit allows no more threads; cancel some tasks and retry";
        return Err(Error::unavailable(message));
    };
    let result = thread.await.ok().flatten();
    result.ok_or_else(|| Error::unavailable("work on another thread was interrupted; try again"))
}

/// As [`offload`], for costly work in steps. Its argument says whether this future has been
/// dropped, so that it can stop early.
///
/// Such work gets at most half of tokio's usual 512 threads, so that files and SQL always find one.
pub async fn offload_steps<T: Send + 'static>(
    work: impl FnOnce(&dyn Fn() -> bool) -> T + Send + 'static,
) -> Result<T> {
    static THREADS: Semaphore = Semaphore::const_new(256);
    let thread = THREADS.acquire().await;
    let caller = Arc::new(());
    let weak = Arc::downgrade(&caller);
    offload(move || {
        let _held = thread;
        work(&|| weak.strong_count() == 0)
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn work_in_steps_learns_that_its_caller_has_left() {
        let (report, stopped) = tokio::sync::oneshot::channel();
        let endless = offload_steps(move |is_dropped| {
            while !is_dropped() {
                std::thread::yield_now();
            }
            report.send(())
        });
        assert!(tokio::time::timeout(Duration::from_millis(10), endless).await.is_err());
        stopped.await.unwrap();
    }
}
