//! A detached task's worker: a process of its own that starts the task, runs it and exits with it.
//!
//! The host hands over the request on the worker's stdin and reads the task's id, or the refusal,
//! from its stdout. The worker runs the task from its start, so no live process is handed over.

use std::{
    ffi::OsString,
    fmt,
    io::{self, Write},
    time::Duration,
};

use tasks_core::{Error, Owner, Registry, Result, TaskId, TaskSpec, backend::offload};
use tasks_engine::Engine;
use tasks_os::{daemon, signals::ExitRequests};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStderr, ChildStdin, ChildStdout},
    time::timeout,
};

use crate::socket::{read, write};

/// How long a worker has to open the store, start the task and answer.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// How much of a failed worker's stderr goes into the error.
const MAX_STDERR_BYTES: u64 = 2 << 10;

/// How to start a worker.
#[derive(Clone, Debug)]
pub(crate) struct Worker {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) input: WorkerInput,
}

/// What a worker's stdin has before the request. It may hold secrets, so `Debug` hides it.
#[derive(Clone, Default)]
pub(crate) struct WorkerInput(pub(crate) Vec<u8>);

impl fmt::Debug for WorkerInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl Worker {
    /// Starts a worker, which starts the task.
    pub(crate) async fn start(&self, by: &Owner, spec: &TaskSpec) -> Result<TaskId> {
        let answer = timeout(START_TIMEOUT, self.request(by, spec)).await;
        answer.unwrap_or_else(|late| Err(late.into())).map_err(|error| {
            Error::unavailable(format!(
                "the worker for a detached task did not start: {error}; start it without detach"
            ))
        })?
    }

    async fn request(&self, by: &Owner, spec: &TaskSpec) -> io::Result<Result<TaskId>> {
        let (program, args) = (self.program.clone(), self.args.clone());
        let spawned = offload(move || daemon::spawn(&program, &args)).await;
        let (stdin, stdout, stderr) = spawned.map_err(io::Error::other)??;
        let mut stdin = ChildStdin::from_std(stdin)?;
        let (mut stdout, stderr) = (ChildStdout::from_std(stdout)?, ChildStderr::from_std(stderr)?);
        // These writes fail only if the worker has exited, and then its stderr tells why.
        let _ = stdin.write_all(&self.input.0).await;
        let _ = write(&mut stdin, &(by, spec)).await;
        drop(stdin);
        if let Some(answer) = read(&mut stdout).await? {
            return Ok(answer);
        }
        let mut message = Vec::new();
        stderr.take(MAX_STDERR_BYTES).read_to_end(&mut message).await?;
        let message = String::from_utf8_lossy(&message);
        Err(io::Error::other(format!("it exited, saying {:?}", message.trim())))
    }
}

/// The worker's side: reads the request, starts the task, answers, and returns when the task is over.
pub(crate) async fn serve(engine: &Engine) -> Result<()> {
    let failed = |error: io::Error| Error::unavailable(format!("the worker failed: {error}"));
    daemon::leave_terminal();
    let mut exit_requests = ExitRequests::terminate_only().map_err(failed)?;
    let request = offload(|| serde_json::from_reader(io::stdin().lock())).await?;
    let (owner, spec): (Owner, TaskSpec) = request.map_err(|error| {
        Error::invalid(format!("only a registry runs a worker, with a request on stdin: {error}"))
    })?;

    let started = engine.start(&owner, spec).await.map(|task| task.id);
    engine.forget_owner(&owner);
    // The host may be gone already. The task is listed, so it runs all the same.
    if let Err(error) = answer(&started) {
        tracing::debug!(%error, "the host did not get the task's id");
    }
    if let Ok(id) = started {
        tokio::select! {
            () = engine.done_with(&id) => {}
            _ = exit_requests.next() => {}
        }
    }
    engine.shutdown().await
}

/// Answers the host, and closes the pipes to it.
fn answer(started: &Result<TaskId>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let sent =
        writeln!(stdout, "{}", serde_json::to_string(started)?).and_then(|()| stdout.flush());
    daemon::close_pipes().and(sent)
}
