//! The statements that store what some writes have changed, one for each table and verb.

use tasks_core::{Owner, Result};
use tasks_engine::{Changes, Record, StoredEvent};

use crate::{format::encode, queue, statement::Statement};

const INSERT_RECORDS: &str = "
    INSERT INTO tasks.records
    SELECT id, owner, kind, key, pool, lane, live, rank, revision, status, noticed, runner,
           string_to_array(after, ' '), NULL, record
    FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::integer[],
                $7::boolean[], $8::bigint[], $9::bigint[], $10::text[], $11::boolean[], $12::text[],
                $13::text[], $14::text[])
        new (id, owner, kind, key, pool, lane, live, rank, revision, status, noticed, runner,
             after, record)";
const OR_UPDATE: &str = "
    ON CONFLICT (id) DO UPDATE
    SET (live, rank, revision, status, noticed, runner, after, reserved, record)
      = (excluded.live, excluded.rank, excluded.revision, excluded.status, excluded.noticed,
         excluded.runner, excluded.after, NULL, excluded.record)";
const REMOVE_RECORDS: &str = "
    WITH events AS (DELETE FROM tasks.events WHERE task = ANY($1)),
         output AS (DELETE FROM tasks.output WHERE task = ANY($1))
    DELETE FROM tasks.records WHERE id = ANY($1)";
const INSERT_EVENTS: &str = "
    INSERT INTO tasks.events SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[])
    ON CONFLICT DO NOTHING";
const REMOVE_EVENTS: &str = "
    DELETE FROM tasks.events USING unnest($1::text[], $2::bigint[]) expired (id, last)
    WHERE task = ANY($1) AND task = expired.id AND number <= expired.last";
const PUT_LEDGERS: &str = "
    INSERT INTO tasks.owners SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[])
    ON CONFLICT (owner) DO UPDATE
    SET (finished, log_bytes, ledger) = (excluded.finished, excluded.log_bytes, excluded.ledger)";
const REMOVE_LEDGERS: &str = "DELETE FROM tasks.owners WHERE owner = ANY($1)";

/// No owner may come twice.
pub(crate) fn statements(all: &[(&Owner, &Changes)]) -> Result<Vec<Statement>> {
    let changes = || all.iter().map(|(_, changes)| *changes);
    let inserted: Vec<_> = changes().flat_map(|it| &it.inserted).collect();
    let updated: Vec<_> = changes().flat_map(|it| &it.updated).collect();
    let removed: Vec<_> = changes().flat_map(|it| &it.removed).collect();
    let events: Vec<_> = changes().flat_map(|it| &it.events).collect();
    let expired: Vec<_> = changes().flat_map(expired_events).collect();
    let (emptied, ledgers): (Vec<_>, Vec<_>) = all.iter().partition(|(_, it)| it.ledger.is_empty());

    let mut statements = Vec::new();
    if !inserted.is_empty() {
        statements.push(put_records(INSERT_RECORDS, &inserted)?);
    }
    if !updated.is_empty() {
        statements.push(put_records(&format!("{INSERT_RECORDS} {OR_UPDATE}"), &updated)?);
    }
    if !events.is_empty() {
        statements.push(insert_events(&events)?);
    }
    if !expired.is_empty() {
        let (tasks, last): (Vec<_>, Vec<_>) = expired.into_iter().unzip();
        statements.push(Statement::new(REMOVE_EVENTS).with(tasks).with(last));
    }
    if !removed.is_empty() {
        statements.push(Statement::new(REMOVE_RECORDS).with_column(&removed, |id| id.to_string()));
    }
    if !ledgers.is_empty() {
        statements.push(put_ledgers(&ledgers)?);
    }
    if !emptied.is_empty() {
        let remove = Statement::new(REMOVE_LEDGERS);
        statements.push(remove.with_column(&emptied, |(owner, _)| owner.to_string()));
    }
    Ok(statements)
}

fn put_records(sql: &str, records: &[&Record]) -> Result<Statement> {
    Ok(Statement::new(sql)
        .with_column(records, |it| it.id.to_string())
        .with_column(records, |it| it.owner.to_string())
        .with_column(records, |it| queue::kind(&it.kind, it.needs_newer_worker))
        .with_column(records, |it| it.key.clone())
        .with_column(records, |it| it.pool.clone())
        .with_column(records, |it| queue::lane(it) as i32)
        .with_column(records, |it| it.live)
        .with_column(records, |it| it.rank as i64)
        .with_column(records, |it| it.revision as i64)
        .with_column(records, |it| it.status().as_str())
        .with_column(records, |it| it.is_noticed())
        .with_column(records, |it| it.runner.clone())
        .with_column(records, |it| queue::after(it).join(" "))
        .with(records.iter().map(encode).collect::<Result<Vec<_>>>()?))
}

fn insert_events(events: &[&StoredEvent]) -> Result<Statement> {
    Ok(Statement::new(INSERT_EVENTS)
        .with_column(events, |it| it.task.to_string())
        .with_column(events, |it| it.number as i64)
        .with(events.iter().map(encode).collect::<Result<Vec<_>>>()?))
}

/// The tasks that are over the limit, each with the number of the last event that must go.
fn expired_events(changes: &Changes) -> impl Iterator<Item = (String, i64)> {
    changes.events.chunk_by(|a, b| a.task == b.task).filter_map(|events| {
        let newest = events.last()?;
        let last = newest.number.saturating_sub(changes.max_events as u64);
        (last > 0).then(|| (newest.task.to_string(), last as i64))
    })
}

fn put_ledgers(all: &[&(&Owner, &Changes)]) -> Result<Statement> {
    Ok(Statement::new(PUT_LEDGERS)
        .with_column(all, |(owner, _)| owner.to_string())
        .with_column(all, |(_, it)| it.ledger.finished as i64)
        .with_column(all, |(_, it)| it.ledger.log_bytes as i64)
        .with(all.iter().map(|(_, it)| encode(&it.ledger)).collect::<Result<Vec<_>>>()?))
}
