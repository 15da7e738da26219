//! A git worktree for one task, which is kept only if the task leaves work in it.

mod git;
mod repository;
mod work;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use tasks_core::{Error, ErrorKind, Field, Result, Sandbox, TaskContext, Worktree};
use tokio::time::timeout;

use self::{git::Git, repository::Repository, work::Work};
use crate::BashProducer;

/// How long a start waits to learn whether it can have a worktree. After that, its run will tell.
const CHECK_TIMEOUT: Duration = Duration::from_secs(20);

/// A new git worktree in which one task works, on a new branch from HEAD. It is for a producer that
/// offers the [`field`](Self::field). Dropping it keeps the worktree.
#[derive(Debug)]
pub struct TaskWorktree {
    repository: Repository,
    /// Git in the worktree.
    git: Git,
    folder: PathBuf,
    report: Worktree,
    cx: TaskContext,
}

impl TaskWorktree {
    /// The flag `worktree`.
    pub fn field() -> Field {
        Field::flag("worktree", "Work in a new git worktree and branch; kept if changed")
            .gives_way()
    }

    /// Refuses a task that could have no worktree. It finds that out by adding an empty one.
    pub async fn check(
        launcher: &BashProducer,
        cwd: &Path,
        sandbox: Option<&Sandbox>,
    ) -> Result<()> {
        if launcher.remote {
            return Ok(());
        }
        let folder = launcher.launcher.resolve(cwd)?;
        let git = Git::new(&launcher.launcher, folder.clone(), sandbox);
        let name = format!("check-{:x}", getrandom::u64().unwrap_or_default());
        // Spawned, so that the empty worktree is removed even if the start is given up.
        let check = tokio::spawn(async move {
            let repository = Repository::around(git).await?;
            repository.remove(&repository.add(&name).await?, true).await
        });
        match timeout(CHECK_TIMEOUT, check).await {
            Ok(Ok(Err(error))) => Err(refusal(&folder, sandbox, &error)),
            _ => Ok(()),
        }
    }

    /// Makes the worktree of the repository around `cwd`, and reports it.
    pub async fn create(launcher: &BashProducer, cwd: &Path, cx: &TaskContext) -> Result<Self> {
        let folder = launcher.launcher.resolve(cwd)?;
        let git = Git::new(&launcher.launcher, folder.clone(), cx.sandbox());
        let explain =
            |error| if cx.is_stopped() { error } else { refusal(&folder, cx.sandbox(), &error) };
        Self::check_out(git, &folder, cx).await.map_err(explain)
    }

    async fn check_out(git: Git, made_from: &Path, cx: &TaskContext) -> Result<Self> {
        let repository = Repository::around(git).await?;
        let mut report = Worktree::default();
        report.left_behind = repository.uncommitted().await?;
        let root = repository.add(cx.task().id.as_str()).await?;
        report.path = root.to_string_lossy().into();
        report.branch = format!("tasks-{}", cx.task().id);
        report.made_from = made_from.to_string_lossy().into();
        cx.worktree(report.clone()).await;

        let git = repository.git.in_worktree(&root);
        let filled = async {
            git.run(&["reset", "--quiet", "--hard", "--no-recurse-submodules"]).await?;
            git.run(&["checkout", "--quiet", "--no-track", "-b", &report.branch]).await
        };
        let filled = tokio::select! {
            filled = filled => filled,
            _ = cx.stopped() => Err(Error::new(ErrorKind::Closed, "the task was stopped during the checkout")),
        };
        if let Err(error) = filled {
            report.removed = repository.remove(&root, true).await.is_ok();
            cx.worktree(report).await;
            return Err(error);
        }
        let folder = root.join(&repository.subfolder).components().collect();
        Ok(Self { repository, git, folder, report, cx: cx.clone() })
    }

    /// The task's folder in it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Reports the files that have changed so far.
    pub(crate) async fn count(&self) {
        if let Ok(work) = self.work().await {
            self.cx.worktree(work.report).await;
        }
    }

    /// Reports the files that have changed, or removes the worktree and its branch if they hold no
    /// work. Call it once nothing of the task runs. If git fails, both are kept.
    pub async fn close(self) {
        let Self { repository, report: Worktree { path, branch, .. }, cx, .. } = &self;
        let Ok(Work { mut report, is_empty }) = self.work().await else {
            let mut report = self.report.clone();
            report.removed = !Path::new(path).exists() && self.delete_branch(branch).await;
            return cx.worktree(report).await;
        };
        if is_empty && repository.remove(Path::new(path), false).await.is_ok() {
            report.removed = true;
            self.delete_branch(branch).await;
        }
        cx.worktree(report).await;
    }

    /// Git refuses if the branch has moved.
    async fn delete_branch(&self, name: &str) -> bool {
        let Repository { git, base, .. } = &self.repository;
        git.run(&["update-ref", "-d", &format!("refs/heads/{name}"), base]).await.is_ok()
    }

    async fn work(&self) -> Result<Work> {
        Work::in_worktree(&self.git, &self.repository.base, self.report.clone()).await
    }
}

fn refusal(folder: &Path, sandbox: Option<&Sandbox>, error: &Error) -> Error {
    let place = if sandbox.is_some() { " under its host's sandbox" } else { "" };
    let advice = "leave out worktree, or give a cwd in a git repository that the task may write to";
    Error::new(
        error.kind(),
        format!("no worktree can be made in {folder:?}{place}: {error}; {advice}"),
    )
}
