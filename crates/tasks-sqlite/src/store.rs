//! The SQL.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use rusqlite::{Connection, Params, Row, params};
use serde::{Serialize, de::DeserializeOwned};
use tasks_core::{Owner, Result, Status, TaskId};
use tasks_engine::{
    Changed, Changes, Columns, Edit, OwnerState, Record, Scan, Select, Signals, Store, StoredEvent,
    Totals, Window, clock,
};

use crate::{
    database::Database,
    presence::{Presence, is_release_1},
    transaction::Transaction,
};

type Sql<T> = rusqlite::Result<T>;

pub(crate) struct SqliteStore {
    pub(crate) database: Arc<Database>,
    pub(crate) presence: Arc<Presence>,
    pub(crate) signals: Signals,
}

#[async_trait]
impl Store for SqliteStore {
    async fn read(&self, owner: &Owner, select: Select) -> Result<OwnerState> {
        let owner = owner.clone();
        self.database.read(move |sql| owner_state(sql, owner.as_str(), &select)).await
    }

    async fn write(&self, owner: &Owner, select: Select, edit: Edit) -> Result<bool> {
        let (owner, presence, signals) =
            (owner.clone(), self.presence.clone(), self.signals.clone());
        let write = self.database.write(move |sql| {
            let Some(changes) = edit(owner_state(&sql, owner.as_str(), &select)?) else {
                return Ok(true);
            };
            if !store(&sql, owner.as_str(), &changes)? {
                return Ok(false);
            }
            let query = "SELECT runner FROM listeners WHERE owner = ?1 OR owner = ?2";
            let listeners = names(&sql, query, [owner.as_str(), Signals::everyone().as_str()])?;
            sql.commit()?;
            let changed = Changed::of(&owner, &changes);
            signals.wake(&changed);
            presence.wake(&listeners, changed);
            Ok(true)
        });
        write.await
    }

    async fn events(&self, id: &TaskId, count: usize) -> Result<Vec<StoredEvent>> {
        let query = "SELECT event FROM events WHERE task = ?1 ORDER BY number DESC LIMIT ?2";
        let params = (id.to_string(), count as i64);
        let mut events = self.database.read(move |sql| json_rows(sql, query, params)).await?;
        events.reverse();
        Ok(events)
    }

    async fn scan(&self, scan: Scan) -> Result<Vec<Record>> {
        let scan = move |sql: &Connection| match scan {
            Scan::Page(window) => page(sql, None, &window),
            Scan::Prefix(prefix, count) => {
                let query = "WHERE id >= ?1 AND id < ?1 || '~' LIMIT ?2";
                records(sql, query, params![prefix, count as i64])
            }
            Scan::Oldest(count) => oldest(sql, 0, count),
            Scan::Runner(runner) => records(sql, "WHERE live = 1 AND runner IS ?1", [runner]),
        };
        self.database.read(scan).await
    }

    async fn oldest(&self, skip: usize, count: usize) -> Result<Vec<Record>> {
        self.database.read(move |sql| oldest(sql, skip, count)).await
    }

    async fn finished_below(
        &self,
        below: (u64, String),
        status: Option<Status>,
        count: usize,
    ) -> Result<Vec<Record>> {
        let query = "WHERE live = 0 AND rank <= ?1 AND (rank < ?1 OR id < ?2)
                     AND status = coalesce(?3, status) ORDER BY rank DESC, id DESC LIMIT ?4";
        let params = (below.0 as i64, below.1, status.map(Status::as_str), count as i64);
        self.database.read(move |sql| records(sql, query, params)).await
    }

    async fn totals(&self) -> Result<Totals> {
        let query = "SELECT total(finished), total(log_bytes) FROM owners";
        let read = |sql: &Connection| sql.query_row(query, [], |row| <(f64, f64)>::try_from(row));
        let (finished, log_bytes) = self.database.read(read).await?;
        Ok(Totals { finished: finished as u64, log_bytes: log_bytes as u64 })
    }
}

fn owner_state(sql: &Connection, owner: &str, select: &Select) -> Sql<OwnerState> {
    let ledgers = json_rows(sql, "SELECT ledger FROM owners WHERE owner = ?1", [owner])?;
    let ledger = ledgers.into_iter().next().unwrap_or_default();
    let (mut found, ids): (Vec<Record>, &[TaskId]) = match select {
        Select::Named { ids, key: None } => (Vec::new(), ids),
        Select::Named { ids, key: Some(key) } => {
            let query = "WHERE owner = ?1 AND key = ?2";
            (records(sql, query, [owner, key])?, ids)
        }
        Select::Noticed(ids) => {
            let query = "INDEXED BY tasks_noticed WHERE owner = ?1 AND noticed";
            (records(sql, query, [owner])?, ids)
        }
        Select::Page(window) => (page(sql, Some(owner), window)?, &[]),
        Select::Oldest(count) => {
            let query = "WHERE owner = ?1 AND live = 0 ORDER BY rank LIMIT ?2";
            (records(sql, query, params![owner, *count as i64])?, &[])
        }
    };
    let mut read: HashSet<_> = found.iter().map(|record| record.id.clone()).collect();
    for id in ids.iter().filter(|&id| read.insert(id.clone())) {
        let query = "WHERE id = ?1 AND owner = ?2";
        found.extend(records(sql, query, [id.as_str(), owner])?);
    }
    Ok(OwnerState { clock: clock(), ledger, records: found })
}

fn page(sql: &Connection, owner: Option<&str>, window: &Window) -> Sql<Vec<Record>> {
    let query = format!(
        "WHERE {} AND live >= ?2 AND (?3 IS NULL OR status = ?3) AND revision > ?4
         ORDER BY live DESC, rank DESC LIMIT ?5 OFFSET ?6",
        if owner.is_some() { "owner = ?1" } else { "?1 IS NULL" }
    );
    let Window { status, live, since, offset, limit } = *window;
    let (status, since) = (status.map(|it| it.as_str()), i64::try_from(since).unwrap_or(i64::MAX));
    records(sql, &query, params![owner, live, status, since, limit as i64, offset as i64])
}

fn oldest(sql: &Connection, skip: usize, count: usize) -> Sql<Vec<Record>> {
    records(sql, "WHERE live = 0 ORDER BY rank LIMIT ?1 OFFSET ?2", [count as i64, skip as i64])
}

/// Copies from a deleted database what is still in use: live tasks, tasks with undelivered notices,
/// and those that this process ran.
pub(crate) fn restore(old: &Connection, new: &mut Connection, presence: &Presence) -> Sql<()> {
    let query = "WHERE live OR noticed OR runner = ?1 ORDER BY live DESC, rank DESC LIMIT 10000";
    let mut in_use = records(old, query, [presence.name()])?;
    in_use.retain(|it| !(it.live && it.runner.as_deref().is_some_and(is_release_1)));
    let sql = Transaction::write(new)?;
    for record in in_use.into_iter().rev() {
        let (owner, ids) = (record.owner.clone(), vec![record.id.clone()]);
        let found = owner_state(&sql, owner.as_str(), &Select::Named { ids, key: None })?;
        if let Some(changes) = Changes::restoring(found, record) {
            store(&sql, owner.as_str(), &changes)?;
        }
    }
    sql.commit()
}

/// Returns false if a new record's id is taken.
fn store(sql: &Connection, owner: &str, changes: &Changes) -> Sql<bool> {
    for record in &changes.inserted {
        let statement = "INSERT INTO tasks (id, live, rank, revision, status, noticed, runner, record, owner, key)
                         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT (id) DO NOTHING";
        if put(sql, statement, record, params![owner, record.key])? == 0 {
            return Ok(false);
        }
    }
    for record in &changes.updated {
        let statement = "UPDATE tasks SET (live, rank, revision, status, noticed, runner, record)
                         = (?2, ?3, ?4, ?5, ?6, ?7, ?8) WHERE id = ?1";
        put(sql, statement, record, &[])?;
    }
    for id in &changes.removed {
        execute(sql, "DELETE FROM tasks WHERE id = ?1", [id.as_str()])?;
        execute(sql, "DELETE FROM events WHERE task = ?1", [id.as_str()])?;
    }
    for event in &changes.events {
        let (task, number) = (event.task.as_str(), event.number as i64);
        execute(
            sql,
            "INSERT OR REPLACE INTO events VALUES (?1, ?2, ?3)",
            params![task, number, encode(event)?],
        )?;
        if let Some(expired) = event.number.checked_sub(changes.max_events as u64) {
            let statement = "DELETE FROM events WHERE task = ?1 AND number <= ?2";
            execute(sql, statement, params![task, expired as i64])?;
        }
    }
    let ledger = &changes.ledger;
    if ledger.is_empty() {
        execute(sql, "DELETE FROM owners WHERE owner = ?1", [owner])?;
    } else {
        let row = params![owner, ledger.finished as i64, ledger.log_bytes as i64, encode(ledger)?];
        execute(sql, "INSERT OR REPLACE INTO owners VALUES (?1, ?2, ?3, ?4)", row)?;
    }
    Ok(true)
}

/// Executes a statement whose first eight parameters are the columns that can change.
fn put(
    sql: &Connection,
    statement: &str,
    record: &Record,
    more: &[&dyn rusqlite::ToSql],
) -> Sql<usize> {
    let columns = params![
        record.id.as_str(),
        record.live,
        record.rank as i64,
        record.revision as i64,
        record.status().as_str(),
        record.is_noticed(),
        record.runner,
        encode(record)?,
    ];
    execute(sql, statement, &*[columns, more].concat())
}

pub(crate) fn execute(sql: &Connection, statement: &str, params: impl Params) -> Sql<usize> {
    sql.prepare_cached(statement)?.execute(params)
}

/// The first column of each row, as text.
pub(crate) fn names(sql: &Connection, query: &str, params: impl Params) -> Sql<Vec<String>> {
    sql.prepare_cached(query)?.query_map(params, |row| row.get(0))?.collect()
}

/// The first column of each row, as JSON. A row that cannot be read is left out.
fn json_rows<T: DeserializeOwned>(
    sql: &Connection,
    query: &str,
    params: impl Params,
) -> Sql<Vec<T>> {
    let decode = |row: &Row| Ok(serde_json::from_slice(row.get_ref(0)?.as_bytes()?).ok());
    sql.prepare_cached(query)?.query_map(params, decode)?.filter_map(Result::transpose).collect()
}

/// The records that these clauses select.
fn records(sql: &Connection, clauses: &str, params: impl Params) -> Sql<Vec<Record>> {
    let query =
        format!("SELECT record, id, owner, live, rank, status, runner FROM tasks {clauses}");
    let decode = |row: &Row| {
        let text = |index| row.get_ref(index).map(|value| value.as_str().ok());
        let columns = Columns {
            id: text(1)?.unwrap_or_default(),
            owner: text(2)?.unwrap_or_default(),
            live: row.get(3)?,
            rank: row.get::<_, i64>(4)? as u64,
            status: text(5)?.unwrap_or_default(),
            runner: text(6)?,
        };
        Ok(Record::decode(row.get_ref(0)?.as_bytes()?, &columns))
    };
    sql.prepare_cached(&query)?.query_map(params, decode)?.filter_map(Result::transpose).collect()
}

fn encode(value: &impl Serialize) -> Sql<String> {
    serde_json::to_string(value)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}
