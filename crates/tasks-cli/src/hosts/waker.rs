//! Deciding when an idle host is woken, and the loop that wakes Codex.

use std::{collections::HashSet, path::PathBuf, time::Duration};

use tasks_core::{Claim, Notice, Notify, TaskId, Tasks};
use tokio::time::sleep;
use tool_tasks::{DenyAll, Inbox, Tools};

use super::{Mark, Marks, codex};

/// A turn that fails runs no hook at its end. After this long without a hook it counts as over.
const SILENT_TURN: Duration = Duration::from_secs(5 * 60);

/// How often to look again while a notice is pending that cannot wake the host yet.
const RECHECK: Duration = Duration::from_millis(250);

/// The pause after a failure. The wake budget slows further attempts.
const RETRY: Duration = Duration::from_secs(5);

/// Waits until notices are pending that should wake the host, and it is idle. It takes nothing.
///
/// A running turn gets its notices from its hooks, and a wake would only cost it one more.
pub(crate) async fn until_wake_is_due(
    inbox: &Inbox,
    marks: &Marks,
) -> tasks_core::Result<Vec<Notice>> {
    loop {
        let notices = inbox.peek(Duration::MAX).await?;
        if !notices.is_empty() && marks.age(Mark::Busy).is_none_or(|age| age > SILENT_TURN) {
            return Ok(notices);
        }
        sleep(RECHECK).await;
    }
}

/// Queues a turn in the owner's thread whenever one is due, until it is aborted.
///
/// The queued text only points at the notices. They stay pending, and reach the model through the
/// hook of that turn or with its next tool result.
pub(super) async fn wake_codex(program: PathBuf, tasks: Tasks, marks: Marks) {
    let inbox = Tools::new(tasks.clone(), DenyAll).inbox();
    let mut announced = HashSet::new();
    loop {
        let round = async {
            let pending = until_wake_is_due(&inbox, &marks).await?;
            let mut urgent = pending.iter().filter(|notice| notice.task.notify >= Notify::Wake);
            if urgent.all(|notice| announced.contains(&identity(notice))) {
                sleep(RECHECK * 4).await;
                return Ok(());
            }
            let notices = spend_wake(&tasks).await?;
            if !notices.is_empty() {
                codex::queue(&program, tasks.owner(), &notices).await?;
                announced = notices.iter().chain(&pending).map(identity).collect();
            }
            anyhow::Ok(())
        };
        if let Err(error) = round.await {
            tracing::warn!("cannot wake Codex with `codex queue`: {error:#}");
            sleep(RETRY).await;
        }
    }
}

/// Pays for a wake, and tells which notices it is for. None if another was quicker.
async fn spend_wake(tasks: &Tasks) -> tasks_core::Result<Vec<Notice>> {
    let mut claim = Claim::default();
    claim.urgency = Notify::Wake;
    claim.wake = true;
    let claimed = tasks.claim(claim).await?;
    let notices = claimed.notices().to_vec();
    claimed.release().await?;
    Ok(notices)
}

fn identity(notice: &Notice) -> (TaskId, u64) {
    (notice.task.id.clone(), notice.number)
}
