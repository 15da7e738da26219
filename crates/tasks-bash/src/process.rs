//! A contained program that is not a task: an agent or a server that speaks on its stdio.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use tasks_core::{Outcome, Result, Sandbox};
use tasks_os::{
    streams::{PipeReader, PipeWriter, separate_pipes},
    tree::{ProcessTree, cannot_start},
};

use crate::launch::{Launcher, Variables};

/// A program for [`BashProducer::spawn`](crate::BashProducer::spawn). No shell reads its words.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) words: Vec<OsString>,
    pub(crate) variables: Variables,
    pub(crate) cwd: PathBuf,
    pub(crate) sandbox: Option<Sandbox>,
    /// A folder that comes before all others on its PATH.
    pub(crate) first_on_path: Option<PathBuf>,
}

impl Program {
    /// A path, or a name to look up in the host's `PATH` and then in the program's own.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self::of(vec![program.into()])
    }

    pub(crate) fn of(words: Vec<OsString>) -> Self {
        let (variables, cwd) = (Variables::default(), PathBuf::new());
        Self { words, variables, cwd, sandbox: None, first_on_path: None }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.words.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable, even one that the producer removes.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.0.insert(name.into(), Some(value.into()));
        self
    }

    /// Runs it in this folder. A relative one starts from the producer's folder.
    #[must_use]
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: folder.into(), ..self }
    }

    /// Runs it under a task's [sandbox](tasks_core::TaskContext::sandbox), if that has one, inside
    /// the producer's own.
    #[must_use]
    pub fn sandbox(self, sandbox: Option<&Sandbox>) -> Self {
        Self { sandbox: sandbox.cloned(), ..self }
    }
}

/// A running [`Program`]. Dropping it kills the program and all that it started.
///
/// ```
/// use tasks_bash::{BashProducer, Program};
/// use tokio::io::AsyncReadExt;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), tasks_core::BoxError> {
/// let mut echo = BashProducer::new().spawn(Program::new("echo").args(["hello"])).await?;
/// let mut text = String::new();
/// echo.stdout.take().unwrap().read_to_string(&mut text).await?;
/// assert_eq!((text.as_str(), echo.wait().await.exit_code), ("hello\n", Some(0)));
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Process {
    /// Its stdin. Dropping this ends its input.
    pub stdin: Option<PipeWriter>,
    /// Its stdout.
    pub stdout: Option<PipeReader>,
    /// Its stderr. Read it: a program blocks once the pipe is full.
    pub stderr: Option<PipeReader>,
    cwd: PathBuf,
    tree: ProcessTree,
}

impl Process {
    pub(crate) async fn spawn(launcher: &Launcher, program: Program) -> Result<Self> {
        let (stdin, stdout, stderr, streams) = separate_pipes()
            .map_err(|error| cannot_start(&program.words[0].to_string_lossy(), &error))?;
        let cwd = launcher.resolve(&program.cwd)?;
        let tree = launcher.launch(program, &[], streams).await?;
        Ok(Self { stdin: Some(stdin), stdout: Some(stdout), stderr: Some(stderr), cwd, tree })
    }

    /// Its process id, or that of the sandbox program around it.
    pub fn id(&self) -> u32 {
        self.tree.id()
    }

    /// The folder that it started in, as an absolute path.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Waits until the program itself exits; its children may go on. Cancel-safe.
    pub async fn wait(&mut self) -> Outcome {
        while !self.tree.has_exited() && self.tree.changed().await {}
        self.tree.outcome()
    }

    /// Sends TERM to it and all that it started, and KILL after `grace`. It returns once they are
    /// gone, or names the [`survivors`](Outcome::survivors).
    pub async fn stop(&mut self, grace: Duration) -> Outcome {
        let handle = self.tree.handle();
        let gone = async { while self.tree.changed().await {} };
        let survivors = tokio::select! {
            () = gone => Vec::new(),
            survivors = handle.stop(grace) => survivors,
        };
        let mut outcome = self.tree.outcome();
        outcome.survivors = survivors;
        outcome
    }
}
