//! Taking a pool's tasks and running them.

use std::{array, pin::pin, sync::atomic::Ordering, time::Duration};

use futures_util::future::select;
use tasks_core::{Error, Registry, Result};
use tasks_engine::Engine;
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    PostgresRegistry,
    hints::Topic,
    queue::{self, LANES, RESERVATION, RESUMABLE, Reserved},
    session::Session,
};

/// How many timers and other resumable tasks one worker holds.
const MAX_RESUMABLE: i64 = 10_000;
/// The most tasks of one lane that are reserved at once, so that all are taken in time.
const BATCH: i64 = 32;
/// A hint wakes all of a pool's workers, and one gets the task. Each of the others then rests this
/// long for every process on the database, up to [`MAX_REST`], so that together they look seldom.
const REST_PER_PROCESS: Duration = Duration::from_millis(2);
const MAX_REST: Duration = Duration::from_millis(250);

/// Runs the tasks of a registry's pool, of the kinds for which that registry has producers.
///
/// It takes the oldest task first, and none before its predecessors and its queue allow.
#[derive(Debug)]
#[must_use]
pub struct Worker<'a> {
    registry: &'a PostgresRegistry,
    slots: usize,
    drain: Duration,
}

impl<'a> Worker<'a> {
    /// A worker with 16 slots that drains for 25 s.
    pub fn new(registry: &'a PostgresRegistry) -> Self {
        Self { registry, slots: 16, drain: Duration::from_secs(25) }
    }

    /// How many tasks it runs at once.
    ///
    /// Subagents' tasks have as many slots again at each depth, so that a parent never keeps its
    /// child waiting. Timers and other resumable tasks need no slot.
    pub fn slots(mut self, slots: usize) -> Self {
        self.slots = slots;
        self
    }

    /// How long its tasks have to finish once it is told to stop.
    pub fn drain(mut self, drain: Duration) -> Self {
        self.drain = drain;
        self
    }

    /// Works until `stop` resolves, through any outage of the database. Then it takes no more,
    /// drains, and [shuts the registry down](Registry::shutdown): what still runs is cancelled,
    /// and resumable tasks go back to the pool.
    ///
    /// Dropping the future only ends the taking.
    ///
    /// # Errors
    /// If it has no slots, or if some task was not seen to end.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        if self.slots == 0 {
            return Err(Error::invalid("a worker needs at least 1 slot"));
        }
        let mut slots = Slots::new(self.slots);
        tokio::select! {
            () = self.take_tasks(&mut slots) => {}
            () = stop => {}
        }
        let _ = timeout(self.drain, slots.drained()).await;
        self.registry.shutdown().await
    }

    async fn take_tasks(&self, slots: &mut Slots) {
        let (mut current, pool) = (self.registry.current.clone(), &self.registry.pool);
        let producers = self.registry.capabilities().producers;
        let kinds: Vec<_> = producers
            .iter()
            .flat_map(|it| [false, true].map(|newer| queue::kind(&it.kind, newer)))
            .collect();
        loop {
            let session = current.borrow_and_update().clone();
            if session.engine.is_leaving() {
                return;
            }
            tokio::select! {
                () = take_in_session(&session, pool, &kinds, slots) => return,
                Ok(()) = current.changed() => {}
            }
        }
    }
}

/// Takes tasks until the registry is shut down.
async fn take_in_session(session: &Session, pool: &str, kinds: &[String], slots: &mut Slots) {
    let Session { engine, database } = session;
    // A lease may have ended while no process was there to stop the tasks that end with it.
    engine.try_recover().await;
    let [mut own, mut any] =
        [Topic::Pool(pool), Topic::AnyPool].map(|topic| database.waiters.subscribe(topic));
    let mut was_hinted = false;
    while !engine.is_leaving() {
        own.mark_unchanged();
        any.mark_unchanged();
        let wanted = slots.wanted();
        let tasks = queue::reserve(database, pool, kinds, &wanted).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "could not look for tasks");
            Vec::new()
        });
        let may_have_more = array::from_fn(|lane| {
            tasks.iter().filter(|task| task.lane == lane).count() as i64 == wanted[lane]
        });
        let rest = was_hinted && tasks.is_empty();
        tasks.into_iter().for_each(|task| slots.fill(engine.clone(), task));
        let hint = async {
            if rest {
                sleep(MAX_REST.min(REST_PER_PROCESS * database.processes.load(Ordering::Relaxed)))
                    .await;
            }
            select(pin!(own.changed()), pin!(any.changed())).await;
        };
        was_hinted = tokio::select! {
            () = hint => true,
            () = slots.until_free(may_have_more) => false,
        };
    }
}

struct Slots {
    free: [i64; LANES],
    /// Each ends with its task, and gives that task's lane.
    taken: JoinSet<usize>,
    per_lane: i64,
}

impl Slots {
    fn new(per_lane: usize) -> Self {
        let per_lane = i64::try_from(per_lane).unwrap_or(i64::MAX);
        let mut free = [per_lane; LANES];
        free[RESUMABLE] = MAX_RESUMABLE;
        Self { free, taken: JoinSet::new(), per_lane }
    }

    /// How many tasks to reserve in each lane.
    fn wanted(&mut self) -> [i64; LANES] {
        while let Some(Ok(lane)) = self.taken.try_join_next() {
            self.free[lane] += 1;
        }
        self.free.map(|free| free.min(BATCH))
    }

    fn fill(&mut self, engine: Engine, Reserved { owner, id, lane }: Reserved) {
        self.free[lane] -= 1;
        self.taken.spawn(async move {
            // This very process may have queued it, and not yet have let go of it.
            engine.done_with(&id).await;
            match engine.take(&owner, &id).await {
                Ok(true) => engine.done_with(&id).await,
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(task = %id, %error, "could not take a task");
                    sleep(RESERVATION).await;
                }
            }
            lane
        });
    }

    /// Waits until one of these lanes has a free slot.
    async fn until_free(&mut self, lanes: [bool; LANES]) {
        while !lanes.iter().zip(self.free).any(|(&is_awaited, free)| is_awaited && free > 0) {
            self.freed().await;
        }
    }

    async fn freed(&mut self) {
        match self.taken.join_next().await {
            Some(Ok(lane)) => self.free[lane] += 1,
            Some(Err(_)) => {}
            None => std::future::pending().await,
        }
    }

    /// Waits until only resumable tasks are left.
    async fn drained(&mut self) {
        while self.free[RESUMABLE + 1..].iter().any(|&free| free < self.per_lane) {
            self.freed().await;
        }
    }
}
