//! This process as a runner, from one lease to the next.
//!
//! A lease that has lapsed is never renewed. The process kills its tasks, and comes back with a
//! new name and a new engine, so nothing that the old one still has in flight can be stored.

use std::{sync::Arc, time::Duration};

use tasks_core::{Registry, Result};
use tasks_engine::{Engine, Parts};
use tokio::{sync::watch, time::sleep};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{
    Builder,
    address::Address,
    commands,
    database::Database,
    lease::Holder,
    logs::PostgresLogs,
    peers::{Liveness, PostgresPeers},
    store::PostgresStore,
};

const RETURN_EVERY: Duration = Duration::from_millis(500);
const TIDY_EVERY: Duration = Duration::from_secs(30);
const TIDY: &str = "WITH commands AS (DELETE FROM tasks.commands WHERE expires < now())
                    DELETE FROM tasks.commits WHERE expires < now()";

/// What lasts as long as one lease.
#[derive(Clone)]
pub(crate) struct Runner {
    pub(crate) engine: Engine,
    pub(crate) database: Arc<Database>,
}

/// All that it takes to make a runner.
pub(crate) struct Recipe {
    pub(crate) settings: Builder,
    pub(crate) address: Address,
    pub(crate) tls: MakeRustlsConnect,
}

impl Recipe {
    /// Makes the first runner, and its successors until the receiver is dropped.
    pub(crate) async fn start(self) -> Result<watch::Receiver<Runner>> {
        let (runner, holder) = self.runner().await?;
        let (sender, current) = watch::channel(runner);
        tokio::spawn(async move {
            let dropped = async {
                sender.closed().await;
                // The tasks that were told to stop still need the lease, to store their outcomes.
                let engine = sender.borrow().engine.clone();
                let _ = engine.shutdown().await;
            };
            tokio::select! {
                () = self.succeed(&sender, holder) => {}
                () = dropped => {}
            }
        });
        Ok(current)
    }

    async fn succeed(&self, current: &watch::Sender<Runner>, mut holder: Holder) {
        loop {
            let old = current.borrow().clone();
            old.live(holder).await;
            let new = loop {
                match self.runner().await {
                    Ok(made) => break made,
                    Err(error) => tracing::debug!(%error, "could not come back"),
                }
                sleep(RETURN_EVERY).await;
            };
            holder = new.1;
            current.send_replace(new.0);
            if old.engine.is_leaving() {
                current.borrow().engine.leave();
            }
            tracing::warn!("back in touch with the database, under a new lease");
        }
    }

    async fn runner(&self) -> Result<(Runner, Holder)> {
        let Self { settings, address, tls } = self;
        let database =
            Database::new(address.clone(), tls.clone(), settings.lease, settings.connections)?;
        let holder = Holder::acquire(&database).await?;
        let mut parts = Parts::new(
            Arc::new(PostgresStore(Arc::clone(&database))),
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
        let engine = Engine::new(parts);
        engine.start_sweeper();
        Ok((Runner { engine, database }, holder))
    }
}

impl Runner {
    /// Does a runner's chores until its lease lapses, and then kills its tasks.
    async fn live(&self, holder: Holder) {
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
