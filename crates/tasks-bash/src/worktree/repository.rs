//! Adding and removing worktrees in the user's repository.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use tasks_core::{Error, Result};
use tokio::{sync::Mutex, time::sleep};

use super::git::Git;

/// Worktrees lie inside the repository, since a sandbox may let a task write nowhere else.
const FOLDER: &str = ".tasks/worktrees";
const IGNORE_FILE: &str = ".gitignore";

/// Git fails if it reads a worktree that another git is adding or removing. This process's take
/// turns, and a failure is tried again in case another process's was the cause.
static TURN: Mutex<()> = Mutex::const_new(());
const RETRIES: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(250)];

/// The repository around a task's folder.
#[derive(Debug)]
pub(super) struct Repository {
    pub(super) git: Git,
    /// The commit that was HEAD.
    pub(super) base: String,
    /// The task's folder, from the root of the work tree.
    pub(super) subfolder: PathBuf,
    worktrees: PathBuf,
}

impl Repository {
    pub(super) async fn around(git: Git) -> Result<Self> {
        let query = ["--show-toplevel", "--git-common-dir", "--show-prefix"];
        let found =
            git.run(&[&["rev-parse", "--path-format=absolute"][..], &query].concat()).await?;
        let mut lines = found.lines().map(|line| Path::new(line).components().collect::<PathBuf>());
        let [root, shared, subfolder] = [(); 3].map(|()| lines.next().unwrap_or_default());
        let base = git.run(&["rev-parse", "--verify", "--quiet", "HEAD^{commit}"]).await;
        let base = base.map_err(|_| Error::invalid("the repository has no commit yet"))?;
        let in_head = git.run(&["cat-file", "-e", &format!("{base}:./")]).await;
        in_head.map_err(|_| Error::invalid("no commit has the task's folder yet"))?;

        // Not inside another worktree if that can be helped: its removal would take these along.
        let main = shared.parent().filter(|_| shared.ends_with(".git"));
        let beside = root.parent().filter(|parent| parent.ends_with(FOLDER));
        let below = |root: &Path| root.join(FOLDER).components().collect();
        let worktrees = beside.map_or_else(|| below(main.unwrap_or(&root)), Path::to_owned);
        Ok(Self { git, base, subfolder, worktrees })
    }

    /// How many files have uncommitted changes. Another task's worktree may not be ignored yet.
    pub(super) async fn uncommitted(&self) -> Result<usize> {
        Ok(self.git.uncommitted().await?.iter().filter(|path| !path.starts_with(FOLDER)).count())
    }

    /// Adds a worktree with no files and no branch yet, and returns its root.
    pub(super) async fn add(&self, name: &str) -> Result<PathBuf> {
        let root = self.worktrees.join(name);
        let path = root.to_string_lossy();
        let add = ["worktree", "add", "--quiet", "--no-checkout", "--detach", &path, &self.base];
        self.change(&add).await?;
        Ok(root)
    }

    /// Unless it is `forced`, git refuses if the worktree has a modified or untracked file.
    pub(super) async fn remove(&self, root: &Path, forced: bool) -> Result<()> {
        let path = root.to_string_lossy();
        let force = forced.then_some("--force");
        self.change(&Vec::from_iter(["worktree", "remove", &path].into_iter().chain(force))).await
    }

    async fn change(&self, args: &[&str]) -> Result<()> {
        let _turn = TURN.lock().await;
        let mut result = self.git.run(args).await;
        for pause in RETRIES {
            if result.is_err() {
                sleep(pause).await;
                result = self.git.run(args).await;
            }
        }
        // Only now is it known that the sandbox lets the task write there.
        result.map(|_| self.tidy())
    }

    /// Hides the worktrees from `git status` while there are any, and leaves nothing after the last.
    fn tidy(&self) {
        let ignore_file = self.worktrees.join(IGNORE_FILE);
        let mut entries = fs::read_dir(&self.worktrees).into_iter().flatten().flatten();
        if entries.all(|entry| entry.file_name() == IGNORE_FILE) {
            let _ = fs::remove_file(&ignore_file);
            let _ = self.worktrees.ancestors().take(2).try_for_each(fs::remove_dir);
        }
        let _ = File::create_new(ignore_file).and_then(|mut file| file.write_all(b"*\n"));
    }
}
