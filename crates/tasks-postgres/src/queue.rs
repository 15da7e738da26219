//! The tasks that wait for a worker.
//!
//! A worker has a lane of slots for each depth of subagent, so that parents can never fill the
//! slots that their children need. Resumable tasks, such as timers, have a wide lane of their own.

use std::time::Duration;

use tasks_core::{Owner, Result, Status, TaskId};
use tasks_engine::{Changes, Record};
use tokio_postgres::Row;

use crate::database::{Database, Params, column};

/// The lane of resumable tasks. The others follow, by depth.
pub(crate) const RESUMABLE: usize = 0;
/// Enough for any sane `max_depth`. What is deeper shares the last.
pub(crate) const LANES: usize = 16;
/// How long other workers skip a reserved task.
pub(crate) const RESERVATION: Duration = Duration::from_secs(2);

/// A reservation only spares workers a race, which the owner's lock would decide. So it need not
/// wait for the disk.
const RESERVE: &str = "
    UPDATE tasks.records SET reserved = clock_timestamp() + make_interval(secs => $4)
    WHERE id = ANY(ARRAY(
        SELECT ready.id FROM unnest($3::bigint[]) WITH ORDINALITY slots (free, number), LATERAL (
            SELECT id FROM tasks.records task
            WHERE live AND runner IS NULL AND pool = $1 AND lane = slots.number - 1
              AND kind = ANY($2) AND (reserved IS NULL OR reserved < clock_timestamp())
              AND NOT EXISTS (
                  SELECT FROM tasks.records earlier
                  WHERE earlier.id = ANY(task.after)
                    AND earlier.status <> ALL($5))
            ORDER BY rank LIMIT slots.free FOR UPDATE SKIP LOCKED
        ) ready WHERE slots.free > 0))
    RETURNING owner, id, lane, set_config('synchronous_commit', 'off', true)";

/// A task that this worker is to take.
pub(crate) struct Reserved {
    pub(crate) owner: Owner,
    pub(crate) id: TaskId,
    pub(crate) lane: usize,
}

pub(crate) fn lane(record: &Record) -> usize {
    if record.resumable { RESUMABLE } else { (1 + record.owner.ancestors().count()).min(LANES - 1) }
}

/// Whether a write queues a task, or ends one that others may be waiting for.
pub(crate) fn may_have_grown(changes: &Changes) -> bool {
    changes.inserted.iter().chain(&changes.updated).any(|record| {
        let is_queued = record.live && record.runner.is_none();
        is_queued || (changes.ledger.live > 0 && record.status().is_terminal())
    })
}

/// Reserves the oldest tasks that are ready, up to the number of `free` slots in each lane.
pub(crate) async fn reserve(
    database: &Database,
    pool: &str,
    kinds: &[String],
    free: &[i64],
) -> Result<Vec<Reserved>> {
    let terminal = Status::ALL.iter().filter(|status| status.is_terminal());
    let terminal: Vec<_> = terminal.map(|status| status.as_str()).collect();
    let params: &Params = &[&pool, &kinds, &free, &RESERVATION.as_secs_f64(), &terminal];
    let rows = database.query(RESERVE, params).await?;
    let reserved = |row: &Row| {
        Ok(Reserved {
            owner: column::<&str>(row, 0)?.into(),
            id: column::<&str>(row, 1)?.parse()?,
            lane: column::<i32>(row, 2)? as usize,
        })
    };
    rows.iter().map(reserved).collect()
}
