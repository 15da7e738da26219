//! Running the user's `notify_command` when a task asks or fails.
//!
//! It runs as a task of a runtime of its own, so that it has a deadline and leaves nothing behind.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use tasks_bash::{Bash, BashProducer};
use tasks_core::{Alert, Input, Observe, Snapshot, Span, Start, Status};
use tasks_runtime::Runtime;
use tokio::{
    sync::{Mutex, Semaphore},
    time::timeout,
};
use tool_tasks::{DenyAll, text};

use crate::{settings::Settings, wiring};

const DEADLINE: Duration = Duration::from_secs(10);
/// How many alerts may be under way. Further ones are dropped.
const MAX_PENDING: u32 = 64;

static PENDING: Semaphore = Semaphore::const_new(MAX_PENDING as usize);
/// They run one at a time, in order.
static TURN: Mutex<()> = Mutex::const_new(());

/// The alert that the settings ask for, if any.
pub(crate) fn of(settings: &Settings) -> Result<Option<Alert>> {
    if settings.notify_command.is_empty() {
        return Ok(None);
    }
    let command = settings.dialect().text(&settings.notify_command)?;
    // It is the user's own command, so the tasks' sandbox is not for it. If it runs `tasks`, a
    // failure there must not start it again.
    let bash =
        wiring::bash(settings).sandbox(Vec::<String>::new()).env("TASKS_NOTIFY_COMMAND", " ");
    Ok(Some(Arc::new(move |task: Snapshot| {
        let Ok(place) = PENDING.try_acquire() else {
            return tracing::warn!(task = %task.id, "notify_command is too slow, and was skipped");
        };
        let (bash, command) = (bash.clone(), command.clone());
        tokio::spawn(async move {
            let _held = (place, TURN.lock().await);
            if let Err(error) = run(bash, command, &task).await {
                tracing::warn!(task = %task.id, "notify_command: {error}");
            }
        });
    })))
}

/// Gives the alerts that are under way their time, before this process exits.
pub(crate) async fn finish() {
    let _ = timeout(DEADLINE, PENDING.acquire_many(MAX_PENDING)).await;
}

async fn run(bash: BashProducer, command: String, about: &Snapshot) -> Result<()> {
    let mut facts = serde_json::to_value(about)?;
    facts["event"] = if about.status == Status::InputRequired { "asks" } else { "failed" }.into();
    let mut input = Input::line(facts.to_string());
    input.eof = true;

    let runtime = Runtime::builder(DenyAll).bash(bash).open().await?;
    let tasks = runtime.tasks(about.owner.clone());
    let task = tasks.start(Bash::new(command).stdin().deadline(DEADLINE)).await?;
    // It need not read its input, and may have ended already.
    let _ = task.send(input).await;
    let mut query = Observe::within(2 * DEADLINE).read(Span::Last(500));
    query.until_settled = true;
    let seen = tasks.observe(task.id(), query).await?;
    runtime.shutdown().await?;
    let output = text::one_line(&text::clean(&seen.output.bytes), 500);
    let details = text::details(&seen.snapshot).join("; ");
    ensure!(seen.snapshot.status == Status::Completed, "{details}; it printed {output:?}");
    Ok(())
}
