//! The tasks that wait for a worker.
//!
//! A worker has a lane of slots for each depth of subagent, so that parents can never fill the
//! slots that their children need. Resumable tasks, such as timers, have a wide lane of their own.

use std::time::Duration;

use tasks_core::{Kind, Owner, Result, Status, TaskId};
use tasks_engine::{Changes, Record};
use tokio_postgres::Row;

use crate::{
    database::{Database, Params, column},
    hints::Topic,
};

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
              AND NOT EXISTS (
                  SELECT FROM unnest(task.after) entry, tasks.records earlier
                  WHERE entry LIKE '%:ready' AND earlier.id = split_part(entry, ':', 1)
                    AND earlier.live AND 'ready' <> ALL(earlier.after))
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

/// The column `kind`. A worker of release 1 takes no kind with this mark.
pub(crate) fn kind(kind: &Kind, needs_newer_worker: bool) -> String {
    format!("{kind}{}", if needs_newer_worker { "+" } else { "" })
}

/// The column `after`, from which [`RESERVE`] tells whether a task can begin.
///
/// | Entry | Means |
/// |---|---|
/// | `ID` | That task must have its outcome. The task's own id holds it back, for its queue. |
/// | `ID:ready` | That task must be ready, or over. |
/// | `ready` | This task is ready. |
/// | `ends_with:NAME` | This task [ends with](Record::ends_with) that runner. |
pub(crate) fn after(record: &Record) -> Vec<String> {
    let own = record.held_by_queue.then_some(&record.id);
    let outcomes = record.after.iter().chain(own).map(TaskId::to_string);
    let ready = record.after_ready.iter().map(|id| format!("{id}:ready"));
    let is_ready = record.ready.then(|| "ready".to_owned());
    let ends_with = record.ends_with.as_deref().map(ends_with_mark);
    outcomes.chain(ready).chain(is_ready).chain(ends_with).collect()
}

pub(crate) fn ends_with_mark(runner: &str) -> String {
    format!("ends_with:{runner}")
}

/// The pools in which a write may have made a task ready: by queuing it, or by changing one that
/// it may be waiting for.
pub(crate) fn grown(changes: &Changes) -> impl Iterator<Item = Topic<'_>> {
    changes.inserted.iter().chain(&changes.updated).filter_map(|record| {
        // A finished task's rank is the revision that finished it. Later ones only tell its notices.
        let has_ended =
            record.status().is_terminal() && (record.live || record.rank == record.revision);
        let has_others = changes.ledger.live > u64::from(record.live);
        match &record.pool {
            Some(pool) if record.live && record.runner.is_none() => Some(Topic::Pool(pool)),
            _ => {
                (has_others && (has_ended || record.live && record.ready)).then_some(Topic::AnyPool)
            }
        }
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
