//! `cargo xtask soak`. The test is in `crates/tasks-bench`.

use anyhow::Result;

use crate::{bench, process};

/// Work one server at random from 50 owners, and check that it levels off and leaves nothing
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How long to run
    #[arg(long, default_value_t = 20)]
    minutes: u64,
    /// Decides the calls
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Use the debug build, which the tests have made already
    #[arg(long)]
    debug: bool,
}

pub(crate) fn run(Args { minutes, seed, debug }: Args) -> Result<()> {
    let flags = [format!("--minutes={minutes}"), format!("--seed={seed}")];
    process::run(bench::harness(debug)?.arg("soak").args(flags))
}
