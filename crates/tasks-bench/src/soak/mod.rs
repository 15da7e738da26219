//! The soak test: random work from many owners on one server, which must level off.

mod gauge;
mod traffic;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tasks_os::inspect::State;

use self::{gauge::Sample, traffic::Traffic};
use crate::{
    client::Client,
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
    let mut traffic = Traffic::new(Client::tasks(lab, LIMITS)?, args.seed);
    let (server, began) = (traffic.client.pid(), Instant::now());
    let (mut samples, mut at_half) = (Vec::new(), (0, 0));
    for number in 1..=SAMPLES {
        while began.elapsed() < Duration::from_secs(args.minutes * 60) * number / SAMPLES {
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

    let (calls, started) = traffic.cancel_all()?;
    // The server, the spawner and its one spare supervisor.
    let rest = until("every task's processes to go", || tree(server).len() <= 3);
    ensure!(rest.is_ok(), "processes were left: {:?}", tree(server));
    ensure!(!tree(server).iter().any(|it| it.state == State::Ended), "a zombie was left");
    let descriptors = usage(server)?.open_files;
    ensure!(descriptors < 40, "{descriptors} descriptors are open with no task running");
    traffic.client.shut_down()?;
    let survivors = working_in(&lab.dir().canonicalize()?);
    ensure!(survivors.is_empty(), "processes survived: {survivors:?}");

    println!(
        "{calls} calls started {started} tasks; each was seen to end, and no end was announced twice"
    );
    println!(
        "no zombie and no survivor was left, and {descriptors} descriptors were open at rest\n"
    );
    gauge::check_levels_off(&samples, args.minutes)
}
