//! One write of an owner's state, in two round trips: lock and read, then store and commit.
//!
//! If the connection is lost in the second, the write may or may not have happened, and a worker
//! that guessed would run a task twice or never. So each write also stores a random token. The
//! next try takes the owner's lock, by when the first has ended one way or the other, and looks.

use std::sync::Arc;

use deadpool_postgres::Client;
use futures_util::future::{join3, try_join4};
use serde_json::{Value, json};
use tasks_core::{Error, Owner, Result, TaskId};
use tasks_engine::{Changed, Changes, Edit, Ledger, Record, Select};
use tokio_postgres::error::SqlState;

use crate::{
    database::{ATTEMPT_TIMEOUT, Attempt, Database, Params, unique_number},
    fault::Fault,
    format::encode,
    hints::{Hint, NOTIFY, hints_of},
    queue,
    select::{Selection, owner_state},
};

/// An advisory lock needs no row, so a write that changes nothing never touches the disk.
const LOCK: &str = "SELECT pg_advisory_xact_lock(x'7461736b'::integer, hashtext($1))";
const FENCE: &str = "SELECT FROM tasks.runners WHERE name = $1 AND expires > clock_timestamp()";
const COMMITTED: &str = "SELECT FROM tasks.commits WHERE token = $1";
const STORE: &str = "
    WITH inserted AS (
        INSERT INTO tasks.records
        SELECT * FROM json_populate_recordset(NULL::tasks.records, $1::text::json)
    ), updated AS (
        INSERT INTO tasks.records
        SELECT * FROM json_populate_recordset(NULL::tasks.records, $2::text::json)
        ON CONFLICT (id) DO UPDATE
        SET (live, rank, revision, status, noticed, runner, after, reserved, record)
          = (excluded.live, excluded.rank, excluded.revision, excluded.status, excluded.noticed,
             excluded.runner, excluded.after, NULL, excluded.record)
    ), removed AS (
        DELETE FROM tasks.records WHERE id = ANY($3)
    ), removed_events AS (
        DELETE FROM tasks.events WHERE task = ANY($3)
    ), removed_output AS (
        DELETE FROM tasks.output WHERE task = ANY($3)
    ), new_events AS (
        INSERT INTO tasks.events
        SELECT * FROM json_populate_recordset(NULL::tasks.events, $4::text::json)
        ON CONFLICT DO NOTHING
    ), expired_events AS (
        DELETE FROM tasks.events USING unnest($5::text[], $6::bigint[]) expired (id, last)
        WHERE task = ANY($5) AND task = expired.id AND number <= expired.last
    ), emptied AS (
        DELETE FROM tasks.owners WHERE owner = $7 AND $10::text IS NULL
    ), ledger AS (
        INSERT INTO tasks.owners SELECT $7, $8, $9, $10 WHERE $10 IS NOT NULL
        ON CONFLICT (owner) DO UPDATE SET (finished, log_bytes, ledger) = ($8, $9, $10)
    )
    INSERT INTO tasks.commits VALUES ($11, clock_timestamp() + make_interval(secs => $12))";

/// See [`Store::write`](tasks_engine::Store::write).
pub(crate) async fn write(
    database: Arc<Database>,
    owner: Owner,
    select: Select,
    edit: Edit,
) -> Result<bool> {
    let mut write = Write {
        database: &database,
        selection: Selection::of_owner(&owner, select),
        owner: &owner,
        token: unique_number().cast_signed(),
        edit: Some(edit),
        decided: None,
        in_doubt: false,
    };
    let result = database.retry(&mut write).await;
    if write.in_doubt {
        // It may have given this runner a task that nothing here runs. With the lease gone, the
        // others will find that task and say that it is lost.
        return Err(database.lapse());
    }
    if let Some((_, changes)) = &write.decided {
        database.waiters.signals.wake(&Changed::of(&owner, changes));
    }
    result
}

struct Write<'a> {
    database: &'a Database,
    owner: &'a Owner,
    selection: Selection,
    token: i64,
    edit: Option<Edit>,
    /// The ledger that `edit` saw, and what it changed.
    decided: Option<(Ledger, Changes)>,
    in_doubt: bool,
}

impl Attempt for Write<'_> {
    type Output = bool;

    async fn attempt(&mut self, client: &Client) -> Result<bool, Fault> {
        let lock = client.prepare_cached(LOCK).await?;
        let fence = client.prepare_cached(FENCE).await?;
        let read = client.prepare_cached(&self.selection.sql).await?;
        // Joined statements are sent together, and run in this order.
        let (_, _, leases, rows) = try_join4(
            client.batch_execute("BEGIN"),
            client.execute(&lock, &[&self.owner.as_str()]),
            client.execute(&fence, &[&self.database.runner]),
            client.query(&read, &self.selection.params()),
        )
        .await?;
        if leases == 0 {
            return Err(self.database.lapse().into());
        }
        let state = owner_state(&rows)?;

        let mut committed = false;
        if let Some(edit) = self.edit.take() {
            self.decided = Some(state.ledger.clone()).zip(edit(state));
        } else if let Some((seen, _)) = &self.decided {
            committed = client.execute(COMMITTED, &[&self.token]).await? > 0;
            self.in_doubt = false;
            if !committed && *seen != state.ledger {
                let message = "the database was interrupted, and nothing was changed; try again";
                return Err(Error::unavailable(message).into());
            }
        }
        if committed || self.decided.is_none() {
            client.batch_execute("ROLLBACK").await?;
            return Ok(true);
        }
        self.commit(client).await
    }
}

impl Write<'_> {
    async fn commit(&mut self, client: &Client) -> Result<bool, Fault> {
        let Some((_, changes)) = &self.decided else { return Ok(true) };
        let (store, notify) =
            (client.prepare_cached(STORE).await?, client.prepare_cached(NOTIFY).await?);
        let (ledger, events) = (&changes.ledger, Events::of(changes)?);
        let remember = 2 * (self.database.lease.expires_after() + ATTEMPT_TIMEOUT);
        let params: &Params = &[
            &records(&changes.inserted)?,
            &records(&changes.updated)?,
            &changes.removed.iter().map(TaskId::as_str).collect::<Vec<_>>(),
            &events.new,
            &events.tasks,
            &events.last_expired,
            &self.owner.as_str(),
            &(ledger.finished as i64),
            &(ledger.log_bytes as i64),
            &(!ledger.is_empty()).then(|| encode(ledger)).transpose()?,
            &self.token,
            &remember.as_secs_f64(),
        ];
        let mut hints = hints_of(&Changed::of(self.owner, changes));
        hints.extend(queue::may_have_grown(changes).then(|| Hint::Queue.payload()));

        self.in_doubt = true;
        // After a failed statement, COMMIT rolls back. A lost hint is no failure.
        let (stored, committed, _) = join3(
            client.execute(&store, params),
            client.batch_execute("COMMIT"),
            client.execute(&notify, &[&hints]),
        )
        .await;
        self.in_doubt = committed.is_err();
        committed?;
        match stored {
            Ok(_) => Ok(true),
            Err(error) if error.code() == Some(&SqlState::UNIQUE_VIOLATION) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

/// Rows of `tasks.records`, as JSON.
fn records(records: &[Record]) -> Result<String> {
    let row = |record: &Record| {
        Ok(json!({
            "id": record.id,
            "owner": record.owner,
            "kind": queue::kind(&record.kind, record.needs_newer_worker),
            "key": record.key,
            "pool": record.pool,
            "lane": queue::lane(record),
            "live": record.live,
            "rank": record.rank,
            "revision": record.revision,
            "status": record.status(),
            "noticed": record.is_noticed(),
            "runner": record.runner,
            "after": queue::after(record),
            "record": encode(record)?,
        }))
    };
    encode(&records.iter().map(row).collect::<Result<Vec<Value>>>()?)
}

/// What one write does to `tasks.events`.
struct Events<'a> {
    /// Rows, as JSON.
    new: String,
    /// The tasks that are over the limit, each with the number of the last event that must go.
    tasks: Vec<&'a str>,
    last_expired: Vec<i64>,
}

impl<'a> Events<'a> {
    fn of(changes: &'a Changes) -> Result<Self> {
        let (mut new, mut tasks, mut last_expired) = (Vec::new(), Vec::new(), Vec::new());
        for events in changes.events.chunk_by(|a, b| a.task == b.task) {
            let newest = &events[events.len() - 1];
            let expired = newest.number.saturating_sub(changes.max_events as u64);
            if expired > 0 {
                tasks.push(newest.task.as_str());
                last_expired.push(expired as i64);
            }
            // A statement cannot delete the rows that it inserts.
            for it in events.iter().filter(|event| event.number > expired) {
                new.push(json!({ "task": it.task, "number": it.number, "event": encode(it)? }));
            }
        }
        Ok(Self { new: encode(&new)?, tasks, last_expired })
    }
}
