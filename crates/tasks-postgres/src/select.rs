//! The queries that read records.

use tasks_core::{Owner, Result, Status, TaskId};
use tasks_engine::{Columns, OwnerState, Record, Scan, Select, Window};
use tokio_postgres::Row;

use crate::{database::column, format::decode, queue, statement::Statement};

/// What [`record`] reads.
const COLUMNS: &str = "record, id, owner, live, rank, status, runner";
/// The columns that follow those, in the answer to [`of_owners`].
const CLOCK: usize = 7;
const LEDGER: usize = 8;
const PLACE: usize = 9;
const NOW: &str = "(SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)";

/// Any number of look-ups by id, key and notices. Of another owner's task it gives the id alone.
fn named_sql() -> String {
    format!(
        "SELECT found.*, {NOW}, (SELECT ledger FROM tasks.owners WHERE owner = asked.owner), place
         FROM unnest($1::integer[], $2::text[], $3::text[], $4::text[], $5::boolean[])
             asked (place, owner, ids, key, noticed)
         LEFT JOIN LATERAL (
             SELECT CASE WHEN owner = asked.owner THEN record END,
                    id, owner, live, rank, status, runner
             FROM tasks.records WHERE id = ANY(string_to_array(asked.ids, ' ')
                 || ARRAY(SELECT id FROM tasks.records WHERE owner = asked.owner AND key = asked.key)
                 || ARRAY(SELECT id FROM tasks.records
                          WHERE asked.noticed AND owner = asked.owner AND noticed))
             OFFSET 0
         ) found ON true"
    )
}

/// What one look-up has found, as of one moment.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) state: OwnerState,
    /// The ids that were asked for and that a task has, whoever owns it.
    pub(crate) taken: Vec<String>,
}

/// The statements for some look-ups. [`found`] reads their rows.
pub(crate) fn of_owners<'a>(
    look_ups: impl Iterator<Item = (&'a Owner, &'a Select)>,
) -> Vec<Statement> {
    let (mut statements, mut named) = (Vec::new(), Vec::new());
    for (place, (owner, select)) in (0_i32..).zip(look_ups) {
        match select {
            Select::Named { ids, key } => named.push((place, owner, ids, key.as_ref(), false)),
            Select::Noticed(ids) => named.push((place, owner, ids, None, true)),
            Select::Page(window) => {
                statements.push(of_owner(place, owner, |it, owned| page(it, owned, window)));
            }
            Select::Oldest(count) => {
                statements.push(of_owner(place, owner, |it, owned| oldest(it, owned, *count)));
            }
        }
    }
    if !named.is_empty() {
        let words = |ids: &[TaskId]| ids.iter().map(TaskId::as_str).collect::<Vec<_>>().join(" ");
        let statement = Statement::new(&named_sql())
            .with_column(&named, |(place, ..)| *place)
            .with_column(&named, |(_, owner, ..)| owner.to_string())
            .with_column(&named, |(_, _, ids, ..)| words(ids))
            .with_column(&named, |(.., key, _)| key.cloned())
            .with_column(&named, |(.., noticed)| *noticed);
        statements.push(statement);
    }
    statements
}

fn of_owner(
    place: i32,
    owner: &Owner,
    clauses: impl FnOnce(&mut Statement, &str) -> String,
) -> Statement {
    let mut statement = Statement::default();
    let owned = format!("owner = {}", statement.bind(owner.to_string()));
    let (clauses, place) = (clauses(&mut statement, &owned), statement.bind(place));
    statement.sql = format!(
        "SELECT found.*, {NOW}, (SELECT ledger FROM tasks.owners WHERE {owned}), {place}::integer
         FROM (SELECT) once
         LEFT JOIN (SELECT {COLUMNS} FROM tasks.records WHERE {clauses}) found ON true"
    );
    statement
}

/// Reads the answer to [`of_owners`], which has at least one row for each of `count` look-ups.
pub(crate) fn found(rows: &[Vec<Row>], count: usize) -> Result<Vec<Found>> {
    let mut all: Vec<_> = (0..count).map(|_| Found::default()).collect();
    for row in rows.iter().flatten() {
        let Found { state, taken } = &mut all[column::<i32>(row, PLACE)? as usize];
        // Each of a look-up's rows repeats these two.
        if taken.is_empty() {
            state.clock = column::<i64>(row, CLOCK)? as u64;
            let ledger = column::<Option<&str>>(row, LEDGER)?.and_then(|json| decode(json).ok());
            state.ledger = ledger.unwrap_or_default();
        }
        taken.extend(column::<Option<String>>(row, 1)?);
        state.records.extend(record(row)?);
    }
    Ok(all)
}

/// Gives one row for each record, for [`records`].
pub(crate) fn of_all(scan: Scan) -> Statement {
    let mut statement = Statement::default();
    let clauses = match scan {
        Scan::Page(window) => page(&mut statement, "true", &window),
        Scan::Oldest(count) => oldest(&mut statement, "true", count),
        Scan::Prefix(prefix, count) => {
            let (prefix, count) = (statement.bind(prefix), statement.bind(count as i64));
            format!("id >= {prefix} AND id < {prefix} || '~' LIMIT {count}")
        }
        Scan::Runner(Some(runner)) => {
            let mark = statement.bind(queue::ends_with_mark(&runner));
            let runner = statement.bind(runner);
            format!(
                "live AND runner = {runner} UNION ALL
                 SELECT {COLUMNS} FROM tasks.records
                 WHERE live AND runner IS NULL AND {mark} = ANY(after)"
            )
        }
        Scan::Runner(None) => "live AND runner IS NULL AND pool IS NULL".to_owned(),
    };
    statement.sql = format!("SELECT {COLUMNS} FROM tasks.records WHERE {clauses}");
    statement
}

/// See [`Store::oldest`](tasks_engine::Store::oldest).
pub(crate) fn of_oldest(skip: usize, count: usize) -> Statement {
    let mut statement = of_all(Scan::Oldest(count));
    let skip = statement.bind(skip as i64);
    statement.sql += &format!(" OFFSET {skip}");
    statement
}

/// See [`Store::finished_below`](tasks_engine::Store::finished_below).
pub(crate) fn of_finished_below(
    (rank, id): (u64, String),
    status: Option<Status>,
    count: usize,
) -> Statement {
    let sql = format!(
        "SELECT {COLUMNS} FROM tasks.records
         WHERE NOT live AND rank <= $1 AND (rank < $1 OR id < $2) AND status = coalesce($3, status)
         ORDER BY live DESC, rank DESC, id DESC LIMIT $4"
    );
    Statement::new(&sql)
        .with(rank as i64)
        .with(id)
        .with(status.map(Status::as_str))
        .with(count as i64)
}

fn page(statement: &mut Statement, owned: &str, window: &Window) -> String {
    let live = if window.live { "AND live" } else { "" };
    let status = window.status.map(|it| format!("AND status = {}", statement.bind(it.as_str())));
    let status = status.unwrap_or_default();
    let since = statement.bind(i64::try_from(window.since).unwrap_or(i64::MAX));
    let limit = statement.bind(window.limit as i64);
    let offset = statement.bind(window.offset as i64);
    format!(
        "{owned} {live} {status} AND revision > {since}
         ORDER BY live DESC, rank DESC LIMIT {limit} OFFSET {offset}"
    )
}

fn oldest(statement: &mut Statement, owned: &str, count: usize) -> String {
    format!("{owned} AND NOT live ORDER BY live, rank LIMIT {}", statement.bind(count as i64))
}

/// Reads the answer to [`of_all`].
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
