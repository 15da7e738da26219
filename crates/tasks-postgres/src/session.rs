//! This process's sessions with the database, each of which lasts as long as one lease.
//!
//! A lease that has lapsed is never renewed. The process kills its tasks, and comes back with a
//! new name and a new engine, so nothing that the old one still has in flight can be stored.

use std::{sync::Arc, time::Duration};

use tasks_core::{Registry, Result};
use tasks_engine::{Engine, Parts};
use tokio::{sync::watch, time::sleep};

use crate::{
    Builder, commands,
    connect::Address,
    database::Database,
    lease::LeaseHolder,
    logs::PostgresLogs,
    peers::{Liveness, PostgresPeers},
    store::PostgresStore,
};

const RECONNECT_EVERY: Duration = Duration::from_millis(500);
const TIDY_EVERY: Duration = Duration::from_secs(30);
const TIDY: &str = "WITH commands AS (DELETE FROM tasks.commands WHERE expires < now())
                    DELETE FROM tasks.commits WHERE expires < now()";

/// What lasts as long as one lease.
#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) engine: Engine,
    pub(crate) database: Arc<Database>,
}

/// All that it takes to begin a session.
pub(crate) struct Connector {
    pub(crate) settings: Builder,
    pub(crate) address: Arc<Address>,
}

impl Connector {
    /// Begins the first session, and then a new one after each lapse, until the receiver is dropped.
    pub(crate) async fn start(self) -> Result<watch::Receiver<Session>> {
        let (session, holder) = self.connect().await?;
        let (sender, current) = watch::channel(session);
        tokio::spawn(async move {
            let dropped = async {
                sender.closed().await;
                // The tasks that were told to stop still need the lease, to store their outcomes.
                let engine = sender.borrow().engine.clone();
                let _ = engine.shutdown().await;
            };
            tokio::select! {
                () = self.renew_sessions(&sender, holder) => {}
                () = dropped => {}
            }
        });
        Ok(current)
    }

    async fn renew_sessions(&self, current: &watch::Sender<Session>, mut holder: LeaseHolder) {
        loop {
            let old = current.borrow().clone();
            old.serve(holder).await;
            let new = loop {
                match self.connect().await {
                    Ok(made) => break made,
                    Err(error) => tracing::debug!(%error, "could not begin a new session"),
                }
                sleep(RECONNECT_EVERY).await;
            };
            holder = new.1;
            current.send_replace(new.0);
            if old.engine.is_leaving() {
                current.borrow().engine.leave();
            }
            tracing::warn!("back in touch with the database, under a new lease");
        }
    }

    async fn connect(&self) -> Result<(Session, LeaseHolder)> {
        let Self { settings, address } = self;
        let database = Database::new(Arc::clone(address), settings.lease, settings.connections)?;
        let holder = LeaseHolder::acquire(&database).await?;
        let mut parts = Parts::new(
            Arc::new(PostgresStore::new(Arc::clone(&database))),
            Arc::new(PostgresLogs(Arc::clone(&database))),
            database.waiters.signals.clone(),
            settings.producers.clone(),
        );
        parts.peers = Some(Arc::new(PostgresPeers {
            database: Arc::clone(&database),
            pool: (!settings.in_process).then(|| settings.pool.clone()),
            liveness: Liveness::default(),
        }));
        (parts.detach, parts.resumes) = (!settings.in_process, settings.in_process);
        (parts.limits, parts.worker) = (settings.limits.clone(), Some(settings.name.clone()));
        let engine = Engine::new(parts).with_alert(settings.alert.clone());
        engine.start_sweeper();
        Ok((Session { engine, database }, holder))
    }
}

impl Session {
    /// Renews the lease and serves commands until the lease lapses. Then it kills this process's tasks.
    async fn serve(&self, holder: LeaseHolder) {
        let Self { engine, database } = self;
        let poll = async {
            loop {
                sleep(database.lease.poll_every()).await;
                database.waiters.wake_all();
            }
        };
        let tidy = async {
            loop {
                sleep(TIDY_EVERY).await;
                if let Err(error) = database.query(TIDY, &[]).await {
                    tracing::debug!(%error, "could not remove expired rows");
                }
            }
        };
        tokio::select! {
            () = holder.hold() => {}
            () = database.lapsed() => {}
            () = commands::serve(database, engine) => {}
            () = poll => {}
            () = tidy => {}
        }
        let (error, tasks) = (database.lapse(), engine.running_count());
        tracing::warn!(%error, tasks, "the lease has lapsed, so this process kills its tasks");
        engine.abandon();
        database.waiters.wake_all();
    }
}
