//! The cases behind [`conformance!`](crate::conformance). They are not part of the API.
#![allow(missing_docs, missing_debug_implementations, reason = "each case is named for its claim")]

pub mod bounds;
pub mod closing;
pub mod fence;
pub mod loops;
pub mod notices;
pub mod outcome;
pub mod reading;
pub mod start;
pub mod store_faults;

use std::{sync::Arc, time::Duration};

use tasks_core::{
    BoxError, Claim, Limits, Notice, Observe, Producers, Result, Snapshot, TaskHandle, Tasks,
};

use crate::{Backend, ScriptProducer};

/// A wait that no passing case uses up.
const LONG: Duration = Duration::from_secs(60);
/// A wait for something that must not happen.
const BRIEF: Duration = Duration::from_millis(50);

type Checked = Result<(), BoxError>;

/// Runs a case on a current-thread runtime, which every backend must support.
pub fn run<B: Backend>(case: impl AsyncFnOnce(&B) -> Checked) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(async {
        let backend = B::create().await;
        let result = tokio::time::timeout(10 * LONG, case(&backend)).await;
        result.expect("the case hung").expect("the case failed");
    });
}

/// A registry with one owner's view of it.
struct Rig<R> {
    registry: Arc<R>,
    scripts: ScriptProducer,
    tasks: Tasks,
}

async fn rig<B: Backend>(backend: &B) -> Rig<B::Registry> {
    limited(backend, |_| {}).await
}

async fn limited<B: Backend>(backend: &B, set: impl FnOnce(&mut Limits)) -> Rig<B::Registry> {
    let mut limits = Limits::default();
    set(&mut limits);
    rig_with(backend, ScriptProducer::new(), limits).await
}

async fn rig_with<B: Backend>(
    backend: &B,
    scripts: ScriptProducer,
    limits: Limits,
) -> Rig<B::Registry> {
    let producers = Producers::new().with(scripts.clone()).expect("one producer cannot clash");
    let registry = Arc::new(backend.open(producers, limits).await);
    Rig { tasks: Tasks::new(registry.clone(), "me"), registry, scripts }
}

/// Takes the pending notices, waiting for one if there is none.
async fn told(tasks: &Tasks, wait: Duration) -> Result<Vec<Notice>> {
    let claimed = tasks.claim(Claim::within(wait)).await?;
    let notices = claimed.notices().to_vec();
    claimed.commit().await?;
    Ok(notices)
}

/// Waits until nothing of a task runs.
async fn settled(tasks: &Tasks, task: &TaskHandle) -> Result<Snapshot> {
    let mut query = Observe::within(LONG);
    query.until_settled = true;
    Ok(tasks.observe(task.id(), query).await?.snapshot)
}

/// Waits for something that no call announces.
async fn eventually(mut condition: impl AsyncFnMut() -> Result<bool>) -> Checked {
    let polling = async {
        while !condition().await? {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    };
    tokio::time::timeout(LONG, polling).await?
}

/// Polls a future, letting other work run in between, and drops it unless it is done by then.
async fn dropped_after<T>(turns: usize, future: impl Future<Output = T>) -> Option<T> {
    let turns_pass = async {
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        biased;
        value = future => Some(value),
        () = turns_pass => None,
    }
}
