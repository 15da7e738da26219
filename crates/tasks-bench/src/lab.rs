//! A scratch folder, the baseline, and the arithmetic of timing.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// The scratch folder of one group of measures. It is the programs' working folder and `HOME`.
pub(crate) struct Lab {
    pub(crate) binary: PathBuf,
    pub(crate) peers: Option<PathBuf>,
    scratch: TempDir,
}

impl Lab {
    pub(crate) fn new(binary: PathBuf, peers: Option<PathBuf>) -> Result<Self> {
        Ok(Self { binary, peers, scratch: TempDir::new()? })
    }

    pub(crate) fn dir(&self) -> &Path {
        self.scratch.path()
    }

    /// A program with none of the user's settings.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("LANG", "C.UTF-8").env("HOME", self.dir()).env("XDG_RUNTIME_DIR", self.dir());
        command.env("TASKS_HOME", self.dir().join("state"));
        command.current_dir(self.dir()).stdin(Stdio::null());
        command
    }

    /// The seconds that `bash -c` takes over this text, started directly.
    pub(crate) fn bare(&self, text: &str) -> Result<f64> {
        // With a bare name and its own PATH, the standard library would fork, which is slower.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let bash = std::env::split_paths(&path).map(|it| it.join("bash")).find(|it| it.exists());
        let mut command = self.command(bash.context("bash is not on PATH")?);
        command.args(["-c", text]);
        seconds(|| finish(&mut command))
    }

    /// Makes a named pipe, in place of any earlier one.
    pub(crate) fn fifo(&self, name: &str) -> Result<PathBuf> {
        let path = self.dir().join(name);
        let _ = fs::remove_file(&path);
        finish(self.command("mkfifo").arg(&path))?;
        Ok(path)
    }
}

pub(crate) fn finish(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

pub(crate) fn seconds<T>(action: impl FnOnce() -> Result<T>) -> Result<f64> {
    let began = Instant::now();
    action()?;
    Ok(began.elapsed().as_secs_f64())
}

/// Polls for up to two minutes.
pub(crate) fn until(what: &str, mut condition: impl FnMut() -> bool) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        ensure!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

pub(crate) fn quantile(mut samples: Vec<f64>, share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.get((samples.len() as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}

/// The median of some rounds.
pub(crate) fn median(rounds: usize, round: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
    Ok(quantile((0..rounds).map(round).collect::<Result<_>>()?, 0.5))
}
