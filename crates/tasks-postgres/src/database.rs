//! The connections of one runner, and trying again until the database answers.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, atomic::AtomicU32},
    time::Duration,
};

use deadpool::managed::PoolError;
use futures_util::future::join;
use tasks_core::{Error, Result};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_postgres::{
    Row,
    types::{FromSql, ToSql},
};

use crate::{
    connect::{Address, Client, Manager, Pool, Setting},
    fault::Fault,
    hints::{Hints, RUNNER_MARK, Topic},
    lease::Lease,
    waiters::Waiters,
};

/// How long one try may take, the wait for a free connection apart.
pub(crate) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause between two tries.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub(crate) type Params<'a> = [&'a (dyn ToSql + Sync)];

/// The database as one runner has it. Once its lease has lapsed, every call fails.
pub(crate) struct Database {
    /// The runner's name. It is never used again, so it also serves as the epoch.
    pub(crate) runner: String,
    pub(crate) lease: Lease,
    pub(crate) waiters: Waiters,
    pub(crate) address: Arc<Address>,
    /// How many runners there were at the last renewal of the lease.
    pub(crate) processes: AtomicU32,
    pool: Pool,
    lapsed: watch::Sender<bool>,
}

/// Work on one connection that is safe to begin again on another.
pub(crate) trait Attempt {
    type Output;

    async fn attempt(&mut self, client: &Client) -> Result<Self::Output, Fault>;
}

impl Database {
    /// Connects to nothing yet.
    pub(crate) fn new(
        address: Arc<Address>,
        lease: Lease,
        connections: usize,
    ) -> Result<Arc<Self>> {
        let manager = Manager { address: Arc::clone(&address), settings: session_settings(lease) };
        let pool = Pool::builder(manager)
            .max_size(connections)
            .runtime(deadpool::Runtime::Tokio1)
            .wait_timeout(Some(ATTEMPT_TIMEOUT))
            .build()
            .map_err(|error| Error::invalid(error.to_string()))?;
        let (runner, waiters) =
            (format!("{:016x}{RUNNER_MARK}", unique_number()), Waiters::default());
        Ok(Arc::new(Self {
            runner,
            lease,
            waiters,
            address,
            processes: AtomicU32::new(1),
            pool,
            lapsed: Default::default(),
        }))
    }

    /// The most connections for queries.
    pub(crate) fn connections(&self) -> usize {
        self.pool.status().max_size
    }

    /// The rows of a statement that is safe to repeat.
    pub(crate) async fn query(&self, sql: &str, params: &Params<'_>) -> Result<Vec<Row>> {
        self.retry(&mut Query { sql, params, hints: None }).await
    }

    /// As [`query`](Self::query), followed by a hint.
    pub(crate) async fn announce(
        &self,
        sql: &str,
        params: &Params<'_>,
        topic: Topic<'_>,
    ) -> Result<Vec<Row>> {
        let mut hints = Hints::default();
        hints.add(topic);
        self.retry(&mut Query { sql, params, hints: Some(hints) }).await
    }

    /// Tries until it works, which rides out a restart, but not for longer than the lease allows.
    pub(crate) async fn retry<A: Attempt>(&self, work: &mut A) -> Result<A::Output> {
        let deadline = Instant::now() + self.lease.give_up_after();
        loop {
            match self.try_once(work).await {
                Ok(output) => return Ok(output),
                Err(Fault::Permanent(error)) => return Err(error),
                Err(Fault::Temporary(why)) if Instant::now() >= deadline => {
                    return Err(self.unreachable(&why));
                }
                Err(Fault::Temporary(why)) => tracing::debug!(why, "trying the database again"),
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    pub(crate) async fn try_once<A: Attempt>(&self, work: &mut A) -> Result<A::Output, Fault> {
        tokio::select! {
            biased;
            () = self.lapsed() => Err(self.lapse().into()),
            result = self.on_a_connection(work) => result,
        }
    }

    async fn on_a_connection<A: Attempt>(&self, work: &mut A) -> Result<A::Output, Fault> {
        let client = self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(fault) => fault,
            _ => Fault::timeout(),
        })?;
        let result = timeout(ATTEMPT_TIMEOUT, work.attempt(&client)).await;
        let result = result.unwrap_or_else(|_| Err(Fault::timeout()));
        if result.is_err() {
            // Closing it ends whatever transaction it was in.
            drop(Client::take(client));
        }
        result
    }

    /// Gives the lease up for good, and returns the error that callers get from now on.
    pub(crate) fn lapse(&self) -> Error {
        self.lapsed.send_replace(true);
        self.pool.close();
        self.unreachable("this process was out of touch for longer than its lease")
    }

    pub(crate) async fn lapsed(&self) {
        let _ = self.lapsed.subscribe().wait_for(|&lapsed| lapsed).await;
    }

    pub(crate) fn unreachable(&self, why: &str) -> Error {
        let address = &self.address;
        Error::unavailable(format!(
            "cannot reach the database at {address}: {why}; check that it runs, and try again"
        ))
    }
}

/// What is set in every session, over the user's own options.
pub(crate) fn session_settings(lease: Lease) -> Vec<Setting> {
    vec![
        ("statement_timeout", ATTEMPT_TIMEOUT.as_millis().to_string()),
        ("idle_in_transaction_session_timeout", lease.idle_transaction().as_millis().to_string()),
        ("default_transaction_isolation", "read committed".to_owned()),
        // Planning takes longer than most of our statements, so each is planned once.
        ("plan_cache_mode", "force_generic_plan".to_owned()),
        // That plan may be made for an empty table. So it must use an index, and one of the kind
        // that learns to skip dead rows. The few scans that must be sequential need no JIT.
        ("enable_seqscan", "off".to_owned()),
        ("enable_bitmapscan", "off".to_owned()),
        ("jit", "off".to_owned()),
    ]
}

/// The row of a statement that always returns one.
pub(crate) fn only(rows: &[Row]) -> Result<&Row> {
    rows.first().ok_or_else(|| Error::unavailable("the database returned no row"))
}

/// A column's value.
pub(crate) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T> {
    row.try_get(index).map_err(|error| Error::unavailable(format!("a table was altered: {error}")))
}

struct Query<'a> {
    sql: &'a str,
    params: &'a Params<'a>,
    hints: Option<Hints>,
}

impl Attempt for Query<'_> {
    type Output = Vec<Row>;

    async fn attempt(&mut self, client: &Client) -> Result<Vec<Row>, Fault> {
        let statement = client.prepare_cached(self.sql).await?;
        let rows = client.query(&statement, self.params);
        let Some(hints) = &self.hints else { return Ok(rows.await?) };
        let notify = Hints::prepare(client).await?;
        Ok(join(rows, hints.send(client, &notify)).await.0?)
    }
}

/// A random number that no other process has. `fastrand` is seeded by the clock, so two processes
/// that start at the same moment can get the same numbers from it. These are seeded by the system.
pub(crate) fn unique_number() -> u64 {
    RandomState::new().hash_one(())
}
