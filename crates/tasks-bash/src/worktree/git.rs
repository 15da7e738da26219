//! Running git for a task: under its sandbox, and with none of the repository's hooks.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    time::Duration,
};

use tasks_core::{Error, Result, Sandbox};
use tasks_os::streams::PipeReader;
use tokio::{io::AsyncReadExt, time::timeout};

use crate::{Process, Program, launch::Launcher};

/// It is long enough to check out a large repository.
const TIMEOUT: Duration = Duration::from_secs(10 * 60);
const MAX_OUTPUT_BYTES: u64 = 32 << 20;

const OPTIONS: [&str; 5] =
    ["--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="];
/// A host that was started by a git hook has these for its own repository.
const REPOSITORY_VARIABLES: [&str; 4] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// Git in one folder.
#[derive(Clone, Debug)]
pub(super) struct Git {
    launcher: Launcher,
    program: Program,
}

impl Git {
    pub(super) fn new(launcher: &Launcher, folder: PathBuf, sandbox: Option<&Sandbox>) -> Self {
        let mut launcher = launcher.clone();
        launcher.variables.0.extend(REPOSITORY_VARIABLES.map(|name| (name.into(), None)));
        let program = Program::new("git").args(OPTIONS).env("GIT_TERMINAL_PROMPT", "0");
        Self { launcher, program: program.cwd(folder).sandbox(sandbox) }
    }

    /// The same in a worktree. If that loses its `.git`, git must not take the repository around it.
    pub(super) fn in_worktree(&self, root: &Path) -> Self {
        let ceiling = root.parent().unwrap_or(root);
        let program = self.program.clone().cwd(root).env("GIT_CEILING_DIRECTORIES", ceiling);
        Self { program, ..self.clone() }
    }

    /// What it prints, without the last line end.
    pub(super) async fn run(&self, args: &[impl AsRef<OsStr>]) -> Result<String> {
        let name = format!("git {}", args[0].as_ref().display());
        let program = self.program.clone().args(args.iter().map(AsRef::as_ref));
        let mut git = Process::spawn(&self.launcher, program).await?;
        git.stdin = None;
        let (stdout, stderr) = (read(git.stdout.take()), read(git.stderr.take()));
        let ended = timeout(TIMEOUT, async { tokio::join!(stdout, stderr, git.wait()) }).await;
        match ended {
            Ok((stdout, _, outcome)) if outcome.success => Ok(stdout.trim_end_matches('\n').into()),
            Ok((_, stderr, _)) => {
                let stderr = Vec::from_iter(stderr.split_whitespace()).join(" ");
                let cause = &stderr[..stderr.floor_char_boundary(400)];
                Err(Error::unavailable(format!("{name} failed: {cause}")))
            }
            Err(_) => Err(Error::unavailable(format!("{name} did not end in {TIMEOUT:?}"))),
        }
    }

    /// The files that differ from HEAD or are untracked, whatever the user's settings hide.
    pub(super) async fn uncommitted(&self) -> Result<Vec<String>> {
        let all = ["--untracked-files=all", "--ignore-submodules=none", "--no-renames"];
        let status = self.run(&[&["status", "--porcelain", "-z"][..], &all].concat()).await?;
        Ok(status.split_terminator('\0').filter_map(|it| it.get(3..)).map(String::from).collect())
    }
}

/// Past the limit the pipe is closed, which makes git fail.
async fn read(pipe: Option<PipeReader>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
