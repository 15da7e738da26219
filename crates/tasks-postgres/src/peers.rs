//! The other runners that use the database.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use dashmap::DashMap;
use tasks_core::{Owner, Result, TaskSpec};
use tasks_engine::{Command, Look, Peers, Placement, Record, Reply, Seen};
use tokio::time::Instant;

use crate::{
    commands::{self, Request},
    database::{Database, column},
    hints::Topic,
    logs,
};

/// A runner is dead once its row is deleted, and not as soon as the row has expired. Otherwise a
/// renewal that has yet to commit could bring back a runner whose tasks are already `lost`.
const EXPIRE: &str = "
    DELETE FROM tasks.runners WHERE name = ANY(ARRAY(
        SELECT name FROM tasks.runners WHERE expires < clock_timestamp() FOR UPDATE SKIP LOCKED))
    RETURNING name";
const TIME_LEFT: &str = "
    SELECT extract(epoch FROM expires - clock_timestamp())::float8
    FROM tasks.runners WHERE name = $1";
const DEAD: &str = "
    SELECT DISTINCT runner FROM tasks.records WHERE live AND runner IS NOT NULL
    EXCEPT SELECT name FROM tasks.runners";

pub(crate) struct PostgresPeers {
    pub(crate) database: Arc<Database>,
    /// Where tasks go. `None` is this process.
    pub(crate) pool: Option<String>,
    pub(crate) liveness: Liveness,
}

/// Until when each runner's lease is known to last, which spares most reads a query.
#[derive(Default)]
pub(crate) struct Liveness(DashMap<String, Instant>);

impl Liveness {
    pub(crate) async fn is_dead(&self, database: &Database, runner: &str) -> bool {
        let now = Instant::now();
        if self.0.get(runner).is_some_and(|until| *until > now) {
            return false;
        }
        let Ok(rows) = database.query(TIME_LEFT, &[&runner]).await else { return false };
        let left = rows.first().and_then(|row| column(row, 0).ok());
        if let Some(left) = left.and_then(|left| Duration::try_from_secs_f64(left).ok()) {
            self.0.insert(runner.to_owned(), now + left);
        }
        rows.is_empty()
    }
}

#[async_trait]
impl Peers for PostgresPeers {
    fn name(&self) -> &str {
        &self.database.runner
    }

    async fn place(&self, _: &Owner, _: &TaskSpec) -> Result<Placement> {
        Ok(self.pool.clone().map_or(Placement::Here, Placement::Pool))
    }

    async fn send(&self, record: &Record, command: Command) -> Result<Reply> {
        let runner = record.runner.as_deref().unwrap_or_default();
        commands::send(
            &self.database,
            &self.liveness,
            runner,
            &record.id,
            Request::Command(command),
        )
        .await
    }

    async fn look(&self, record: &Record, look: Look) -> Result<Seen> {
        let runner = record.runner.as_deref().unwrap_or_default();
        commands::send(&self.database, &self.liveness, runner, &record.id, Request::Look(look))
            .await
    }

    async fn output_beyond(&self, record: &Record, len: u64) {
        let mut grown = self.database.waiters.subscribe(Topic::Output(&record.id));
        if logs::length(&self.database, &record.id).await.is_ok_and(|now| now <= len) {
            let _ = grown.changed().await;
        }
    }

    async fn listen(&self, owner: &Owner) -> Result<()> {
        self.database.waiters.follow(owner);
        Ok(())
    }

    async fn is_dead(&self, runner: &str) -> bool {
        self.liveness.is_dead(&self.database, runner).await
    }

    async fn dead(&self) -> Result<Vec<String>> {
        let now = Instant::now();
        self.liveness.0.retain(|_, until| *until > now);
        // One that has just expired may have no task of its own, but queued ones that end with it.
        let mut rows = self.database.query(EXPIRE, &[]).await?;
        rows.extend(self.database.query(DEAD, &[]).await?);
        let names: Result<BTreeSet<_>> = rows.iter().map(|row| column(row, 0)).collect();
        Ok(Vec::from_iter(names?))
    }
}
