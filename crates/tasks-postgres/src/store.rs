//! Records, ledgers and events.

use std::sync::Arc;

use async_trait::async_trait;
use tasks_core::{Owner, Result, Status, TaskId};
use tasks_engine::{Edit, OwnerState, Record, Scan, Select, Store, StoredEvent, Totals};

use crate::{
    batches::Batches,
    database::{Database, column, only},
    format::decode,
    select,
    statement::Statement,
};

pub(crate) struct PostgresStore {
    database: Arc<Database>,
    batches: Batches,
}

impl PostgresStore {
    pub(crate) fn new(database: Arc<Database>) -> Self {
        Self { batches: Batches::start(&database), database }
    }

    async fn records(&self, statement: Statement) -> Result<Vec<Record>> {
        select::records(&self.database.query(&statement.sql, &statement.params()).await?)
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn read(&self, owner: &Owner, select: Select) -> Result<OwnerState> {
        self.batches.read(owner.clone(), select).await
    }

    async fn write(&self, owner: &Owner, select: Select, edit: Edit) -> Result<bool> {
        self.batches.write(owner.clone(), select, edit).await
    }

    async fn events(&self, id: &TaskId, count: usize) -> Result<Vec<StoredEvent>> {
        let sql = "SELECT event FROM tasks.events WHERE task = $1 ORDER BY number DESC LIMIT $2";
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        let rows = self.database.query(sql, &[&id.as_str(), &count]).await?;
        // An event that cannot be read is left out.
        Ok(rows.iter().rev().filter_map(|row| decode(column(row, 0).ok()?).ok()).collect())
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Record>> {
        self.records(select::of_all(scan)).await
    }

    async fn oldest(&self, skip: usize, count: usize) -> Result<Vec<Record>> {
        self.records(select::of_oldest(skip, count)).await
    }

    async fn finished_below(
        &self,
        below: (u64, String),
        status: Option<Status>,
        count: usize,
    ) -> Result<Vec<Record>> {
        self.records(select::of_finished_below(below, status, count)).await
    }

    async fn totals(&self) -> Result<Totals> {
        let sql = "SELECT coalesce(sum(finished), 0)::bigint, coalesce(sum(log_bytes), 0)::bigint
                   FROM tasks.owners";
        let rows = self.database.query(sql, &[]).await?;
        let sum = |index| column::<i64>(only(&rows)?, index).map(|sum| sum as u64);
        Ok(Totals { finished: sum(0)?, log_bytes: sum(1)? })
    }
}
