//! Work that the host already runs.

use std::future::Future;

use serde_json::Value;

use crate::{BoxError, Kind, Outcome, TaskContext, TaskSpec, backend::Job};

/// Work that a host runs by itself, for [`Tasks::adopt`](crate::Tasks::adopt) to list, read, await
/// and announce like any task. It stays in this process.
///
/// ```
/// use tasks_core::{Adopted, Kind};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// // A foreground call that has taken too long moves to the background.
/// let call = tokio::spawn(async { "42 rows".to_owned() });
/// let abort = call.abort_handle();
/// let work = Adopted::future(Kind::from_static("query"), "slow query", call, move || abort.abort());
/// assert_eq!(work.spec.label.as_deref(), Some("slow query"));
/// # }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Adopted {
    /// Its label, deadline, notify policy and watches. The kind needs no producer.
    pub spec: TaskSpec,
    pub(crate) job: Job,
}

impl Adopted {
    /// Work that reports through a [`TaskContext`], as a producer's `run` does. It takes no input.
    pub fn new<F>(
        kind: Kind,
        label: impl Into<String>,
        run: impl FnOnce(TaskContext) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Outcome, BoxError>> + Send + 'static,
    {
        let mut spec = TaskSpec::new(kind, Value::Null);
        spec.label = Some(label.into());
        Self { spec, job: Job::new(run) }
    }

    /// A future whose text becomes the task's output. To stop the task, `stop` is called, and the
    /// future is awaited for the grace period and then dropped. `stop` is also called if the task
    /// is refused, or is cancelled before it begins.
    pub fn future<E: Into<BoxError> + Send>(
        kind: Kind,
        label: impl Into<String>,
        future: impl Future<Output = Result<String, E>> + Send + 'static,
        stop: impl FnOnce() + Send + 'static,
    ) -> Self {
        let mut stop = StopOnDrop(Some(stop));
        Self::new(kind, label, |cx| async move {
            let mut future = std::pin::pin!(future);
            let text = tokio::select! {
                result = &mut future => {
                    stop.disarm();
                    result.map_err(Into::into)?
                }
                order = cx.stopped() => {
                    drop(stop);
                    match tokio::time::timeout(order.grace, future).await {
                        Ok(Ok(text)) => text,
                        _ => return Ok(Outcome::stopped()),
                    }
                }
            };
            cx.write(text).await;
            Ok(Outcome::success())
        })
    }
}

struct StopOnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> StopOnDrop<F> {
    fn disarm(&mut self) {
        self.0 = None;
    }
}

impl<F: FnOnce()> Drop for StopOnDrop<F> {
    fn drop(&mut self) {
        if let Some(stop) = self.0.take() {
            stop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_never_becomes_a_task_is_stopped() {
        let (stop, stopped) = std::sync::mpsc::channel();
        let call = std::future::pending::<Result<String, BoxError>>();
        drop(Adopted::future(Kind::BASH, "call", call, move || stop.send(()).unwrap()));
        assert_eq!(stopped.try_recv(), Ok(()));
    }
}
