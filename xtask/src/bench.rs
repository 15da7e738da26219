//! `cargo xtask bench`. The measurements are in `crates/tasks-bench`.

use std::process::Command;

use anyhow::Result;

use crate::{process, tools};

/// Measure the release binary beside a bare baseline and beside its peers
///
/// It needs Linux and a quiet machine, and takes about eight minutes.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Run only these groups: spawn, line, flood, cause, start, busy, idle, host, kept, tail, unicode
    groups: Vec<String>,
    /// Leave out Desktop Commander, pueue and tmux
    #[arg(long)]
    no_peers: bool,
    /// Rewrite the tables and the chart of docs/performance.md
    #[arg(long, conflicts_with_all = ["groups", "no_peers"])]
    write: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut bench = harness(false)?;
    bench.arg("bench").args(args.groups);
    if !args.no_peers {
        bench.arg("--peers").arg(tools::install("extra/bench")?);
    }
    if args.write {
        bench.arg("--write").arg(process::root().join("docs"));
    }
    process::run(&mut bench)
}

/// Builds the binary and the harness, and gives the command that points one at the other.
pub(crate) fn harness(debug: bool) -> Result<Command> {
    if debug {
        // The packages and features of `cargo test --workspace`, so that its build is used again.
        process::run(process::cargo().args(["build", "--workspace", "--bins", "--tests"]))?;
    } else {
        let packages = ["--package=tasks-cli", "--package=tasks-bench"];
        process::run(process::cargo().args(["build", "--release"]).args(packages))?;
    }
    let folder = process::target().join(if debug { "debug" } else { "release" });
    let mut harness = Command::new(folder.join("tasks-bench"));
    harness.arg("--binary").arg(folder.join("tasks"));
    Ok(harness)
}
