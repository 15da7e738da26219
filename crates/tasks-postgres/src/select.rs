//! The queries that read records.

use tasks_core::{Owner, Result, TaskId};
use tasks_engine::{Columns, OwnerState, Record, Scan, Select, Window};
use tokio_postgres::{Row, types::ToSql};

use crate::{
    database::{column, only},
    format::decode,
};

/// What [`record`] reads.
const COLUMNS: &str = "record, id, owner, live, rank, status, runner";

/// A query with its parameters.
#[derive(Default)]
pub(crate) struct Selection {
    pub(crate) sql: String,
    values: Vec<Box<dyn ToSql + Send + Sync>>,
}

impl Selection {
    /// The rows for [`owner_state`]: one for each record, and at least one. Being one statement, it
    /// sees one moment.
    pub(crate) fn of_owner(owner: &Owner, select: Select) -> Self {
        let mut this = Self::default();
        let owned = format!("owner = {}", this.bind(owner.to_string()));
        let records = match select {
            Select::Named { ids, key: None } => this.named(&owned, &ids, None),
            Select::Named { ids, key: Some(key) } => {
                let keyed = format!("key = {}", this.bind(key));
                this.named(&owned, &ids, Some(&keyed))
            }
            Select::Noticed(ids) => this.named(&owned, &ids, Some("noticed")),
            Select::Page(window) => this.page(&owned, &window),
            Select::Oldest(count) => this.oldest(&owned, count),
        };
        this.sql = format!(
            "SELECT found.*, clock, ledger FROM (
                 SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint AS clock,
                        (SELECT ledger FROM tasks.owners WHERE {owned})
             ) once LEFT JOIN (SELECT {COLUMNS} FROM tasks.records WHERE {records}) found ON true"
        );
        this
    }

    /// One row for each record.
    pub(crate) fn of_all(scan: Scan) -> Self {
        let mut this = Self::default();
        let records = match scan {
            Scan::Page(window) => this.page("true", &window),
            Scan::Oldest(count) => this.oldest("true", count),
            Scan::Prefix(prefix, count) => {
                let (prefix, count) = (this.bind(prefix), this.bind(count as i64));
                format!("id >= {prefix} AND id < {prefix} || '~' LIMIT {count}")
            }
            Scan::Runner(Some(runner)) => format!("live AND runner = {}", this.bind(runner)),
            Scan::Runner(None) => "live AND runner IS NULL AND pool IS NULL".to_owned(),
        };
        this.sql = format!("SELECT {COLUMNS} FROM tasks.records WHERE {records}");
        this
    }

    /// See [`Store::oldest`](tasks_engine::Store::oldest).
    pub(crate) fn of_oldest(skip: usize, count: usize) -> Self {
        let mut this = Self::of_all(Scan::Oldest(count));
        let skip = this.bind(skip as i64);
        this.sql += &format!(" OFFSET {skip}");
        this
    }

    pub(crate) fn params(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.values.iter().map(|value| &**value as _).collect()
    }

    /// Adds a parameter, and returns its placeholder.
    fn bind(&mut self, value: impl ToSql + Send + Sync + 'static) -> String {
        self.values.push(Box::new(value));
        format!("${}", self.values.len())
    }

    fn named(&mut self, owned: &str, ids: &[TaskId], or: Option<&str>) -> String {
        let ids = self.bind(ids.iter().map(TaskId::to_string).collect::<Vec<_>>());
        let more = or.map_or(String::new(), |condition| {
            format!("|| ARRAY(SELECT id FROM tasks.records WHERE {owned} AND {condition})")
        });
        // IS TRUE keeps the planner from walking through all of the owner's tasks.
        format!("id = ANY({ids}::text[] {more}) AND ({owned}) IS TRUE")
    }

    fn page(&mut self, owned: &str, window: &Window) -> String {
        let live = if window.live { "AND live" } else { "" };
        let status = window.status.map(|it| format!("AND status = {}", self.bind(it.as_str())));
        let status = status.unwrap_or_default();
        let since = self.bind(i64::try_from(window.since).unwrap_or(i64::MAX));
        let (limit, offset) = (self.bind(window.limit as i64), self.bind(window.offset as i64));
        format!(
            "{owned} {live} {status} AND revision > {since}
             ORDER BY live DESC, rank DESC LIMIT {limit} OFFSET {offset}"
        )
    }

    fn oldest(&mut self, owned: &str, count: usize) -> String {
        format!("{owned} AND NOT live ORDER BY live, rank LIMIT {}", self.bind(count as i64))
    }
}

/// Reads the answer to [`Selection::of_owner`].
pub(crate) fn owner_state(rows: &[Row]) -> Result<OwnerState> {
    let first = only(rows)?;
    let ledger = column::<Option<&str>>(first, 8)?.and_then(|json| decode(json).ok());
    let (clock, ledger) = (column::<i64>(first, 7)? as u64, ledger.unwrap_or_default());
    Ok(OwnerState { clock, ledger, records: records(rows)? })
}

/// Reads the answer to [`Selection::of_all`].
pub(crate) fn records(rows: &[Row]) -> Result<Vec<Record>> {
    rows.iter().filter_map(|row| record(row).transpose()).collect()
}

fn record(row: &Row) -> Result<Option<Record>> {
    let Some(json) = column::<Option<&str>>(row, 0)? else { return Ok(None) };
    let columns = Columns {
        id: column(row, 1)?,
        owner: column(row, 2)?,
        live: column(row, 3)?,
        rank: column::<i64>(row, 4)? as u64,
        status: column(row, 5)?,
        runner: column(row, 6)?,
    };
    Ok(Record::decode(json.as_bytes(), &columns))
}
