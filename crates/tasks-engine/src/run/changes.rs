//! Noting which files of its git work tree changed while a task ran, since its outcome says nothing
//! of those.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use tasks_core::Outcome;
use tasks_os::inspect::working_folder;
use tokio::{
    sync::{OnceCell, SetOnce},
    time::{sleep, timeout},
};

use super::{LocalTask, Running};
use crate::{
    offload,
    state::{Change, ChangedFiles, Halt, clip},
    work_tree::{LISTING_TIME, Listing, root_of},
};

/// The longest that a task's starter is taken to wait for it.
const MAX_FOREGROUND: Duration = Duration::from_secs(1);
/// When the tree is first listed. By then a quick task has ended and another has run its `cd`, but
/// no model has had time to edit anything.
const LIST_AFTER: Duration = Duration::from_millis(50);
/// How many paths are kept, and how many bytes of each.
const MAX_PATHS: usize = 20;
const MAX_PATH_BYTES: usize = 300;

pub(super) struct Changes<'a> {
    task: &'a LocalTask,
    running: &'a Running,
    /// How long after its launch the task is in the foreground.
    foreground: Duration,
    /// Its folder, and when it began to work there.
    start: SetOnce<(PathBuf, SystemTime)>,
    first_listing: OnceCell<Option<Arc<Listing>>>,
}

impl<'a> Changes<'a> {
    pub(super) fn new(task: &'a LocalTask, running: &'a Running) -> Self {
        let record = task.record();
        let foreground = record.foreground.map_or(MAX_FOREGROUND, Duration::from_millis);
        let queued = Duration::from_millis(task.stored_at.saturating_sub(record.created_at));
        let foreground = foreground.min(MAX_FOREGROUND).saturating_sub(queued);
        Self { task, running, foreground, start: SetOnce::new(), first_listing: OnceCell::new() }
    }

    pub(super) fn begin(&self, folder: &str) {
        let _ = self.start.set((folder.into(), SystemTime::now()));
    }

    pub(super) async fn list_early(&self) {
        self.start.wait().await;
        sleep(LIST_AFTER).await;
        self.first_listing().await;
    }

    /// Gives the task its outcome, with the files that have changed. A stop that comes while those
    /// are sought is too late to count, and the time that it takes is not the task's.
    pub(super) async fn end_task(&self, outcome: Outcome) {
        let (halted, ended_at) = (self.running.halted(self.task), self.task.now());
        let mut changed = None;
        if self.are_wanted() {
            changed = timeout(LISTING_TIME * 3 / 2, Box::pin(self.compare())).await.ok().flatten();
        }
        let changes = halted.into_iter().chain(changed.map(Change::FilesChanged));
        self.task.apply_at(ended_at, changes.chain([Change::Ended(outcome)]));
    }

    fn are_wanted(&self) -> bool {
        let is_given_up = self.running.order().is_some_and(|order| order.halt != Halt::Deadline);
        let was_awaited = self.task.launched.elapsed() < self.foreground;
        !is_given_up && !was_awaited && self.task.record().ending.is_none()
    }

    async fn compare(&self) -> Option<ChangedFiles> {
        let began = self.start.get()?.1;
        let first = self.first_listing().await?;
        let paths = first.changed_since(began).await?;
        let clipped = |path: &String| clip(path.clone(), MAX_PATH_BYTES);
        let first = paths.iter().take(MAX_PATHS).map(clipped).collect();
        (!paths.is_empty()).then_some(ChangedFiles { first, count: paths.len() })
    }

    async fn first_listing(&self) -> Option<Arc<Listing>> {
        self.first_listing.get_or_init(|| Box::pin(self.list())).await.clone()
    }

    /// Lists the work tree in which the task's first process is by now, or else that of its folder.
    async fn list(&self) -> Option<Arc<Listing>> {
        let (folder, began) = self.start.get()?.clone();
        let processes = self.running.processes.get().cloned();
        let find_root = move || {
            let current = processes.and_then(|all| working_folder(*all.pids().first()?));
            current.and_then(|it| root_of(&it)).or_else(|| root_of(&folder))
        };
        Some(Listing::shared(offload(find_root).await.ok()??, began).await)
    }
}
