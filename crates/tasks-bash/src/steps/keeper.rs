//! The keeper: it runs a step's command, passes the output on, and stops the command when told to.
//!
//! It is a process of its own so that it outlives its caller. It must, to stop the command of a
//! caller that was killed, and to pass on the output of what a command leaves running.

mod relay;

use std::{cell::Cell, env, pin::pin, process, time::Duration};

use tasks_core::{BoxError, Outcome, Result};
use tasks_os::{
    daemon,
    inspect::Process,
    signals::{ExitRequests, exit_code},
    stdio::{Output, SharedInput},
    streams::OutputReader,
    tree::{Command, Environment, Subtree, find_program},
};
use tokio::time::timeout;

use self::relay::Relay;
use super::{
    VARIABLE,
    protocol::{Connection, Exit, FromKeeper, Incoming, Launch},
};
use crate::{launch::Variables, outcome::signal_of};

pub(super) const FLAG: &str = "--tasks-keep-step";

/// How long the output of a command that was stopped may wait for its reader.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);

/// Never returns in a copy of the program that was started as a keeper.
pub(crate) fn keep_if_asked() {
    if env::args_os().nth(1).is_none_or(|word| word != FLAG) {
        return;
    }
    daemon::take_own_name();
    let exit = |result: Result<(), BoxError>| -> ! {
        process::exit(result.inspect_err(|error| eprintln!("tasks: {error}")).is_err().into())
    };
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => exit(runtime.block_on(keep())),
        Err(error) => exit(Err(error.into())),
    }
}

async fn keep() -> Result<(), BoxError> {
    // What is sent to the script's processes reaches the command too, whose last words must pass.
    let mut exit_requests = ExitRequests::all()?;
    let Connection { mut incoming, mut outgoing } = Connection::open(&env::var(VARIABLE)?).await?;
    let launch: Launch = incoming.message().await?;
    let own = Process::find(process::id()).map(|it| it.started).unwrap_or_default();
    outgoing.send(&FromKeeper::Began(process::id(), own)).await?;
    let (input, outputs) = (SharedInput::new().ok(), Output::both()?);
    let (tree, readers) = match start(&launch) {
        Ok(started) => started,
        Err(error) => {
            let exit = Exit { detail: Some(error.to_string()), ..Exit::default() };
            return Ok(outgoing.send(&FromKeeper::Ended(exit)).await?);
        }
    };
    // Whoever reads the command's output must see its end, though this process may go on.
    let _ = daemon::close_pipes();
    let mut relay = Relay::new(readers, outputs);

    let is_stopped = Cell::new(false);
    let survivors = {
        let mut stop = pin!(async {
            let (grace, asks) = stop_order(&mut incoming, &mut exit_requests, &launch).await;
            is_stopped.set(true);
            tree.stop(grace, asks).await
        });
        let mut relayed = pin!(relay.until(tree.exited(), &mut outgoing));
        tokio::select! {
            () = &mut relayed => match (is_stopped.get(), launch.stops_leftovers) {
                (true, _) => stop.await,
                (false, true) => tree.stop(launch.grace, true).await,
                (false, false) => Vec::new(),
            },
            survivors = &mut stop => {
                let _ = timeout(LAST_OUTPUT_TIMEOUT, relayed).await;
                survivors
            }
        }
    };
    let outcome = timeout(LAST_OUTPUT_TIMEOUT, tree.exited()).await.unwrap_or_default();
    let was_read = |it: SharedInput| it.was_read() || it.is_at_end() != launch.input_is_at_end;
    let is_replayable = relay.has_all_stdout && !input.is_some_and(was_read);
    let exit = Exit {
        survivors,
        before_stop: !is_stopped.get(),
        is_replayable,
        ..exit_of(outcome, &relay)
    };
    let _ = outgoing.send(&FromKeeper::Ended(exit)).await;
    drop((incoming, outgoing));
    if !is_stopped.get() && !launch.stops_leftovers {
        relay.until_closed().await;
    }
    Ok(())
}

fn start(launch: &Launch) -> Result<(Subtree, [OutputReader; 2])> {
    let mut variables = Environment::inherited();
    let search = variables.get("PATH").cloned().unwrap_or_default();
    Variables(launch.variables.iter().cloned().collect()).apply(&mut variables);
    let file = find_program(&launch.words[0], env::split_paths(&search))?;
    let (words, folder) = (launch.words.clone(), env::current_dir().unwrap_or_else(|_| ".".into()));
    Subtree::start(Command { file, words, folder, variables, sandboxed: false })
}

/// Waits for an order to stop, or for the runner's death. Returns the grace period, and whether
/// the command has yet to be asked to end: many programs take a second request for an order to quit.
async fn stop_order(
    incoming: &mut Incoming,
    exit_requests: &mut ExitRequests,
    launch: &Launch,
) -> (Duration, bool) {
    let mut was_asked = false;
    loop {
        tokio::select! {
            biased;
            code = exit_requests.next() => was_asked |= Some(code) == exit_code("TERM"),
            grace = incoming.message() => return (grace.unwrap_or(launch.grace), !was_asked),
        }
    }
}

fn exit_of(outcome: Outcome, relay: &Relay) -> Exit {
    Exit {
        success: outcome.success && relay.failure.is_none(),
        code: outcome.exit_code,
        signal: signal_of(&outcome),
        detail: relay.failure.clone().or(outcome.detail),
        ..Exit::default()
    }
}
