//! The trait that backends implement.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream};

use crate::{
    Claim, Close, Control, Delivery, Error, Limits, ListQuery, Observation, Observe, Owner, Page,
    ProducerInfo, Receipt, Restart, Result, Snapshot, TaskId, TaskSpec, backend::Job,
};

/// Keeps tasks and runs them. Callers use it through [`Tasks`](crate::Tasks).
///
/// # The contract
///
/// `tasks_testkit::conformance!` checks each of these.
///
/// 1. **Owners are kept apart.** Records are found by owner and id. Another owner's id gives the
///    same error as an unknown one.
/// 2. **Start is atomic.** A refusal starts nothing, and a dropped `start` leaves either a listed
///    task or none.
/// 3. **The first outcome wins**, and follows all output written before it. A producer that panics
///    fails its own task. One that ignores a stop is aborted after the grace period.
/// 4. **Reading changes nothing.** Output is an append-only byte log, and each reader has its own
///    cursor.
/// 5. **An outcome and its notice are stored together**, and the notice stays until a receipt for
///    it is committed.
/// 6. **`close`** ends one owner's tasks, and **`shutdown`** those that this process runs. Dropping
///    the registry signals the same stop, without waiting.
/// 7. **Nothing runs twice.** After a crash a task is `lost`, unless its kind is
///    [`resumable`](ProducerInfo::resumable).
/// 8. **Everything is bounded**, by [`Limits`].
/// 9. **The host's runtime is never blocked**, and may be a current-thread runtime.
///
/// Every future here may be dropped at any point without losing anything.
///
/// In a registry that has [steps](crate::Step), their script's owner finds them too.
#[async_trait]
pub trait Registry: Send + Sync + 'static {
    /// Accepts a task, and returns as soon as it is listed, and any task that it
    /// [replaces](TaskSpec::replaces) has stopped.
    async fn start(&self, by: &Owner, spec: TaskSpec) -> Result<Snapshot>;

    /// As `start`, but runs `job` in this process instead of a producer. `spec.args` is only shown.
    async fn adopt(&self, by: &Owner, spec: TaskSpec, job: Job) -> Result<Snapshot>;

    /// What it takes to start a task again. It changes nothing.
    async fn prepare_restart(&self, _by: &Owner, _id: &TaskId) -> Result<Restart> {
        Err(Error::unsupported("this registry cannot restart a task; cancel it and start anew"))
    }

    /// Lists the owner's tasks, and can wait for a change.
    async fn list(&self, by: &Owner, query: ListQuery) -> Result<Page>;

    /// Waits for one task and reads it. Running out of time is not an error.
    async fn observe(&self, by: &Owner, id: &TaskId, query: Observe) -> Result<Observation>;

    /// Acts on a task. A cancel returns once nothing of the task runs. Anything else returns once
    /// the producer has accepted it, and is [`Finished`](crate::ErrorKind::Finished) after the end.
    async fn control(&self, by: &Owner, id: &TaskId, control: Control) -> Result<Snapshot>;

    /// Leases pending notices. No other claim gets them until the lease is released or runs out.
    async fn claim(&self, by: &Owner, query: Claim) -> Result<Delivery>;

    /// Marks what the receipt covers as told. A late or repeated commit is harmless.
    async fn commit(&self, by: &Owner, receipt: Receipt) -> Result<()>;

    /// Gives the receipt's notices back, to be claimed again.
    async fn release(&self, by: &Owner, receipt: Receipt) -> Result<()>;

    /// Ends the owner's undetached tasks, and refuses its starts meanwhile. History stays.
    async fn close(&self, by: &Owner, how: Close) -> Result<()>;

    /// Stops the tasks that this process runs, waits for them, and refuses later starts.
    async fn shutdown(&self) -> Result<()>;

    /// What this registry offers.
    fn capabilities(&self) -> Capabilities;
}

/// What a [`Registry`] offers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Capabilities {
    /// The kinds that can be started, in the order in which they were registered.
    pub producers: Vec<ProducerInfo>,
    /// Whether tasks outlast this process in storage.
    pub durable: bool,
    /// Whether [`TaskSpec::detach`] works.
    pub detach: bool,
    /// Whether a task with a [`TaskSpec::sandbox`] either runs under it or is refused.
    pub sandbox: bool,
    /// Whether it has restarts, queues, readiness, and watches for every match and for any port.
    pub loops: bool,
    /// Its bounds.
    pub limits: Limits,
}

/// Is told of each task that asks for input, fails or is lost, to alert a person. A backend calls it
/// in the one process that stores the change. It must not block.
pub type Alert = Arc<dyn Fn(Snapshot) + Send + Sync>;

/// The view across owners, for the people who run a registry. Never hand it to a model's tools.
///
/// To act on a task found here, use the [`Registry`] as that task's owner.
#[async_trait]
pub trait Operator: Send + Sync + 'static {
    /// Lists every owner's tasks. It does not wait, and ignores `changed_since`.
    async fn overview(&self, query: ListQuery) -> Result<Page>;

    /// The same with no `offset` or `limit`, a few tasks at a time. Each task that is kept throughout
    /// comes once, whatever changes meanwhile.
    #[doc(hidden)]
    async fn overview_in_parts(
        &self,
        query: ListQuery,
    ) -> Result<BoxStream<'static, Result<Vec<Snapshot>>>> {
        let page = self.overview(ListQuery { offset: 0, limit: usize::MAX, ..query }).await?;
        Ok(Box::pin(stream::iter([Ok(page.tasks)])))
    }

    /// An item whenever any owner's tasks have changed since the last. New output is not a change.
    async fn all_changes(&self) -> Result<BoxStream<'static, ()>> {
        Err(Error::unsupported("this registry does not announce all owners' changes"))
    }

    /// Up to 20 tasks whose ids start with `prefix`.
    async fn find(&self, prefix: &str) -> Result<Vec<Snapshot>>;

    /// Marks dead runners' tasks `lost`, and removes what the limits no longer keep, with any old
    /// log that has no record.
    async fn collect(&self, query: Collect) -> Result<Collected>;
}

/// What [`Operator::collect`] should remove besides. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Collect {
    /// Finished tasks of this age.
    pub older_than: Option<Duration>,
}

impl Collect {
    /// Sets [`older_than`](Self::older_than).
    pub fn older_than(age: Duration) -> Self {
        Self { older_than: Some(age) }
    }
}

/// What [`Operator::collect`] removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Collected {
    /// How many tasks.
    pub tasks: usize,
    /// The size of their logs.
    pub log_bytes: u64,
}
