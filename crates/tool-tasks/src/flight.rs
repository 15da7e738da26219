//! What the clones of one `Tools` share: which calls are in flight, and whether wakes are held.
//!
//! A call about a task is going to tell that task's news itself. So from its start until its result
//! is committed or dropped, every other claim in this process leaves that task out.

use std::{collections::HashMap, sync::Arc};

use tasks_core::{Claim, Claimed, Result, TaskId, TaskSpec, Tasks};
use tokio::sync::{Mutex, watch};

#[derive(Debug, Default)]
pub(crate) struct Flight {
    /// Orders starts, claims and commits. Without it a claim could take the notice of a task whose
    /// id its starter does not know yet, and a call could read from a position about to move.
    gate: Mutex<()>,
    /// Changes are announced only when something is let go, as only that can unblock a waiter.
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

    pub(crate) fn wakes(&self) -> bool {
        self.0.contains_key(&Subject::Wakes)
    }
}

impl Flight {
    pub(crate) async fn start(
        self: &Arc<Self>,
        tasks: &Tasks,
        spec: TaskSpec,
    ) -> Result<(TaskId, Hold)> {
        let _gate = self.gate.lock().await;
        let id = tasks.start(spec).await?.id().clone();
        Ok((id.clone(), self.hold(Subject::Task(id))))
    }

    /// Holds back these tasks' notices, once the claims and commits under way are through.
    pub(crate) async fn hold_tasks(self: &Arc<Self>, ids: &[TaskId]) -> Vec<Hold> {
        let _gate = self.gate.lock().await;
        ids.iter().map(|id| self.hold(Subject::Task(id.clone()))).collect()
    }

    pub(crate) fn hold_wakes(self: &Arc<Self>) -> Hold {
        self.hold(Subject::Wakes)
    }

    /// Makes a claim that does not wait, leaving out the tasks that are held.
    pub(crate) async fn claim(&self, tasks: &Tasks, mut claim: Claim) -> Result<Claimed> {
        let _gate = self.gate.lock().await;
        claim.except = self.held.borrow().tasks();
        tasks.claim(claim).await
    }

    pub(crate) async fn commit(&self, claimed: Claimed) -> Result<()> {
        let _gate = self.gate.lock().await;
        claimed.commit().await
    }

    fn hold(self: &Arc<Self>, subject: Subject) -> Hold {
        self.held.send_if_modified(|held| {
            *held.0.entry(subject.clone()).or_default() += 1;
            false
        });
        Hold { flight: Arc::clone(self), subject }
    }
}

/// Holds notices back until it is dropped. See [`Inbox::hold`](crate::Inbox::hold).
#[derive(Debug)]
#[must_use = "dropping it ends the hold"]
pub struct Hold {
    flight: Arc<Flight>,
    subject: Subject,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.flight.held.send_if_modified(|Held(counts)| {
            let count = counts.remove(&self.subject).unwrap_or(1) - 1;
            if count > 0 {
                counts.insert(self.subject.clone(), count);
            }
            count == 0
        });
    }
}
