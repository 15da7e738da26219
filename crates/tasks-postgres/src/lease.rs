//! A runner's claim to be alive, and the connection on which it renews that and hears hints.

use std::{
    collections::HashSet,
    future::{pending, poll_fn},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tasks_core::{Error, Result};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_postgres::{
    AsyncMessage, Client,
    types::{ToSql, Type},
};

use crate::{
    database::{ATTEMPT_TIMEOUT, Database, RETRY_PAUSE, column, session_settings},
    fault::Fault,
    format,
    waiters::Waiters,
};

const REGISTER: &str =
    "INSERT INTO tasks.runners VALUES ($1, clock_timestamp() + make_interval(secs => $2))";
const RENEW: &str =
    "UPDATE tasks.runners SET expires = clock_timestamp() + make_interval(secs => $2)
                     WHERE name = $1 AND expires > clock_timestamp()";

/// The longest outage that loses nothing. The times that follow from it leave room for that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lease(pub(crate) Duration);

impl Lease {
    fn renew_every(self) -> Duration {
        self.0 / 10
    }

    /// How long after sending its last good renewal a runner kills its tasks, by its own clock.
    pub(crate) fn give_up_after(self) -> Duration {
        self.0 * 5 / 4
    }

    /// How long after that renewal arrived the others give it up, by the database's clock.
    pub(crate) fn expires_after(self) -> Duration {
        self.0 * 3 / 2
    }

    /// How often waiters look again without a hint.
    pub(crate) fn poll_every(self) -> Duration {
        self.0 / 4
    }

    /// How long a frozen process can hold an owner's lock.
    pub(crate) fn idle_transaction(self) -> Duration {
        (self.0 / 4).min(ATTEMPT_TIMEOUT / 2)
    }
}

/// A lease that has been granted.
pub(crate) struct LeaseHolder {
    database: Arc<Database>,
    link: Option<LeaseConnection>,
    renewed: Instant,
}

impl LeaseHolder {
    /// The first contact: checks the format and registers the runner. It tries only once.
    pub(crate) async fn acquire(database: &Arc<Database>) -> Result<Self> {
        let acquire = async {
            let mut link = LeaseConnection::connect(database).await?;
            let register = async {
                format::migrate(&mut link.client).await?;
                let renewed = Instant::now();
                link.extend(REGISTER, database).await?;
                Ok(Self { database: Arc::clone(database), link: Some(link), renewed })
            };
            timeout(ATTEMPT_TIMEOUT, register).await.unwrap_or_else(|_| Err(Fault::timeout()))
        };
        acquire.await.map_err(|fault| match fault {
            Fault::Temporary(why) => database.unreachable(&why),
            Fault::Permanent(error) => {
                let message = format!("cannot use the database at {}: {error}", database.address);
                Error::new(error.kind(), message)
            }
        })
    }

    /// Renews the lease, and returns once that can no longer be done in time.
    pub(crate) async fn hold(mut self) {
        let lease = self.database.lease;
        while timeout_at(self.renewed + lease.give_up_after(), self.renew()).await == Ok(true) {}
    }

    /// Waits until a renewal is due or the link breaks, and renews. False means too late.
    async fn renew(&mut self) -> bool {
        let lease = self.database.lease;
        if let Some(link) = &mut self.link {
            let _ = timeout(lease.renew_every(), link.listen(&self.database.waiters)).await;
        }
        let mut warned = false;
        loop {
            let sent = Instant::now();
            let result = timeout((lease.0 / 2).min(ATTEMPT_TIMEOUT), self.try_renew()).await;
            match result.unwrap_or_else(|_| Err(Fault::timeout())) {
                Ok(renewed) => {
                    self.renewed = sent;
                    return renewed;
                }
                Err(fault) if !warned => tracing::warn!(%fault, "lost touch with the database"),
                Err(_) => {}
            }
            warned = true;
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn try_renew(&mut self) -> Result<bool, Fault> {
        let link = match self.link.take() {
            Some(link) => link,
            None => LeaseConnection::connect(&self.database).await?,
        };
        let renewed = link.extend(RENEW, &self.database).await?;
        self.link = Some(link);
        Ok(renewed)
    }
}

/// A connection outside the pool, so that no load can keep a renewal waiting.
struct LeaseConnection {
    client: Client,
    /// Holds the one task that reads from it.
    reader: JoinSet<()>,
    /// The channels that it listens on.
    channels: HashSet<String>,
}

impl LeaseConnection {
    async fn connect(database: &Arc<Database>) -> Result<Self, Fault> {
        let settings = session_settings(database.lease);
        let (client, mut connection) = database.address.connect(&settings).await?;
        let (mut reader, listener) = (JoinSet::new(), Arc::clone(database));
        reader.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notification(hint) = message {
                    listener.waiters.hear(&hint, &listener.runner);
                }
            }
        });
        Ok(Self { client, reader, channels: HashSet::new() })
    }

    /// Listens for the waiters, and returns if the connection breaks.
    async fn listen(&mut self, waiters: &Waiters) {
        let listen = async {
            let error = waiters.listen(&self.client, &mut self.channels).await;
            if let Some(refusal) = error.as_db_error() {
                tracing::warn!(
                    cause = refusal.message(),
                    "cannot listen, so changes are seen late"
                );
            }
            pending().await
        };
        tokio::select! {
            _ = self.reader.join_next() => {}
            () = listen => {}
        }
    }

    async fn extend(&self, sql: &str, database: &Database) -> Result<bool, Fault> {
        let seconds = database.lease.expires_after().as_secs_f64();
        let sql = format!("{sql} RETURNING (SELECT count(*) FROM tasks.runners)");
        let params: &[(&(dyn ToSql + Sync), _)] =
            &[(&database.runner, Type::TEXT), (&seconds, Type::FLOAT8)];
        let Some(row) = self.client.query_typed(&sql, params).await?.pop() else {
            return Ok(false);
        };
        database.processes.store(column::<i64>(&row, 0)? as u32, Ordering::Relaxed);
        Ok(true)
    }
}
