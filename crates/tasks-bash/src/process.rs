//! A contained program that is not a task: an agent or a server that speaks on its stdio.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use tasks_core::{Outcome, Result, Sandbox};
use tokio::net::unix::pipe::{Receiver, Sender};

use crate::{
    image::Stdio,
    launch::{Launcher, Variables, cannot_start},
    tree::{Change, Tree},
};

/// A program for [`BashProducer::spawn`](crate::BashProducer::spawn). No shell reads its words.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) words: Vec<OsString>,
    pub(crate) variables: Variables,
    pub(crate) cwd: PathBuf,
    pub(crate) sandbox: Option<Sandbox>,
}

impl Program {
    /// A path, or a name to look up in the host's `PATH` and then in the program's own.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self::of(vec![program.into()])
    }

    pub(crate) fn of(words: Vec<OsString>) -> Self {
        Self { words, variables: Variables::default(), cwd: PathBuf::new(), sandbox: None }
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
    pub stdin: Option<Sender>,
    /// Its stdout.
    pub stdout: Option<Receiver>,
    /// Its stderr. Read it: a program blocks once the pipe is full.
    pub stderr: Option<Receiver>,
    cwd: PathBuf,
    tree: Tree,
}

impl Process {
    pub(crate) async fn spawn(launcher: &Launcher, program: Program) -> Result<Self> {
        let (stdin, stdout, stderr, stdio) =
            pipes().map_err(|error| cannot_start(&program.words[0].to_string_lossy(), &error))?;
        let cwd = launcher.resolve(&program.cwd)?;
        let tree = launcher.launch(program, &[], stdio).await?;
        Ok(Self { stdin: Some(stdin), stdout: Some(stdout), stderr: Some(stderr), cwd, tree })
    }

    /// Its process id, or that of the sandbox program around it.
    pub fn id(&self) -> u32 {
        self.tree.scope().leader.unsigned_abs()
    }

    /// The folder that it started in, as an absolute path.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Waits until the program itself exits; its children may go on. Cancel-safe.
    pub async fn wait(&mut self) -> Outcome {
        while !self.tree.has_exited() && self.tree.next().await != Change::Gone {}
        self.tree.outcome()
    }

    /// Sends TERM to it and all that it started, and KILL after `grace`. It returns once they are
    /// gone, or names the [`survivors`](Outcome::survivors).
    pub async fn stop(&mut self, grace: Duration) -> Outcome {
        let stopper = self.tree.stopper();
        let gone = async { while self.tree.next().await != Change::Gone {} };
        let survivors = tokio::select! {
            () = gone => Vec::new(),
            () = stopper.stop(grace) => self.tree.scope().kill().await,
        };
        let mut outcome = self.tree.outcome();
        outcome.survivors = survivors;
        outcome
    }
}

fn pipes() -> io::Result<(Sender, Receiver, Receiver, Stdio)> {
    let ((input, stdin), (stdout, output), (stderr, errors)) =
        (io::pipe()?, io::pipe()?, io::pipe()?);
    Ok((
        Sender::from_owned_fd(stdin.into())?,
        Receiver::from_owned_fd(stdout.into())?,
        Receiver::from_owned_fd(stderr.into())?,
        Stdio { fds: [input.into(), output.into(), errors.into()], terminal: false },
    ))
}
