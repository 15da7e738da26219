//! Finding what a task has done in its worktree.

use std::{collections::HashSet, path::Path};

use tasks_core::{Result, Worktree};

use super::git::Git;

pub(super) struct Work {
    /// With the count of files, and the branch that holds the work.
    pub(super) report: Worktree,
    pub(super) is_empty: bool,
}

impl Work {
    /// The task may have committed on its branch, on another or on none, and then left that.
    pub(super) async fn in_worktree(git: &Git, base: &str, mut report: Worktree) -> Result<Self> {
        let mut files: HashSet<_> = git.uncommitted().await?.into_iter().collect();
        let head = git.run(&["rev-parse", "--verify", "HEAD"]).await?;
        let own =
            git.run(&["rev-parse", "--verify", &format!("refs/heads/{}", report.branch)]).await;
        let (made, has_switched) = read_reflog(git).await;
        // A branch that it has only switched to is someone else's work.
        let tips = [(!has_switched).then(|| head.clone()), made, own.ok()];
        let tip = tips.into_iter().flatten().find(|commit| commit != base);
        if let Some(tip) = &tip {
            let paths = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", base, tip];
            files.extend(git.run(&paths).await?.split_terminator('\0').map(String::from));
        }
        let is_empty = files.is_empty() && tip.is_none() && !holds_worktree(git, &report).await?;
        if !is_empty {
            report.branch = branch_at(git, &tip.unwrap_or(head), &report.branch).await?;
        }
        report.files_changed = Some(files.len());
        Ok(Self { report, is_empty })
    }
}

/// The last commit that was made in the worktree, and whether a switch of branches came last. A
/// repository may keep no reflog.
async fn read_reflog(git: &Git) -> (Option<String>, bool) {
    let log = git.run(&["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs"]).await;
    let log = log.unwrap_or_default();
    let entries = || log.lines().filter_map(|line| line.split_once(' '));
    let is_switch = |what: &str| what.starts_with("checkout:");
    let is_reset = |what: &str| what.is_empty() || what.starts_with("reset:");
    let made = entries().find(|(_, what)| !is_switch(what) && !is_reset(what));
    (made.map(|(commit, _)| commit.to_owned()), entries().next().is_some_and(|it| is_switch(it.1)))
}

/// Git would remove one that lies in an ignored folder, with all its changes.
async fn holds_worktree(git: &Git, own: &Worktree) -> Result<bool> {
    let list = git.run(&["worktree", "list", "--porcelain"]).await?;
    let mut roots = list.lines().filter_map(|line| line.strip_prefix("worktree "));
    Ok(roots.any(|root| Path::new(root).parent().is_some_and(|it| it.starts_with(&own.path))))
}

/// A branch at this commit: the current one, the task's `own`, or any other.
async fn branch_at(git: &Git, commit: &str, own: &str) -> Result<String> {
    let format = "--format=%(HEAD)%(refname:lstrip=2)";
    let list = git.run(&["for-each-ref", "--points-at", commit, format, "refs/heads"]).await?;
    let branches = list.lines().filter_map(|line| line.split_at_checked(1));
    let best = branches.max_by_key(|&(mark, name)| (mark == "*", name == own));
    Ok(best.map_or_else(|| format!("(none, at {commit:.12})"), |(_, name)| name.to_owned()))
}
