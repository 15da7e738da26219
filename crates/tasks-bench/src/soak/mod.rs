//! The soak test: random work from many owners on one server, which must level off.
//!
//! Two kinds of work run side by side. The [`traffic`] is random calls, of which little can be
//! foretold. The [`scenarios`] each use one feature from start to end, and know what must come of it.

mod actions;
mod connection;
mod gauge;
mod scenarios;
mod stage;
mod tally;
mod traffic;

use std::{
    panic::resume_unwind,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tasks_os::inspect::State;

use self::{
    actions::ACTIONS, connection::Connection, gauge::Sample, scenarios::SCENARIOS, traffic::Traffic,
};
use crate::{
    lab::{Lab, until},
    process::{tree, usage, working_in},
};

/// Limits that even a short run reaches, so that what follows is the steady state.
const LIMITS: &[&str] = &[
    "--max-tasks=4",
    "--keep-per-owner=3",
    "--max-log-bytes=1MiB",
    "--max-total-log-bytes=16MiB",
    "--grace=200ms",
];
const SAMPLES: u32 = 60;
/// A slow machine runs over its time to make this many calls, so that every kind gets its chances.
const MIN_CALLS: u64 = 2000;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How long to run
    #[arg(long, default_value_t = 20)]
    minutes: u64,
    /// Decides every choice that does not depend on timing
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(lab: &Lab, args: &Args) -> Result<()> {
    let mut server = lab.command(&lab.binary);
    server.arg("mcp").args(LIMITS).arg("--config").arg(scenarios::write_config(lab)?);
    let connection = Connection::start(&mut server)?;
    let mut traffic = Traffic::new(&connection, args.seed);

    // Whichever of the two ends first, by its time or by a fault, tells the other.
    let is_over = AtomicBool::new(false);
    let (samples, played) = thread::scope(|scope| {
        let player = scope.spawn(|| {
            let played = scenarios::play(lab, &connection, args.seed, &is_over);
            is_over.store(true, Ordering::Relaxed);
            played
        });
        let samples = drive(&mut traffic, lab, connection.pid(), args.minutes, &is_over);
        is_over.store(true, Ordering::Relaxed);
        (samples, player.join().unwrap_or_else(|panic| resume_unwind(panic)))
    });
    let (played, samples) = (played?, samples?);

    traffic.cancel_all()?;
    let Traffic { calls, started, .. } = traffic;
    println!(
        "{calls} calls started {started} tasks; each was seen to end, and no end was announced twice"
    );
    check_nothing_is_left(lab, &connection)?;
    traffic.tally.check("Random call", &ACTIONS.map(|action| action.name))?;
    played.check("Scenario", &SCENARIOS.map(|(name, _)| name))?;
    gauge::check_levels_off(&samples, args.minutes)
}

/// Keeps up the traffic for its time, and samples the server meanwhile.
fn drive(
    traffic: &mut Traffic<'_>,
    lab: &Lab,
    server: u32,
    minutes: u64,
    is_over: &AtomicBool,
) -> Result<Vec<Sample>> {
    let (began, mut samples, mut at_half) = (Instant::now(), Vec::new(), (0, 0));
    for number in 1..=SAMPLES {
        let time = Duration::from_secs(minutes * 60) * number / SAMPLES;
        let calls = MIN_CALLS * u64::from(number) / u64::from(SAMPLES);
        while began.elapsed() < time || traffic.calls < calls {
            ensure!(!is_over.load(Ordering::Relaxed), "the scenarios have stopped");
            traffic.step()?;
        }
        samples.push(Sample::take(server, &lab.dir().join("state"))?);
        if number == SAMPLES / 2 {
            at_half = (traffic.calls, traffic.started);
        }
    }
    // Owners that are stuck at their limit would level off too, and prove nothing. About one call
    // in three starts a task, however fast the machine is.
    let (calls, started) = (traffic.calls - at_half.0, traffic.started - at_half.1);
    ensure!(started > calls / 6, "in the second half, {calls} calls started only {started} tasks");
    Ok(samples)
}

/// Checks a server whose tasks have all ended, and shuts it down.
fn check_nothing_is_left(lab: &Lab, connection: &Connection) -> Result<()> {
    let server = connection.pid();
    // The server, the spawner and its one spare supervisor.
    let rest = until("every task's processes to go", || tree(server).len() <= 3);
    ensure!(rest.is_ok(), "processes were left: {:?}", tree(server));
    ensure!(!tree(server).iter().any(|it| it.state == State::Ended), "a zombie was left");
    let descriptors = usage(server)?.open_files;
    ensure!(descriptors < 40, "{descriptors} descriptors are open with no task running");
    connection.shut_down()?;
    let survivors = working_in(&lab.dir().canonicalize()?);
    ensure!(survivors.is_empty(), "processes survived: {survivors:?}");
    println!(
        "no zombie and no survivor was left, and {descriptors} descriptors were open at rest\n"
    );
    Ok(())
}
