//! Writing a task's copy in memory to the store, for as long as that takes.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tasks_core::Result;
use tokio::time::{Instant, sleep, timeout};

use super::{LocalTask, Slot, local::Unstored};
use crate::{
    Engine, Record, Select,
    state::{Draft, Halt, merge_to_store},
};

/// How long the store may take before the process that runs a task answers from memory instead.
pub(crate) const STORE_TIMEOUT: Duration = Duration::from_secs(1);

/// The pause after a failed write doubles from the first of these to the second.
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(1);

/// What one write has stored.
struct Written {
    record: Record,
    /// If the write finished the task, how many finished tasks its owner now has.
    finished: Option<u64>,
    /// Whether the store had lost the record.
    was_missing: bool,
}

/// Stores the newest copy of the record, again and again, until its last change is stored.
pub(super) async fn store_record(slot: &Slot, task: &Arc<LocalTask>) {
    let (engine, mut retry) = (&slot.engine, FIRST_RETRY);
    let (mut failing_since, mut finished) = (None, None);
    while let Some(unstored) = task.begin_write().await {
        let version = unstored.version;
        let mut writing = Box::pin(write(engine, task, unstored));
        let (result, was_slow) = match timeout(STORE_TIMEOUT, &mut writing).await {
            Ok(result) => (result, false),
            Err(_) => {
                task.write_is_slow();
                (writing.await, true)
            }
        };
        match result {
            Ok(Some(written)) => {
                if written.was_missing {
                    engine.store_again(task);
                }
                task.write_succeeded(version, &written.record, was_slow);
                (retry, failing_since) = (FIRST_RETRY, None);
                finished = finished.or(written.finished);
            }
            // Others have taken this process for dead, and what they stored stands.
            Ok(None) => {
                task.release();
                slot.running.halt(Halt::Cancel(None), Duration::ZERO);
            }
            Err(error) => {
                if failing_since.is_none() {
                    tracing::warn!(task = %task.id, %error, "could not store a change; retrying");
                }
                task.write_failed();
                // After this long, a finished task's record would have been collected anyway.
                let since = failing_since.get_or_insert_with(Instant::now);
                if since.elapsed() > engine.limits().keep_for && !task.record().live {
                    task.release();
                }
                sleep(retry).await;
                retry = LAST_RETRY.min(retry * 2);
            }
        }
    }
    if let Some(finished) = finished
        && let Err(error) = Box::pin(engine.make_room(&task.record(), finished)).await
    {
        tracing::warn!(%error, "could not remove old tasks");
    }
}

/// `None` means that the task is no longer this process's.
async fn write(
    engine: &Engine,
    task: &Arc<LocalTask>,
    unstored: Unstored,
) -> Result<Option<Written>> {
    if engine.is_abandoned() {
        return Ok(None);
    }
    let Unstored { mut own, last_stored, mut events, .. } = unstored;
    // An outcome follows all of its output, unless the log has failed.
    if !own.live {
        task.log.use_reserve().await;
    }
    task.flush_log(own.output_len).await;
    own.log_error = task.log.error();
    let own = task.for_others(own);

    let local = Arc::clone(task);
    let edit = move |draft: &mut Draft| {
        // A record that is missing or unreadable is written anew.
        let found = draft.records.first().cloned();
        let stored = found.as_ref().filter(|it| !it.is_stand_in).unwrap_or(&last_stored);
        if !local.may_write(stored, &own) {
            return Ok(None);
        }
        let mut record = merge_to_store(&own, stored, draft.now);
        events.retain(|event| event.number > stored.event_count);
        (draft.records, draft.events) = (vec![record.clone()], events);
        if found.as_ref() != Some(&record) {
            record.revision = draft.revision();
        }
        let was_missing = found.is_none();
        let finishes = !record.live && found.is_none_or(|found| found.live);
        Ok(Some(Written {
            record,
            was_missing,
            finished: finishes.then_some(draft.ledger.finished + 1),
        }))
    };
    Ok(engine.insert(&task.owner, Select::ids([task.id.clone()]), edit).await?.flatten())
}

/// Creates the log, and writes output to it as it comes.
pub(super) async fn store_output(task: &LocalTask) -> Infallible {
    let mut retry = FIRST_RETRY;
    loop {
        if task.flush_log(task.log.end()).await {
            retry = FIRST_RETRY;
            task.log.until_unwritten().await;
        } else {
            sleep(retry).await;
            retry = LAST_RETRY.min(retry * 2);
        }
    }
}
