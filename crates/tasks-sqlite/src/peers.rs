//! The other processes that use the store.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use dashmap::DashSet;
use tasks_core::{Owner, Result, TaskSpec};
use tasks_engine::{Command, Peers, Placement, Record, Reply, offload};
use tokio::task::AbortHandle;

use crate::{
    database::Database,
    detach::Worker,
    presence::Presence,
    socket,
    store::{execute, names},
};

/// How many owners this process listens for before it drops those that nobody waits on.
const MAX_LISTENED: usize = 4096;

pub(crate) struct SqlitePeers {
    pub(crate) database: Arc<Database>,
    pub(crate) presence: Arc<Presence>,
    pub(crate) signals: tasks_engine::Signals,
    pub(crate) worker: Option<Worker>,
    /// Whether this process is a detached task's worker.
    pub(crate) is_worker: AtomicBool,
    pub(crate) listened: DashSet<Owner>,
    pub(crate) server: OnceLock<AbortHandle>,
}

#[async_trait]
impl Peers for SqlitePeers {
    fn name(&self) -> &str {
        self.presence.name()
    }

    async fn place(&self, by: &Owner, spec: &TaskSpec) -> Result<Placement> {
        // A worker takes its one detached task itself. Any later one gets a worker of its own.
        match &self.worker {
            Some(worker) if spec.detach && !self.is_worker.swap(false, Ordering::SeqCst) => {
                worker.start(by, spec).await.map(Placement::Started)
            }
            _ => Ok(Placement::Here),
        }
    }

    async fn send(&self, record: &Record, command: Command) -> Result<Reply> {
        let socket = self.presence.socket(record.runner.as_deref().unwrap_or_default());
        socket::send(&socket, &record.id, command).await
    }

    async fn output_beyond(&self, record: &Record, len: u64) {
        if self.send(record, Command::AwaitOutput(len)).await.is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn listen(&self, owner: &Owner) -> Result<()> {
        if self.listened.contains(owner) {
            return Ok(());
        }
        let mut idle = Vec::new();
        if self.listened.len() >= MAX_LISTENED {
            self.listened.retain(|owner| {
                let is_awaited = self.signals.is_awaited(owner);
                idle.extend((!is_awaited).then(|| owner.to_string()));
                is_awaited
            });
        }
        let (new, name) = (owner.to_string(), self.name().to_owned());
        let register = self.database.write(move |sql| {
            for owner in &idle {
                execute(
                    &sql,
                    "DELETE FROM listeners WHERE owner = ?1 AND runner = ?2",
                    [owner, &name],
                )?;
            }
            execute(&sql, "INSERT OR IGNORE INTO listeners VALUES (?1, ?2)", [new, name])?;
            sql.commit()
        });
        register.await?;
        self.listened.insert(owner.clone());
        Ok(())
    }

    async fn is_dead(&self, runner: &str) -> bool {
        let (presence, runner) = (Arc::clone(&self.presence), runner.to_owned());
        offload(move || presence.is_dead(&runner)).await.unwrap_or(false)
    }

    async fn dead(&self) -> Result<Vec<String>> {
        let presence = Arc::clone(&self.presence);
        let find = self.database.read(move |sql| {
            // A runner may have no entry: the database may have been restored without them.
            let query = "SELECT DISTINCT runner FROM tasks WHERE live = 1 AND runner IS NOT NULL";
            let mut runners = [names(sql, query, [])?, presence.names()].concat();
            runners.sort_unstable();
            runners.dedup();
            runners.retain(|name| name != presence.name() && presence.is_dead(name));
            Ok(runners)
        });
        find.await
    }

    async fn bury(&self, runner: &str) -> Result<()> {
        let (presence, runner) = (Arc::clone(&self.presence), runner.to_owned());
        let bury = self.database.write(move |sql| {
            execute(&sql, "DELETE FROM listeners WHERE runner = ?1", [&runner])?;
            sql.commit()?;
            presence.remove(&runner);
            Ok(())
        });
        bury.await
    }
}

impl Drop for SqlitePeers {
    fn drop(&mut self) {
        self.server.get().inspect(|server| server.abort());
    }
}
