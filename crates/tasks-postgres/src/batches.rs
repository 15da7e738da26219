//! Serving together the reads, and the writes, that come while the last ones are under way.
//!
//! A call that finds the database idle goes at once. Under load, many owners share each round trip
//! and each commit.

use std::{collections::HashSet, sync::Arc};

use tasks_core::{Error, Owner, Result};
use tasks_engine::{Edit, OwnerState, Select};
use tokio::{
    sync::{mpsc, oneshot},
    task::{JoinSet, yield_now},
    time::Instant,
};

use crate::{
    connect::Client,
    database::{Attempt, Database},
    fault::Fault,
    select::{self, Found},
    statement::pipeline,
    write::{Transaction, Write},
};

/// The most calls in one batch. By default, PostgreSQL has room for this many locks a connection.
const MAX_BATCH: usize = 64;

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

async fn read_all(database: Arc<Database>, mut queue: mpsc::Receiver<Read>) {
    let mut reads = Reads(Vec::new());
    while queue.recv_many(&mut reads.0, MAX_BATCH).await > 0 {
        let results = match database.retry(&mut reads).await {
            Ok(found) => found.into_iter().map(|it| Ok(it.state)).collect(),
            Err(error) => vec![Err(error); reads.0.len()],
        };
        for (read, result) in reads.0.drain(..).zip(results) {
            let _ = read.caller.send(result);
        }
    }
}

/// Tries each batch once. If that fails, as when a frozen process holds one owner's lock, each of
/// its writes goes on alone, so that no owner holds up the others for long.
async fn write_all(database: Arc<Database>, mut queue: mpsc::Receiver<Write>) {
    let mut waiting = Vec::new();
    let (mut alone, mut owners_alone) = (JoinSet::new(), HashSet::new());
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
            Transaction { database: &database, writes: &mut writes, is_impatient: true };
        let is_done = database.try_once(&mut batch).await.is_ok();
        for write in writes {
            if is_done {
                write.finish(&database, Ok(()));
            } else {
                owners_alone.insert(write.owner.clone());
                alone.spawn(write_alone(Arc::clone(&database), write));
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
        write.finish(database, Err(database.unreachable(&Fault::timeout().to_string())));
    }
    let first_of_each = waiting.extract_if(.., |(_, write)| busy.insert(write.owner.clone()));
    first_of_each.take(MAX_BATCH).map(|(_, write)| write).collect()
}

async fn write_alone(database: Arc<Database>, write: Write) -> Owner {
    let (owner, mut writes) = (write.owner.clone(), [write]);
    let mut alone = Transaction { database: &database, writes: &mut writes, is_impatient: false };
    let tried = database.retry(&mut alone).await;
    let [write] = writes;
    write.finish(&database, tried);
    owner
}
