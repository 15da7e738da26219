//! One task, for a Rust caller.

use std::{ops::Deref, time::Duration};

use crate::{
    Chunk, Control, Input, Match, Observe, Pattern, Restart, Result, Signal, Snapshot, Span,
    TaskId, Tasks, Watch,
};

/// One task. Dropping the handle leaves it running, and nothing here counts as telling the model.
#[derive(Clone, Debug)]
pub struct TaskHandle {
    tasks: Tasks,
    id: TaskId,
}

impl TaskHandle {
    pub(crate) fn new(tasks: Tasks, id: TaskId) -> Self {
        Self { tasks, id }
    }

    /// Its id.
    pub fn id(&self) -> &TaskId {
        &self.id
    }

    /// The task as it is now.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.wait(Duration::ZERO).await
    }

    /// Waits up to `limit` for its outcome. The status shows whether it came.
    pub async fn wait(&self, limit: Duration) -> Result<Snapshot> {
        Ok(self.tasks.observe(&self.id, Observe::within(limit)).await?.snapshot)
    }

    /// Waits up to `limit` for a line of output. `None` means that the task or the time ran out.
    pub async fn wait_for(
        &self,
        pattern: impl Into<Pattern>,
        limit: Duration,
    ) -> Result<Option<Match>> {
        let mut query = Observe::within(limit).watch(Watch::Pattern(pattern.into()));
        query.until_settled = true;
        Ok(self.tasks.observe(&self.id, query).await?.matched)
    }

    /// Reads raw output.
    pub async fn read(&self, span: Span) -> Result<Chunk> {
        Ok(self.tasks.observe(&self.id, Observe::default().read(span)).await?.output)
    }

    /// The last mebibyte of output as text, with its escapes left in.
    pub async fn output(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read(Span::Last(Span::MAX)).await?.bytes).into_owned())
    }

    /// Types into it.
    pub async fn send(&self, input: Input) -> Result<Snapshot> {
        self.tasks.control(&self.id, Control::Input(input)).await
    }

    /// Signals it.
    pub async fn signal(&self, signal: Signal) -> Result<Snapshot> {
        self.tasks.control(&self.id, Control::Signal(signal)).await
    }

    /// Stops it, and returns once nothing of it runs.
    pub async fn cancel(&self) -> Result<Snapshot> {
        self.tasks.control(&self.id, Control::cancel(None)).await
    }

    /// Starts the task again as a new one, with the same arguments and watches. If it still runs it
    /// is stopped, unless the start is refused.
    pub async fn restart(&self) -> Result<Self> {
        self.tasks.start(self.prepare_restart().await?.into_spec()?).await
    }

    /// The first half of a [`restart`](Self::restart), for a caller who changes something.
    pub async fn prepare_restart(&self) -> Result<Restart> {
        self.tasks.registry.prepare_restart(self.tasks.owner(), &self.id).await
    }

    /// Ties the task to a scope.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn cancel_on_drop(self) -> CancelOnDrop {
        CancelOnDrop { task: self, runtime: Some(tokio::runtime::Handle::current()) }
    }
}

/// A [`TaskHandle`] that starts a cancel when it is dropped. It does not wait for the end.
#[derive(Debug)]
#[must_use = "dropping it cancels the task"]
pub struct CancelOnDrop {
    task: TaskHandle,
    runtime: Option<tokio::runtime::Handle>,
}

impl CancelOnDrop {
    /// Lets the task go on after all.
    pub fn disarm(mut self) -> TaskHandle {
        self.runtime = None;
        self.task.clone()
    }
}

impl Deref for CancelOnDrop {
    type Target = TaskHandle;

    fn deref(&self) -> &TaskHandle {
        &self.task
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(runtime) = &self.runtime {
            let task = self.task.clone();
            runtime.spawn(async move { task.cancel().await });
        }
    }
}
