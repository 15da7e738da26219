//! Records, ledgers and events.

use std::sync::Arc;

use async_trait::async_trait;
use tasks_core::{Error, Owner, Result, TaskId};
use tasks_engine::{Edit, OwnerState, Record, Scan, Select, Store, StoredEvent, Totals};

use crate::{
    database::{Database, column, only},
    format::decode,
    select::{Selection, owner_state, records},
    write::write,
};

pub(crate) struct PostgresStore(pub(crate) Arc<Database>);

#[async_trait]
impl Store for PostgresStore {
    async fn read(&self, owner: &Owner, select: Select) -> Result<OwnerState> {
        let selection = Selection::of_owner(owner, select);
        owner_state(&self.0.query(&selection.sql, &selection.params()).await?)
    }

    async fn write(&self, owner: &Owner, select: Select, edit: Edit) -> Result<bool> {
        // Spawned, so that a caller who leaves cannot leave a transaction open.
        let written = tokio::spawn(write(Arc::clone(&self.0), owner.clone(), select, edit)).await;
        written.map_err(|error| Error::unavailable(format!("a write was interrupted: {error}")))?
    }

    async fn events(&self, id: &TaskId, count: usize) -> Result<Vec<StoredEvent>> {
        let sql = "SELECT event FROM tasks.events WHERE task = $1 ORDER BY number DESC LIMIT $2";
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        let rows = self.0.query(sql, &[&id.as_str(), &count]).await?;
        // An event that cannot be read is left out.
        Ok(rows.iter().rev().filter_map(|row| decode(column(row, 0).ok()?).ok()).collect())
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Record>> {
        let selection = Selection::of_all(scan);
        records(&self.0.query(&selection.sql, &selection.params()).await?)
    }

    async fn oldest(&self, skip: usize, count: usize) -> Result<Vec<Record>> {
        let selection = Selection::of_oldest(skip, count);
        records(&self.0.query(&selection.sql, &selection.params()).await?)
    }

    async fn totals(&self) -> Result<Totals> {
        let sql = "SELECT coalesce(sum(finished), 0)::bigint, coalesce(sum(log_bytes), 0)::bigint
                   FROM tasks.owners";
        let rows = self.0.query(sql, &[]).await?;
        let sum = |index| column::<i64>(only(&rows)?, index).map(|sum| sum as u64);
        Ok(Totals { finished: sum(0)?, log_bytes: sum(1)? })
    }
}
