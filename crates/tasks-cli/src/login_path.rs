//! The PATH of the user's login shell. A host that was started from a desktop often has less.

use std::{env, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use tasks_bash::{BashProducer, Program};
use tokio::{io::AsyncReadExt, time::timeout};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_OUTPUT: u64 = 1 << 20;

/// What `$SHELL` has on its PATH after a login.
pub(crate) async fn read() -> Result<String> {
    let shell = env::var_os("SHELL").context("SHELL is not set")?;
    // `env` prints the same in every shell, whatever the profile prints before it.
    let mut login =
        BashProducer::new().spawn(Program::new(shell).args(["-l", "-c", "env"])).await?;
    drop(login.stdin.take());
    let (stdout, mut output) = (login.stdout.take().context("it has no output")?, Vec::new());
    // What a profile starts may keep the pipe open, so this takes what has come by then.
    let _ = timeout(TIMEOUT, stdout.take(MAX_OUTPUT).read_to_end(&mut output)).await;
    let output = String::from_utf8_lossy(&output);
    let path = output.lines().rev().find_map(|line| line.strip_prefix("PATH="));
    Ok(path.context("the login shell printed no PATH")?.to_owned())
}

/// The existing folders of `login` that `path` lacks.
pub(crate) fn missing_from(path: &str, login: &str) -> Vec<PathBuf> {
    let mut known: Vec<_> =
        env::split_paths(path).filter_map(|it| it.canonicalize().ok()).collect();
    let is_new = |folder: &PathBuf| {
        let real = folder.canonicalize().ok().filter(|real| !known.contains(real));
        real.map(|real| known.push(real)).is_some()
    };
    env::split_paths(login).filter(|folder| folder.is_absolute()).filter(is_new).collect()
}
