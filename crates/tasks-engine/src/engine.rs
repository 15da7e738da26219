//! The engine's state, and the few steps that all of its operations share.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::{
        Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError, Weak,
        atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use dashmap::DashMap;
use tasks_core::{Alert, Error, Kind, Limits, Owner, Producers, Result, Snapshot, TaskId};
use tokio::sync::{Notify, oneshot};

use crate::{
    Logs, Millis, OwnerState, Peers, Record, Select, Signals, Store, now,
    ops::{FollowedRunners, Withheld},
    run::{QueueFollower, Running},
    signals::{Subscription, Topic},
    state::Draft,
};

/// Makes task ids.
pub type IdSource = Arc<dyn Fn(&Kind) -> TaskId + Send + Sync>;

/// What an [`Engine`] is made of.
pub struct Parts {
    /// Holds records.
    pub store: Arc<dyn Store>,
    /// Holds output.
    pub logs: Arc<dyn Logs>,
    /// The signals that the store sends.
    pub signals: Signals,
    /// The kinds of work.
    pub producers: Producers,
    /// The bounds.
    pub limits: Limits,
    /// Other processes. With them, the store is taken to be durable.
    pub peers: Option<Arc<dyn Peers>>,
    /// Whether `peers` can place detached tasks.
    pub detach: bool,
    /// Whether this process resumes the parked tasks of the owners that it serves.
    pub resumes: bool,
    /// The name under which snapshots show this process.
    pub worker: Option<String>,
    /// Makes task ids.
    pub ids: IdSource,
}

impl Parts {
    /// The parts of a registry that one process has to itself.
    pub fn new(
        store: Arc<dyn Store>,
        logs: Arc<dyn Logs>,
        signals: Signals,
        producers: Producers,
    ) -> Self {
        Self {
            store,
            logs,
            signals,
            producers,
            limits: Limits::default(),
            peers: None,
            detach: false,
            resumes: false,
            worker: None,
            ids: Arc::new(|kind| TaskId::new(kind, fastrand::u32(..))),
        }
    }
}

impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Parts").field("producers", &self.producers).finish_non_exhaustive()
    }
}

/// A whole registry, given a backend's parts. Clones share it. See [`backend!`](crate::backend).
#[derive(Clone, Debug)]
pub struct Engine(pub(crate) Arc<Shared>);

/// An [`Engine`] that background work holds without keeping it alive.
#[derive(Clone, Debug)]
pub struct WeakEngine(Weak<Shared>);

impl WeakEngine {
    /// The engine, unless it is gone.
    pub fn upgrade(&self) -> Option<Engine> {
        self.0.upgrade().map(Engine)
    }
}

pub(crate) struct Shared {
    pub(crate) parts: Parts,
    /// The tasks that this process runs.
    pub(crate) running: DashMap<TaskId, Arc<Running>>,
    /// Those of them that have changes to store.
    pub(crate) unstored: Mutex<BTreeMap<TaskId, Owner>>,
    /// For each owner that was woken while the store was behind, when its wake budget is full again.
    pub(crate) unstored_wakes: Mutex<HashMap<Owner, Millis>>,
    /// Whether the last read of the store failed or took too long.
    pub(crate) reads_are_slow: AtomicBool,
    /// The store's clock less this machine's, in milliseconds.
    pub(crate) clock_offset: Arc<AtomicI64>,
    /// The owners that this process has served, and when it last did.
    pub(crate) present: DashMap<Owner, Instant>,
    pub(crate) leaving: AtomicBool,
    pub(crate) abandoned: AtomicBool,
    pub(crate) sweeper: Once,
    /// Each of these two starts a sweep.
    pub(crate) store_grew: Arc<Notify>,
    pub(crate) runner_died: Arc<Notify>,
    pub(crate) followed: Mutex<FollowedRunners>,
    /// How much has finished since the last collection, in millionths of what is kept in all.
    pub(crate) growth: AtomicU64,
    pub(crate) withheld: Mutex<Withheld>,
    pub(crate) queue_follower: QueueFollower,
    alert: OnceLock<Alert>,
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts.fmt(f)
    }
}

impl Engine {
    /// An engine over these parts.
    pub fn new(parts: Parts) -> Self {
        Self(Arc::new(Shared {
            parts,
            running: DashMap::new(),
            unstored: Mutex::default(),
            unstored_wakes: Mutex::default(),
            reads_are_slow: AtomicBool::new(false),
            clock_offset: Arc::default(),
            present: DashMap::new(),
            leaving: AtomicBool::new(false),
            abandoned: AtomicBool::new(false),
            sweeper: Once::new(),
            store_grew: Arc::default(),
            runner_died: Arc::default(),
            followed: Mutex::default(),
            growth: AtomicU64::new(0),
            withheld: Mutex::default(),
            queue_follower: QueueFollower::default(),
            alert: OnceLock::new(),
        }))
    }

    /// The same engine, which from now on calls this alert.
    #[must_use]
    pub fn with_alert(self, alert: Option<Alert>) -> Self {
        alert.map(|alert| self.0.alert.set(alert));
        self
    }

    /// A handle that does not keep it alive.
    pub fn downgrade(&self) -> WeakEngine {
        WeakEngine(Arc::downgrade(&self.0))
    }

    pub(crate) fn parts(&self) -> &Parts {
        &self.0.parts
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.parts().limits
    }

    pub(crate) fn peers(&self) -> Option<&dyn Peers> {
        self.parts().peers.as_deref()
    }

    /// This process's name as a runner.
    pub(crate) fn name(&self) -> &str {
        self.peers().map_or("local", Peers::name)
    }

    pub(crate) fn running(&self, id: &TaskId) -> Option<Arc<Running>> {
        self.0.running.get(id).map(|entry| Arc::clone(&entry))
    }

    /// When a wait of this length that begins now is over.
    pub(crate) fn deadline(&self, wait: Duration) -> tokio::time::Instant {
        let year = Duration::from_secs(365 * 24 * 60 * 60);
        tokio::time::Instant::now() + wait.min(self.limits().max_wait).min(year)
    }

    /// Subscribes to an owner's changes. Only a caller that will `wait` needs other processes'.
    pub(crate) async fn subscribe(
        &self,
        owner: &Owner,
        topic: Topic,
        wait: Duration,
    ) -> Subscription {
        let subscription = self.parts().signals.subscribe(owner, topic);
        if let Some(peers) = self.peers().filter(|_| !wait.is_zero())
            && let Err(error) = peers.listen(owner).await
        {
            tracing::warn!(%error, "other processes' changes will be seen late");
        }
        subscription
    }

    /// Changes some of an owner's state in one transaction. An error from `edit` changes nothing.
    pub(crate) async fn edit<T: Send + 'static>(
        &self,
        owner: &Owner,
        select: Select,
        edit: impl FnOnce(&mut Draft) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.insert(owner, select, edit).await?.ok_or_else(|| Error::unavailable("an id is taken"))
    }

    /// As [`edit`](Self::edit), but gives `None` if a new record's id is taken.
    pub(crate) async fn insert<T: Send + 'static>(
        &self,
        owner: &Owner,
        select: Select,
        edit: impl FnOnce(&mut Draft) -> Result<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let (sender, mut receiver) = oneshot::channel();
        let (max_events, alert) = (self.limits().max_events, self.0.alert.get());
        let has_alert = alert.is_some();
        let (offset, asked_at) = (Arc::clone(&self.0.clock_offset), now());
        let decide = move |state: OwnerState| {
            // The store read its clock between then and now. The offset moves no further than that
            // demands, so that this process's tasks share one time however long their writes take.
            let ahead_of = |local: Millis| state.now().cast_signed() - local.cast_signed();
            offset.fetch_max(ahead_of(now()), Ordering::Relaxed);
            offset.fetch_min(ahead_of(asked_at), Ordering::Relaxed);
            let mut draft = Draft::new(state);
            let result = edit(&mut draft);
            let alerts = if has_alert { draft.alerts() } else { Vec::new() };
            let changes = result.is_ok().then(|| draft.finish(max_events)).flatten();
            // A caller that has left gets no result, so nothing is done for it.
            sender.send(result.map(|value| (value, alerts))).ok().and(changes)
        };
        if !self.parts().store.write(owner, select, Box::new(decide)).await? {
            return Ok(None);
        }
        let skipped = |_| Error::unavailable("the store skipped a write");
        let (value, alerts) = receiver.try_recv().map_err(skipped)??;
        for record in alerts {
            alert.inspect(|alert| alert(self.snapshot(&record, now())));
        }
        Ok(Some(value))
    }

    /// The record's snapshot, with the output length that this process knows of.
    pub(crate) fn snapshot(&self, record: &Record, now: Millis) -> Snapshot {
        let mut task = record.snapshot(now);
        task.log_path = self.parts().logs.path(&record.id);
        if let Some(local) = self.local(&record.owner, &record.id) {
            task.output_len = task.output_len.max(local.log.end());
        }
        task
    }

    /// The records' snapshots, with their places in queues, and with output lengths from the logs
    /// of tasks that do not run here.
    pub(crate) async fn snapshots(&self, records: &[Record], now: Millis) -> Result<Vec<Snapshot>> {
        let mut tasks: Vec<_> = records.iter().map(|record| self.snapshot(record, now)).collect();
        // That includes a task that has ended here since its record was read.
        let is_elsewhere =
            |it: &Record| it.live && it.runner.is_some() && self.local(&it.owner, &it.id).is_none();
        let elsewhere = records.iter().enumerate().filter(|(_, record)| is_elsewhere(record));
        let (indexes, logs): (Vec<_>, Vec<_>) =
            elsewhere.map(|(index, it)| (index, it.log())).unzip();
        if !logs.is_empty() {
            for (index, len) in indexes.into_iter().zip(self.parts().logs.lengths(logs).await?) {
                tasks[index].output_len = tasks[index].output_len.max(len);
            }
        }
        self.add_queue_places(&mut tasks).await;
        Ok(tasks)
    }

    /// As [`snapshots`](Self::snapshots), for one record.
    pub(crate) async fn current(&self, record: &Record, now: Millis) -> Result<Snapshot> {
        Ok(self.snapshots(std::slice::from_ref(record), now).await?.remove(0))
    }

    /// Whether another process runs it.
    pub(crate) fn is_remote(&self, record: &Record) -> bool {
        record.live && record.runner.as_deref().is_some_and(|runner| runner != self.name())
    }
}

/// Runs `work` to its end even if this future is dropped.
pub(crate) async fn to_completion<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let interrupted = |error| Error::unavailable(format!("the registry was interrupted: {error}"));
    tokio::spawn(work).await.map_err(interrupted)?
}

/// Locks data that is valid at every step, so that a panic elsewhere does not spoil it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
