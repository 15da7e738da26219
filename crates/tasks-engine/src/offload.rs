//! Keeping blocking work off the host's runtime.

use tasks_core::{Error, Result};

/// Runs `work` on a blocking thread. It runs to its end even if this future is dropped.
pub async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(interrupted)
}

/// Runs `work` to its end even if this future is dropped.
pub(crate) async fn to_completion<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.map_err(interrupted)?
}

fn interrupted(error: tokio::task::JoinError) -> Error {
    Error::unavailable(format!("the registry was interrupted: {error}"))
}
