//! A step's command as a task. Its keeper runs it, and this logs what that reports.

use std::{future::pending, sync::Arc};

use tasks_core::{BoxError, Outcome, Owner, Result, TaskContext};
use tasks_os::inspect::Process;
use tokio::sync::mpsc;

use super::{
    Parent, StepRequest, VARIABLE,
    history::Place,
    protocol::{Connection, Exit, Frame, FromKeeper, Incoming, Launch, Stream},
};
use crate::{
    BashProducer, Program,
    launch::{Launcher, path_with},
    producer::OWNER,
};

/// A step that changes between stdout and stderr more often than this cannot be replayed.
const MAX_STDERR_PARTS: usize = 20_000;

pub(super) async fn run(
    parent: Arc<Parent>,
    command: String,
    request: Arc<StepRequest>,
    place: Place,
    keeper_wanted: mpsc::Sender<String>,
    cx: TaskContext,
) -> Result<Outcome, BoxError> {
    let channel = parent.producer.channel()?;
    let (mut for_keeper, for_steps) = (channel.ticket()?, channel.ticket()?);
    let _ = keeper_wanted.send(for_keeper.text()).await;
    let Connection { mut incoming, mut outgoing } = tokio::select! {
        biased;
        _ = cx.stopped() => return Ok(Outcome::stopped()),
        Some(keeper) = for_keeper.next() => keeper,
    };
    drop(for_keeper);

    let program = match parent.is_task() {
        // Its script has the sandbox and the variables already.
        true => parent.producer.shell.program(&command, true),
        false => program_with_no_script(&parent.producer, &command, &cx.task().owner)?,
    };
    let program = program.env(VARIABLE, for_steps.text());
    let launch = Launch {
        words: program.words,
        variables: program.variables.0.into_iter().collect(),
        grace: parent.tasks.capabilities().limits.grace,
        stops_leftovers: !parent.is_task(),
        input_is_at_end: request.input_is_at_end,
    };
    outgoing.send(&launch).await?;

    let pass_on_stop = async {
        let stop = cx.stopped().await;
        if !parent.is_stopping() {
            let _ = outgoing.send(&stop.grace).await;
        }
        pending().await
    };
    let is_keyed = request.key.is_some();
    let follow = async {
        tokio::select! {
            outcome = log(&mut incoming, is_keyed, &cx) => outcome,
            never = pass_on_stop => never,
        }
    };
    let outcome = parent.nested(place, &cx).serve_during(for_steps, follow).await;
    // The script's stop has ended the command. The step's own cancel follows, and names the cause.
    if parent.is_stopping() && !outcome.success {
        cx.stopped().await;
    }
    Ok(outcome)
}

fn program_with_no_script(
    producer: &BashProducer,
    command: &str,
    owner: &Owner,
) -> Result<Program> {
    let Launcher { sandbox, variables, .. } = &producer.launcher;
    let mut program =
        producer.shell.program(command, sandbox.is_empty()).env(OWNER, owner.as_str());
    program.words.splice(..0, sandbox.iter().cloned());
    let path = producer.launcher.host_path(&program);
    program.variables.0.extend(variables.0.clone());
    Ok(match producer.channel()?.programs() {
        Some(first) => program.env("PATH", path_with(&first, path.as_ref())),
        None => program,
    })
}

/// Logs the command's output until it has ended.
async fn log(keeper: &mut Incoming, is_keyed: bool, cx: &TaskContext) -> Outcome {
    let (mut len, mut stderr) = (0, is_keyed.then(Vec::<(u64, u64)>::new));
    let exit = loop {
        match keeper.next().await {
            Ok(Frame::Output(stream, bytes)) => {
                let start = len;
                len += bytes.len() as u64;
                if let (Stream::Stderr, Some(parts)) = (stream, &mut stderr) {
                    let start = parts.pop_if(|last| last.1 == start).map_or(start, |last| last.0);
                    parts.push((start, len));
                }
                stderr.take_if(|parts| parts.len() > MAX_STDERR_PARTS);
                cx.write(bytes).await;
            }
            Ok(Frame::Message(FromKeeper::Began(pid, started))) => {
                cx.has_processes(move || processes_below(pid, &started)).await;
            }
            Ok(Frame::Message(FromKeeper::Ended(exit))) => break exit,
            Err(_) if cx.is_stopped() => return Outcome::stopped(),
            Err(_) => return Outcome::failure("the process that ran it was killed"),
        }
    };
    if let Some(parts) = stderr.filter(|_| exit.success && exit.is_replayable) {
        cx.stderr(parts).await;
    }
    let Exit { success, code, signal, detail, survivors, before_stop, .. } = exit;
    let mut outcome = Outcome::default();
    (outcome.success, outcome.exit_code, outcome.signal) = (success, code, signal);
    (outcome.detail, outcome.survivors, outcome.before_stop) = (detail, survivors, before_stop);
    outcome
}

/// The keeper's descendants. It finds none if a sandbox gives the keeper ids of its own.
fn processes_below(pid: u32, started: &str) -> Vec<u32> {
    let tree = Process::with_descendants(|it| it.pid == pid && it.started == started);
    tree.iter().skip(1).map(|process| process.pid).collect()
}
