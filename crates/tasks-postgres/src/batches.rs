//! Serving together the reads, and the writes, that come while the last ones are under way.
//!
//! A call that finds the database idle goes at once. Under load, many owners share each round trip
//! and each commit.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tasks_core::{Error, Owner, Result};
use tasks_engine::{Edit, OwnerState, Select};
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    task::{JoinSet, yield_now},
    time::{Instant, timeout},
};

use crate::{
    connect::Client,
    database::{ATTEMPT_TIMEOUT, Attempt, Database},
    fault::Fault,
    select::{self, Found},
    statement::pipeline,
    write::{Transaction, Write},
};

/// The most calls in one batch. By default, PostgreSQL has room for this many locks a connection.
const MAX_BATCH: usize = 64;
/// How long a batch waits for an owner's lock, and how long each of its writes then does at first.
const BATCH_PATIENCE: Duration = Duration::from_millis(250);
const BRIEF_PATIENCE: Duration = Duration::from_millis(20);

/// The ends of two queues. Their work stops once this is dropped and they are empty.
pub(crate) struct Batches {
    reads: mpsc::Sender<Read>,
    writes: mpsc::Sender<Write>,
}

impl Batches {
    pub(crate) fn start(database: &Arc<Database>) -> Self {
        let ((reads, to_read), (writes, to_write)) =
            (mpsc::channel(MAX_BATCH), mpsc::channel(MAX_BATCH));
        tokio::spawn(read_all(Arc::clone(database), to_read));
        tokio::spawn(write_all(Arc::clone(database), to_write));
        Self { reads, writes }
    }

    pub(crate) async fn read(&self, owner: Owner, select: Select) -> Result<OwnerState> {
        ask(&self.reads, |caller| Read { owner, select, caller }).await
    }

    pub(crate) async fn write(&self, owner: Owner, select: Select, edit: Edit) -> Result<bool> {
        ask(&self.writes, |caller| Write::new(owner, select, edit, caller)).await
    }
}

async fn ask<R, T>(
    queue: &mpsc::Sender<R>,
    request: impl FnOnce(oneshot::Sender<Result<T>>) -> R,
) -> Result<T> {
    let (caller, answer) = oneshot::channel();
    let _ = queue.send(request(caller)).await;
    answer.await.map_err(|_| Error::unavailable("the registry was interrupted"))?
}

struct Read {
    owner: Owner,
    select: Select,
    caller: oneshot::Sender<Result<OwnerState>>,
}

struct Reads(Vec<Read>);

impl Attempt for Reads {
    type Output = Vec<Found>;

    async fn attempt(&mut self, client: &Client) -> Result<Vec<Found>, Fault> {
        let statements = select::of_owners(self.0.iter().map(|it| (&it.owner, &it.select)));
        let rows = pipeline(client, &statements).await?.await?;
        Ok(select::found(&rows, self.0.len())?)
    }
}

/// Tries each batch once. If that fails, each of its reads goes on alone, so that no owner's read
/// fails another's.
async fn read_all(database: Arc<Database>, mut queue: mpsc::Receiver<Read>) {
    let mut reads = Reads(Vec::new());
    while queue.recv_many(&mut reads.0, MAX_BATCH).await > 0 {
        let mut all = database.try_once(&mut reads).await.unwrap_or_default().into_iter();
        for read in reads.0.drain(..) {
            match all.next() {
                Some(found) => drop(read.caller.send(Ok(found.state))),
                None => drop(tokio::spawn(read_alone(Arc::clone(&database), read))),
            }
        }
    }
}

async fn read_alone(database: Arc<Database>, read: Read) {
    let mut alone = Reads(vec![read]);
    let found = database.retry(&mut alone).await;
    let _ = alone.0.remove(0).caller.send(found.map(|mut found| found.remove(0).state));
}

/// Tries each batch once. If that fails, as when a frozen process holds one owner's lock, each of
/// its writes goes on alone, so that no owner holds up the others for long.
async fn write_all(database: Arc<Database>, mut queue: mpsc::Receiver<Write>) {
    let mut waiting = Vec::new();
    let (mut alone, mut owners_alone) = (JoinSet::new(), HashSet::new());
    let may_wait = Arc::new(Semaphore::new(database.connections().div_ceil(2)));
    loop {
        // Those whom the last batch has answered may be about to write again.
        yield_now().await;
        while let Ok(write) = queue.try_recv() {
            waiting.push((Instant::now(), write));
        }
        while let Some(Ok(owner)) = alone.try_join_next() {
            owners_alone.remove(&owner);
        }
        let mut writes = next_batch(&database, &mut waiting, owners_alone.clone());
        if writes.is_empty() {
            tokio::select! {
                Some(write) = queue.recv() => waiting.push((Instant::now(), write)),
                Some(Ok(owner)) = alone.join_next() => {
                    owners_alone.remove(&owner);
                }
                else => return,
            }
            continue;
        }
        let mut batch =
            Transaction { database: &database, writes: &mut writes, patience: BATCH_PATIENCE };
        let is_done = database.try_once(&mut batch).await.is_ok();
        for write in writes {
            if is_done {
                write.finish(&database, Ok(()));
            } else {
                owners_alone.insert(write.owner.clone());
                alone.spawn(write_alone(Arc::clone(&database), Arc::clone(&may_wait), write));
            }
        }
    }
}

/// Takes the first write of each owner that is not `busy`. Each of the others has waited since the
/// time beside it, and is dropped if that is too long or its caller has left.
fn next_batch(
    database: &Database,
    waiting: &mut Vec<(Instant, Write)>,
    mut busy: HashSet<Owner>,
) -> Vec<Write> {
    let is_over = |(since, write): &mut (Instant, Write)| {
        !write.has_caller() || since.elapsed() > database.lease.give_up_after()
    };
    for (_, write) in waiting.extract_if(.., is_over) {
        write.finish(database, Err(too_slow(database)));
    }
    let first_of_each = waiting.extract_if(.., |(_, write)| busy.insert(write.owner.clone()));
    first_of_each.take(MAX_BATCH).map(|(_, write)| write).collect()
}

/// A write whose owner is free goes at once. One that has to wait for its lock needs a permit of
/// `may_wait`, so that locked owners cannot take every connection.
async fn write_alone(database: Arc<Database>, may_wait: Arc<Semaphore>, write: Write) -> Owner {
    let (owner, mut writes) = (write.owner.clone(), [write]);
    let mut alone =
        Transaction { database: &database, writes: &mut writes, patience: BRIEF_PATIENCE };
    let mut tried = Ok(());
    if database.try_once(&mut alone).await.is_err() {
        alone.patience = ATTEMPT_TIMEOUT;
        tried = match timeout(database.lease.give_up_after(), may_wait.acquire()).await {
            Ok(_permit) => database.retry(&mut alone).await,
            Err(_) => Err(too_slow(&database)),
        };
    }
    let [write] = writes;
    write.finish(&database, tried);
    owner
}

fn too_slow(database: &Database) -> Error {
    database.unreachable(&Fault::timeout().to_string())
}
