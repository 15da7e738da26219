//! The connections of one runner, and trying again until the database answers.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, atomic::AtomicU32},
    time::Duration,
};

use deadpool_postgres::{Client, Manager, Pool, PoolError};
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
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{
    address::Address,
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
    pub(crate) address: Address,
    pub(crate) tls: MakeRustlsConnect,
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
        mut address: Address,
        tls: MakeRustlsConnect,
        lease: Lease,
        connections: usize,
    ) -> Result<Arc<Self>> {
        let options = session_options(address.config.get_options().unwrap_or_default(), lease);
        address.config.options(options);
        let pool = Pool::builder(Manager::new(address.config.clone(), tls.clone()))
            .max_size(connections)
            .runtime(deadpool_postgres::Runtime::Tokio1)
            .create_timeout(Some(address.connect_timeout()))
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
            tls,
            processes: AtomicU32::new(1),
            pool,
            lapsed: Default::default(),
        }))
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
            PoolError::Backend(error) => error.into(),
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

/// The user's options, and then ours.
fn session_options(given: &str, lease: Lease) -> String {
    let (statement, idle) = (ATTEMPT_TIMEOUT.as_millis(), lease.idle_transaction().as_millis());
    // The tables grow and shrink faster than their statistics, and a plan that was made for an
    // empty one is kept. Hence no sequential scans, and no JIT for the few that must be.
    format!(
        "{given} -c statement_timeout={statement} -c idle_in_transaction_session_timeout={idle} \
         -c default_transaction_isolation=read\\ committed -c enable_seqscan=off -c jit=off \
         -c enable_bitmapscan=off -c plan_cache_mode=force_generic_plan"
    )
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
