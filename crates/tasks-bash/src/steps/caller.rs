//! The caller: it asks for a step, and waits for its end. If it dies, the step is cancelled.

use std::{future::pending, io, sync::Arc};

use tasks_core::{Error, Result, backend::offload};
use tasks_os::{daemon, signals::BROKEN_PIPE_EXIT_CODE, stdio::Output};
use tokio::process::{Child, Command};

use super::{
    StepRequest, VARIABLE, keeper,
    protocol::{Connection, Frame, ToCaller, runner_gone},
};

pub(super) async fn run(ticket: &str, request: StepRequest) -> Result<i32> {
    let failed = |what: &str, error| Error::unavailable(format!("cannot {what}: {error}"));
    let [stdout, stderr] = Output::both().map_err(|error| failed("write to stdout", error))?;
    let (stdout, stderr) = (Arc::new(stdout), Arc::new(stderr));
    let mut runner = Connection::open(ticket).await?;
    runner.outgoing.send(&request).await.map_err(|error| failed("ask for the step", error))?;
    let mut keeper = None;
    loop {
        let frame = tokio::select! {
            biased;
            frame = runner.incoming.next() => frame.map_err(runner_gone)?,
            error = failure_of(keeper.as_mut()) => return Err(error),
        };
        match frame {
            Frame::Output(_, bytes) => match write(&stdout, bytes).await {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                    return Ok(BROKEN_PIPE_EXIT_CODE.into());
                }
                written => written.map_err(|error| failed("write to stdout", error))?,
            },
            Frame::Message(ToCaller::StartKeeper(ticket)) => {
                keeper = Some(start_keeper(&ticket).map_err(|it| failed("start the step", it))?);
            }
            Frame::Message(ToCaller::Ended { exit_code, notes }) => {
                let text: String = notes.iter().map(|note| format!("{note}\n")).collect();
                let _ = write(&stderr, text.into()).await;
                return Ok(exit_code);
            }
            Frame::Message(ToCaller::Refused(error)) => return Err(error),
        }
    }
}

/// Writes off the runtime, since the reader may be slow.
pub(super) async fn write(output: &Arc<Output>, bytes: Vec<u8>) -> io::Result<()> {
    let output = Arc::clone(output);
    offload(move || output.write(&bytes)).await.map_err(io::Error::other)?
}

fn start_keeper(ticket: &str) -> io::Result<Child> {
    let keeper = daemon::command(daemon::own_program()?.as_os_str());
    Command::from(keeper).arg(keeper::FLAG).env(VARIABLE, ticket).spawn()
}

/// Returns only if the keeper fails, in which case the runner may never hear from it.
async fn failure_of(keeper: Option<&mut Child>) -> Error {
    if let Some(keeper) = keeper
        && let Ok(status) = keeper.wait().await
        && !status.success()
    {
        return Error::unavailable(format!("the process that ran the step failed ({status})"));
    }
    pending().await
}
