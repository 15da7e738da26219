//! Driving one task from its start to its end. No stop and no deadline waits for the store.

use std::{future::pending, sync::Arc, time::Duration};

use tasks_core::{
    BoxError, Close, Outcome, Tasks, Watch,
    backend::{Job, Link},
};
use tasks_os::inspect::SURVEY_TIME;
use tokio::{
    sync::{oneshot, watch},
    task::{JoinError, JoinHandle},
    time::timeout,
};

use super::{
    LocalTask, Slot, chain,
    changes::Changes,
    deadline::{self, Deadline, at},
    port::{Ports, note_taken, watch_ports},
    reports::Reports,
    running::Producer,
    script::Script,
    storing::{store_output, store_record},
    turn,
};
use crate::{
    Look, Seen,
    state::{Change, Halt},
};

/// How long after its grace period a producer is aborted. It needs this time to use force itself.
const ABORT_AFTER: Duration = Duration::from_secs(2);

/// How long the look before a deadline may take. The stop waits for it.
const LAST_LOOK_TIMEOUT: Duration = Duration::from_millis(500);

/// How long after its grace period a task has surely ended.
pub(crate) const STOP_MARGIN: Duration = Duration::from_secs(10);

/// Runs a task, and returns once its last change is stored.
pub(super) async fn run(slot: Slot, task: Arc<LocalTask>, job: Job, interactive: bool) {
    let (driven, stored) = (drive(&slot, &task, job, interactive), store_record(&slot, &task));
    tokio::select! {
        biased;
        _ = async { tokio::join!(biased; driven, stored) } => {}
        never = store_output(&task) => match never {},
    }
}

async fn drive(slot: &Slot, task: &LocalTask, job: Job, interactive: bool) {
    let work = work(slot, task, job, interactive);
    let (settled, ()) =
        tokio::join!(biased; work, Box::pin(turn::leave_at_end(&slot.engine, task)));
    if settled.is_some() {
        task.apply(settled);
    }
}

/// Gives the task its outcome, and returns its last change. A task that is parked has none.
async fn work(slot: &Slot, task: &LocalTask, job: Job, interactive: bool) -> Option<Change> {
    let running = &slot.running;
    let changes = Changes::new(task, running);
    let mut script = Script::of(&slot.engine, task);
    Box::pin(await_start(slot, task, script.as_mut())).await;
    Box::pin(slot.engine.stop_without_starter(task)).await;
    let outcome = match running.order() {
        Some(_) => Outcome::stopped(),
        None => Box::pin(produce(slot, task, &changes, job, interactive)).await,
    };

    let record = task.record();
    let can_resume = record.resumable && record.ending.is_none() && !outcome.success;
    if can_resume && running.order().is_some_and(|order| order.halt == Halt::Park) {
        // It keeps its children, which are parked or stopped by themselves.
        task.apply([Change::Orphaned]);
        return None;
    }
    if record.has_children {
        close_children(slot, task).await;
    }
    let settled = Change::Settled(outcome.survivors.clone());
    changes.end_task(outcome).await;
    if let Some(script) = &mut script {
        script.count(task);
    }
    Some(settled)
}

/// Waits for the end of the task that it replaces, for its predecessors, for room in its script,
/// and for its turn.
async fn await_start(slot: &Slot, task: &LocalTask, mut script: Option<&mut Script>) {
    let (engine, running, record) = (&slot.engine, &*slot.running, task.record());
    if !record.waits_to_start() {
        return;
    }
    // No stop cuts this short, or a restart of this task could run beside the one before it.
    let replaced = engine.stop_replaced(&record).await;
    let wait = async {
        replaced?;
        running.waiting(record.predecessors().next().is_some());
        chain::predecessors(engine, task).await?;
        // Room comes first: the steps that fill it may have steps of their own in the same queue.
        if let Some(script) = &mut script {
            script.await_room(running).await;
        }
        turn::await_turn(engine, running, &record).await;
        Ok::<_, String>(())
    };
    let mut orders = running.orders();
    let verdict = tokio::select! {
        biased;
        _ = orders.changed() => return,
        verdict = wait => verdict,
    };
    match verdict {
        Ok(()) => {
            running.waiting(false);
            task.apply([Change::Started]);
            script.into_iter().for_each(|script| script.count(task));
        }
        Err(cause) => {
            running.halt(Halt::Cancel(Some(format!("never ran, because {cause}"))), Duration::ZERO);
        }
    }
}

async fn close_children(slot: &Slot, task: &LocalTask) {
    let closing = slot.engine.close_owner(&task.owner.child(&task.id), Close::Cancel);
    match timeout(slot.engine.limits().grace.saturating_add(STOP_MARGIN), closing).await {
        Ok(Ok(())) => {}
        Ok(Err(error)) => tracing::warn!(task = %task.id, %error, "could not stop its children"),
        Err(_) => tracing::warn!(task = %task.id, "its children have not been seen to end"),
    }
}

/// Runs the producer until it has ended and all that it said has been applied.
async fn produce(
    slot: &Slot,
    task: &LocalTask,
    changes: &Changes<'_>,
    job: Job,
    interactive: bool,
) -> Outcome {
    let (engine, running, ports) = (&slot.engine, &*slot.running, Ports::new());
    let (record, now) = (task.record(), task.now());
    let mut watched_ports = Vec::new();
    for watch in &record.watches {
        if let Watch::Port(port) = *watch {
            watched_ports.push(port);
            if *watch != Watch::ANY_PORT && ports.is_taken(port).await {
                Box::pin(note_taken(engine, task, port)).await;
            }
        }
    }

    let children = Tasks::new(Arc::new(engine.clone()), task.owner.child(&task.id));
    let Link { cx, reports, controller, .. } =
        Link::new(engine.snapshot(&record, now), children, record.checkpoint.clone());
    // The time that the store took to commit the start does not count against the deadline.
    let began = task.stored_at.max(record.started_at.unwrap_or(0));
    let deadline = watch::Sender::new(Deadline::of(&record, began));
    drop(record);
    let work = tokio::spawn(job.run(cx));
    running.producing(Producer { controller, interactive, ports, deadline: deadline.clone() });

    let (announce_end, ended) = oneshot::channel();
    let until_the_end = async {
        tokio::join!(
            enforce_deadline(slot, task, &deadline),
            watch_ports(slot, task, watched_ports),
            changes.list_early()
        );
        pending().await
    };
    let supervised = async {
        let outcome = tokio::select! {
            biased;
            outcome = await_end(slot, task, work) => outcome,
            never = until_the_end => never,
        };
        let _ = announce_end.send(());
        outcome
    };
    let reports = Reports::new(task, running, &deadline, changes).apply_all(reports, ended);
    tokio::join!(supervised, reports).0
}

/// Stops the task at its deadline, and notes what it was doing just before.
async fn enforce_deadline(slot: &Slot, task: &LocalTask, deadline: &watch::Sender<Deadline>) {
    deadline::until_left(deadline.subscribe(), SURVEY_TIME).await;
    let look = async {
        let seen =
            timeout(LAST_LOOK_TIMEOUT, Box::pin(slot.engine.look(&task.id, Look::Processes)));
        seen.await.ok()?.ok()
    };
    let (seen, ()) = tokio::join!(look, deadline::until_left(deadline.subscribe(), Duration::ZERO));
    slot.running.halt(Halt::Deadline, slot.engine.limits().grace);
    if let Some(Seen::Processes(inspection)) = seen {
        task.apply([Change::LastActivity(inspection.activity)]);
    }
}

/// Waits for the producer, and aborts it if it ignores a stop.
async fn await_end(
    slot: &Slot,
    task: &LocalTask,
    mut work: JoinHandle<Result<Outcome, BoxError>>,
) -> Outcome {
    let (mut orders, mut abort_at) = (slot.running.orders(), None);
    loop {
        tokio::select! {
            biased;
            result = &mut work => return outcome_of(result),
            _ = orders.changed() => {
                abort_at = slot.running.order().map(|order| order.force_at + ABORT_AFTER);
                task.apply(slot.running.halted(task));
            }
            () = at(abort_at) => {
                work.abort();
                // Its destructors may be what ends its processes, so give them their turn.
                let _ = timeout(ABORT_AFTER, &mut work).await;
                return Outcome::failure("it ignored the stop and was aborted");
            }
        }
    }
}

fn outcome_of(result: Result<Result<Outcome, BoxError>, JoinError>) -> Outcome {
    match result {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(error)) => Outcome::failure(error.to_string()),
        Err(error) => {
            let panic = error.try_into_panic().unwrap_or_else(|_| Box::new("it was dropped"));
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            let mut outcome = Outcome::failure(format!("its producer panicked: {text}"));
            outcome.panicked = true;
            outcome
        }
    }
}
