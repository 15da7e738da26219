//! A registry bound to one owner.

use std::{fmt, mem, sync::Arc, time::Duration};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use crate::{
    Adopted, Capabilities, Claim, Close, Control, Error, ListQuery, Notice, Observation, Observe,
    Owner, Page, Receipt, Registry, Result, Sandbox, Snapshot, TaskHandle, TaskId, TaskSpec,
    find_by_label,
};

/// One owner's tasks and their steps. No call on it can reach another owner's. Cloning it is cheap.
#[derive(Clone)]
pub struct Tasks {
    pub(crate) registry: Arc<dyn Registry>,
    owner: Owner,
    /// The sandbox of the task that is this owner.
    pub(crate) sandbox: Option<Arc<Sandbox>>,
}

impl Tasks {
    /// Binds a registry to an owner.
    pub fn new(registry: Arc<dyn Registry>, owner: impl Into<Owner>) -> Self {
        Self { registry, owner: owner.into(), sandbox: None }
    }

    /// The owner.
    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    /// What the registry offers.
    pub fn capabilities(&self) -> Capabilities {
        self.registry.capabilities()
    }

    /// Starts a task, from a producer's typed builder or a [`TaskSpec`].
    pub async fn start(&self, spec: impl Into<TaskSpec>) -> Result<TaskHandle> {
        let mut spec = spec.into();
        spec.sandbox = self.sandbox.as_deref().cloned().or(spec.sandbox);
        let snapshot = self.registry.start(&self.owner, spec).await?;
        Ok(self.handle(snapshot.id))
    }

    /// Makes a task of work that the host already runs. If it is refused, the work is dropped.
    pub async fn adopt(&self, work: Adopted) -> Result<TaskHandle> {
        let snapshot = self.registry.adopt(&self.owner, work.spec, work.job).await?;
        Ok(self.handle(snapshot.id))
    }

    /// A handle for an id. Whether there is such a task shows at its first use.
    pub fn handle(&self, id: TaskId) -> TaskHandle {
        TaskHandle::new(self.clone(), id)
    }

    /// The [steps](crate::Step) of a script, which is one of these tasks or one of their steps. For
    /// any other task, there are none.
    pub fn steps_of(&self, script: &Snapshot) -> Self {
        let parent = if self.owner.contains(&script.owner) { &script.owner } else { &self.owner };
        Self::new(Arc::clone(&self.registry), parent.child(&script.id))
    }

    /// The running task that has this label, in any letter case, or else the latest.
    ///
    /// # Errors
    /// If several running tasks have the label. The error lists them.
    pub async fn labelled(&self, label: &str) -> Result<Option<TaskHandle>> {
        let found = find_by_label(label, |query| self.list(query)).await?;
        Ok(found.map(|task| self.handle(task.id)))
    }

    /// See [`Registry::list`].
    pub async fn list(&self, query: ListQuery) -> Result<Page> {
        self.registry.list(&self.owner, query).await
    }

    /// See [`Registry::observe`].
    pub async fn observe(&self, id: &TaskId, query: Observe) -> Result<Observation> {
        self.registry.observe(&self.owner, id, query).await
    }

    /// See [`Registry::control`].
    pub async fn control(&self, id: &TaskId, control: Control) -> Result<Snapshot> {
        self.registry.control(&self.owner, id, control).await
    }

    /// See [`Registry::claim`].
    pub async fn claim(&self, query: Claim) -> Result<Claimed> {
        let delivery = self.registry.claim(&self.owner, query).await?;
        Ok(Claimed {
            notices: delivery.notices,
            more: delivery.more,
            receipt: delivery.receipt,
            tasks: self.clone(),
        })
    }

    /// Takes back a claim that [`Claimed::keep_leased`] has let go of, in any process, to commit or
    /// release it. It holds no notices.
    // For the MCP server alone, and no part of the API.
    #[doc(hidden)]
    pub fn reclaim(&self, receipt: Receipt) -> Claimed {
        Claimed { notices: Vec::new(), more: 0, receipt, tasks: self.clone() }
    }

    /// See [`Registry::close`].
    pub async fn close(&self, how: Close) -> Result<()> {
        self.registry.close(&self.owner, how).await
    }

    /// Every task's snapshot now, then each again whenever it changes, so that a UI never polls.
    ///
    /// A slow reader gets only a task's latest state. New output is not a change: follow it with
    /// [`Observe::until_output`]. The stream ends after an error.
    pub fn changes(&self) -> impl Stream<Item = Result<Snapshot>> + Send + Unpin + use<> {
        let pages = stream::try_unfold((self.clone(), 0), |(tasks, revision)| async move {
            let query = ListQuery {
                changed_since: Some(revision),
                wait: Duration::MAX,
                limit: usize::MAX,
                ..ListQuery::default()
            };
            let page = tasks.list(query).await?;
            let snapshots = stream::iter(page.tasks.into_iter().rev().map(Ok));
            Ok::<_, Error>(Some((snapshots, (tasks, page.revision))))
        });
        pages.try_flatten().boxed()
    }
}

impl fmt::Debug for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tasks").field(&self.owner).finish()
    }
}

/// Leased notices. Commit it once the model's transcript holds them; dropping it gives them back.
#[derive(Debug)]
#[must_use = "the notices come again unless this is committed"]
pub struct Claimed {
    notices: Vec<Notice>,
    more: usize,
    receipt: Receipt,
    tasks: Tasks,
}

impl Claimed {
    /// The notices, oldest first.
    pub fn notices(&self) -> &[Notice] {
        &self.notices
    }

    /// How many more are pending.
    pub fn more(&self) -> usize {
        self.more
    }

    /// What is leased.
    // For the MCP server alone, and no part of the API.
    #[doc(hidden)]
    pub fn receipt(&self) -> &Receipt {
        &self.receipt
    }

    /// Lets go of the claim without ending its lease, for a caller who passes the
    /// [`receipt`](Self::receipt) on. See [`Tasks::reclaim`].
    // For the MCP server alone, and no part of the API.
    #[doc(hidden)]
    pub fn keep_leased(mut self) {
        self.receipt = Receipt::default();
    }

    /// Keeps the first `count` notices. The commit gives the others back.
    pub fn truncate(&mut self, count: usize) {
        for notice in self.notices.drain(count.min(self.notices.len())..) {
            self.more += 1;
            for shown in self.receipt.covers.iter_mut().filter(|it| it.task_id == notice.task.id) {
                shown.notices.retain(|&number| number != notice.number);
            }
        }
    }

    /// Marks the notices, and what the claim said was shown, as told.
    pub async fn commit(mut self) -> Result<()> {
        if !self.receipt.covers.is_empty() {
            self.tasks.registry.commit(&self.tasks.owner, self.receipt.clone()).await?;
            self.receipt = Receipt::default();
        }
        Ok(())
    }

    /// Gives the notices back, as dropping does, and waits until they can be claimed again.
    pub async fn release(mut self) -> Result<()> {
        if !self.receipt.covers.is_empty() {
            self.tasks.registry.release(&self.tasks.owner, self.receipt.clone()).await?;
            self.receipt = Receipt::default();
        }
        Ok(())
    }
}

impl Drop for Claimed {
    fn drop(&mut self) {
        // Without a runtime, or if the release fails, the lease runs out by itself.
        if !self.receipt.covers.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (tasks, receipt) = (self.tasks.clone(), mem::take(&mut self.receipt));
            runtime.spawn(async move { tasks.registry.release(&tasks.owner, receipt).await });
        }
    }
}
