//! What the clones of one `Tools` share: which calls are in flight, and whether wakes are held.
//!
//! A call about a task is going to tell that task's news itself. So from its start until its result
//! is committed or dropped, every other claim in this process leaves that task out.

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use tasks_core::{Claim, Claimed, Error, Result, TaskId, TaskSpec, Tasks};
use tokio::{
    sync::{Mutex, watch},
    time::timeout,
};

use crate::{starting::Starting, twins::Twins};

/// How many ids of started tasks are remembered.
const MAX_STARTED: usize = 1024;

/// How long one start, claim or commit may keep the others waiting.
const MAX_TURN: Duration = Duration::from_secs(1);

/// How long a result waits for what it can do without, such as the notices that ride on it. That
/// is longer than a registry takes to answer from memory when its store is stuck.
pub(crate) const OPTIONAL_TIMEOUT: Duration = Duration::from_millis(1500);

#[derive(Debug, Default)]
pub(crate) struct InFlight {
    /// Orders starts, claims and commits. Without it a claim could take the notice of a task whose
    /// id its starter does not know yet, and a call could read from a position about to move.
    turn: Mutex<()>,
    /// How many of those have overrun their turn, and have yet to end.
    overdue: watch::Sender<usize>,
    pub(crate) twins: Twins,
    pub(crate) starting: Starting,
    /// The latest tasks that were started here. These ids are known to be no labels.
    started: watch::Sender<HashSet<TaskId>>,
    /// The advice that the conversation has had.
    pub(crate) advised: Mutex<Vec<&'static str>>,
    /// Changes are announced only when a hold ends, since only that can unblock a waiter.
    pub(crate) held: watch::Sender<Held>,
    /// Announces that blocking waits should end.
    pub(crate) user_spoke: watch::Sender<()>,
}

#[derive(Debug, Default)]
pub(crate) struct Held(HashMap<Subject, usize>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Subject {
    Task(TaskId),
    Wakes,
}

impl Held {
    pub(crate) fn tasks(&self) -> Vec<TaskId> {
        let task = |subject: &Subject| match subject {
            Subject::Task(id) => Some(id.clone()),
            Subject::Wakes => None,
        };
        self.0.keys().filter_map(task).collect()
    }

    pub(crate) fn has(&self, id: &TaskId) -> bool {
        self.0.contains_key(&Subject::Task(id.clone()))
    }

    pub(crate) fn wakes(&self) -> bool {
        self.0.contains_key(&Subject::Wakes)
    }
}

impl InFlight {
    pub(crate) async fn start(
        self: &Arc<Self>,
        tasks: &Tasks,
        spec: TaskSpec,
    ) -> Result<(TaskId, Hold)> {
        let start = async {
            let id = tasks.start(spec).await?.id().clone();
            self.started.send_modify(|started| {
                if started.len() >= MAX_STARTED {
                    started.clear();
                }
                started.insert(id.clone());
            });
            Ok((id.clone(), self.hold_task(id)))
        };
        self.in_turn(start).await
    }

    pub(crate) fn has_started(&self, id: &TaskId) -> bool {
        self.started.borrow().contains(id)
    }

    /// Holds back a task's notices from the claims that have yet to begin.
    pub(crate) fn hold_task(self: &Arc<Self>, id: TaskId) -> Hold {
        self.hold(Subject::Task(id))
    }

    pub(crate) fn hold_wakes(self: &Arc<Self>) -> Hold {
        self.hold(Subject::Wakes)
    }

    /// Waits for the starts, claims and commits that are under way.
    pub(crate) async fn after_earlier_calls(&self) {
        self.in_turn(async {}).await;
    }

    /// Makes a claim that does not wait for notices, leaving out the tasks that are held. The store
    /// has `limit` to answer.
    pub(crate) async fn claim(
        &self,
        tasks: &Tasks,
        mut claim: Claim,
        limit: Duration,
    ) -> Result<Claimed> {
        let claim = async {
            claim.except = self.held.borrow().tasks();
            timeout(limit, tasks.claim(claim)).await
        };
        self.in_turn(claim)
            .await
            .map_err(|_| Error::unavailable("the store is locked or does not answer"))?
    }

    pub(crate) async fn commit(&self, claimed: Claimed) -> Result<()> {
        self.in_turn(claimed.commit()).await
    }

    /// Does `work` after all earlier work. While some work is stuck, as on a locked store, the order
    /// is given up: at worst, that tells something twice.
    async fn in_turn<T>(&self, work: impl Future<Output = T>) -> T {
        let mut overdue = self.overdue.subscribe();
        let turn = tokio::select! {
            biased;
            turn = self.turn.lock() => Some(turn),
            _ = overdue.wait_for(|&count| count > 0) => None,
        };
        let mut work = pin!(work);
        if let Ok(result) = timeout(MAX_TURN, &mut work).await {
            return result;
        }
        let _counted = Overdue::new(&self.overdue);
        drop(turn);
        work.await
    }

    fn hold(self: &Arc<Self>, subject: Subject) -> Hold {
        self.held.send_if_modified(|held| {
            *held.0.entry(subject.clone()).or_default() += 1;
            false
        });
        Hold { in_flight: Arc::clone(self), subject }
    }
}

/// Counts work as overdue until it ends or is dropped.
struct Overdue<'a>(&'a watch::Sender<usize>);

impl<'a> Overdue<'a> {
    fn new(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Overdue<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

/// Holds notices back until it is dropped. See [`Inbox::hold`](crate::Inbox::hold).
#[derive(Debug)]
#[must_use = "dropping it ends the hold"]
pub struct Hold {
    in_flight: Arc<InFlight>,
    subject: Subject,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.in_flight.held.send_if_modified(|Held(counts)| {
            let count = counts.remove(&self.subject).unwrap_or(1) - 1;
            if count > 0 {
                counts.insert(self.subject.clone(), count);
            }
            count == 0
        });
    }
}
