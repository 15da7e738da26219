//! The other processes that use the store.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use async_trait::async_trait;
use rusqlite::Row;
use serde::de::DeserializeOwned;
use tasks_core::{Error, Owner, Result, TaskSpec, backend::offload};
use tasks_engine::{Changed, Command, Look, Peers, Placement, Record, Reply, Seen};
use tokio::task::AbortHandle;

use crate::{
    database::Database,
    detach::Worker,
    listeners::Listeners,
    presence::{Presence, is_release_1},
    socket::{EXCHANGE_TIMEOUT, Message, ask, until_closed},
    store::{execute, names},
};

/// How long a runner has to say what it could not store. One that is suspended never answers.
const UNSTORED_TIMEOUT: Duration = Duration::from_millis(250);

pub(crate) struct SqlitePeers {
    pub(crate) database: Arc<Database>,
    pub(crate) presence: Arc<Presence>,
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) worker: Option<Worker>,
    /// Whether this process is a detached task's worker.
    pub(crate) is_worker: AtomicBool,
    pub(crate) server: OnceLock<AbortHandle>,
}

impl SqlitePeers {
    async fn ask_runner<T: DeserializeOwned>(
        &self,
        record: &Record,
        message: Message,
    ) -> Result<T> {
        let socket = self.presence.socket(record.runner.as_deref().unwrap_or_default());
        ask(&socket, &message, EXCHANGE_TIMEOUT).await.map_err(|error| {
            let id = &record.id;
            Error::unavailable(format!(
                "the process that runs {id} does not answer ({error}); try again"
            ))
        })?
    }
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
        self.ask_runner(record, Message::Command(record.id.clone(), command)).await
    }

    async fn look(&self, record: &Record, look: Look) -> Result<Seen> {
        self.ask_runner(record, Message::Look { task: record.id.clone(), look }).await
    }

    async fn output_beyond(&self, record: &Record, len: u64) {
        if self.send(record, Command::AwaitOutput(len)).await.is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn listen(&self, owner: &Owner) -> Result<()> {
        self.listeners.add(owner);
        Ok(())
    }

    fn announce_unstored(&self, changed: Changed) {
        // Every process is told, since those that wait may have been unable to store that they do.
        let presence = Arc::clone(&self.presence);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(offload(move || presence.wake(&presence.names(), changed)));
        }
    }

    async fn unstored(&self, record: &Record) -> Option<Record> {
        let runner = record.runner.as_deref().filter(|name| !is_release_1(name))?;
        let message = Message::Unstored { unstored: record.id.clone() };
        ask(&self.presence.socket(runner), &message, UNSTORED_TIMEOUT).await.ok()?
    }

    async fn repair(&self) -> Result<()> {
        let presence = Arc::clone(&self.presence);
        offload(move || presence.renew()).await?;
        self.listeners.check().await
    }

    async fn is_dead(&self, runner: &str) -> bool {
        let (presence, runner) = (Arc::clone(&self.presence), runner.to_owned());
        offload(move || presence.is_dead(&runner)).await.unwrap_or(false)
    }

    fn sees_deaths(&self) -> bool {
        true
    }

    async fn runners(&self) -> Result<Vec<(Owner, Option<String>)>> {
        let own = self.presence.name().to_owned();
        let find = self.database.read(move |sql| {
            let query =
                "SELECT DISTINCT owner, runner FROM tasks WHERE live = 1 AND runner IS NOT ?1";
            let pair = |row: &Row| Ok((Owner::new(row.get::<_, String>(0)?), row.get(1)?));
            sql.prepare_cached(query)?.query_map([own], pair)?.collect()
        });
        find.await
    }

    async fn until_dead(&self, runner: &str) {
        const FIRST_PAUSE: Duration = Duration::from_millis(2);
        const LAST_PAUSE: Duration = Duration::from_secs(2);
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            let _ = until_closed(&self.presence.socket(runner)).await;
            if self.is_dead(runner).await {
                return;
            }
            // A dying process may close its socket a moment before it lets go of its lock. One
            // that lives and has no socket must not make this a busy loop.
            let was_open = began.elapsed() > Duration::from_secs(1);
            pause = if was_open { FIRST_PAUSE } else { LAST_PAUSE.min(pause * 2) };
            tokio::time::sleep(pause).await;
        }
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

    async fn forget(&self, runner: &str) -> Result<()> {
        let (presence, runner) = (Arc::clone(&self.presence), runner.to_owned());
        let forget = self.database.write(move |sql| {
            execute(&sql, "DELETE FROM listeners WHERE runner = ?1", [&runner])?;
            sql.commit()?;
            presence.remove(&runner);
            Ok(())
        });
        forget.await
    }
}

impl Drop for SqlitePeers {
    fn drop(&mut self) {
        self.server.get().inspect(|server| server.abort());
    }
}
