//! A detached task's worker: a process of its own that starts the task, runs it and exits with it.
//!
//! The host hands over the request on the worker's stdin and reads the task's id, or the refusal,
//! from its stdout. The worker is the task's runner from the first, so nothing changes hands.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Write},
    process::Stdio,
};

use tasks_core::{Error, Owner, Registry, Result, TaskId, TaskSpec};
use tasks_engine::{Engine, offload};
use tokio::{
    io::AsyncReadExt,
    process::Command,
    signal::unix::{SignalKind, signal},
    time::timeout,
};

use crate::socket::{PATIENCE, read, write};

/// The shell exits at once, so the worker is no descendant of a host that kills its tree.
const ORPHAN: &str = r#"exec 3<&0; "$@" <&3 3<&- &"#;

/// The command line of a worker.
#[derive(Clone, Debug)]
pub(crate) struct Worker(pub(crate) Vec<OsString>);

impl Worker {
    pub(crate) async fn start(&self, by: &Owner, spec: &TaskSpec) -> Result<TaskId> {
        let answer = timeout(2 * PATIENCE, self.ask(by, spec)).await;
        answer.unwrap_or_else(|late| Err(late.into())).map_err(|error| {
            Error::unavailable(format!(
                "the worker for a detached task did not start: {error}; start it without detach"
            ))
        })?
    }

    async fn ask(&self, by: &Owner, spec: &TaskSpec) -> io::Result<Result<TaskId>> {
        let mut shell = Command::new("/bin/sh")
            .args(["-c", ORPHAN, "sh"])
            .args(&self.0)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (Some(mut stdin), Some(mut stdout), Some(stderr)) =
            (shell.stdin.take(), shell.stdout.take(), shell.stderr.take())
        else {
            return Err(io::Error::other("it has no pipes"));
        };
        shell.wait().await?;
        // A worker that fails early closes its stdin, and its stderr says more than that does.
        let _ = write(&mut stdin, &(by, spec)).await;
        drop(stdin);
        if let Some(answer) = read(&mut stdout).await? {
            return Ok(answer);
        }
        let mut complaint = Vec::new();
        stderr.take(2 << 10).read_to_end(&mut complaint).await?;
        Err(io::Error::other(format!(
            "it exited, saying {:?}",
            String::from_utf8_lossy(&complaint).trim()
        )))
    }
}

/// The worker's side.
pub(crate) async fn serve(engine: &Engine) -> Result<()> {
    let failed = |error: io::Error| Error::unavailable(format!("the worker failed: {error}"));
    // This fails only in a process that leads its group, and so is apart from the host already.
    let _ = rustix::process::setsid();
    let mut terminate = signal(SignalKind::terminate()).map_err(failed)?;
    let request = offload(|| serde_json::from_reader(io::stdin().lock())).await?;
    let (owner, spec): (Owner, TaskSpec) = request.map_err(|error| {
        Error::invalid(format!("only a registry runs a worker, with a request on stdin: {error}"))
    })?;

    let started = engine.start(&owner, spec).await.map(|task| task.id);
    // The host may be gone already. The task is listed, so it runs all the same.
    if let Err(error) = answer(&started) {
        tracing::debug!(%error, "the host did not get the task's id");
    }
    if let Ok(id) = started {
        tokio::select! {
            () = engine.done_with(&id) => {}
            _ = terminate.recv() => {}
        }
    }
    engine.shutdown().await
}

/// Answers the host, and lets go of its pipes.
fn answer(started: &Result<TaskId>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let sent = stdout.write_all(&serde_json::to_vec(started)?).and_then(|()| stdout.flush());
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    sent
}
