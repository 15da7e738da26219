//! `cargo xtask bench`. The measurements are in `crates/tasks-bench` and `crates/tasks-postgres/benches`.

use std::{fs, process::Command};

use anyhow::{Result, bail};

use crate::{process, tools};

/// Measure the release binary beside a bare baseline and beside its peers
///
/// It needs Linux and a quiet machine, and takes about a quarter of an hour.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Run only these groups: spawn, line, hook, flood, cause, start, busy, waiters, idle, servers,
    /// detached, listing, host, kept, tail, unicode, postgres
    groups: Vec<String>,
    /// Leave out Desktop Commander, pueue, tmux and graphile-worker
    #[arg(long)]
    no_peers: bool,
    /// Rewrite the tables and the chart of docs/performance.md
    #[arg(long, conflicts_with_all = ["groups", "no_peers"])]
    write: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let (postgres, others): (Vec<_>, Vec<_>) = args.groups.iter().partition(|it| *it == "postgres");
    if !others.is_empty() || postgres.is_empty() {
        let mut bench = harness(false)?;
        bench.arg("bench").args(&others);
        if !args.no_peers {
            bench.arg("--peers").arg(tools::install("extra/bench")?);
        }
        if args.write {
            bench.arg("--chart").arg(process::root().join("docs/images/performance.svg"));
        }
        report(&mut bench, args.write.then_some("figures"))?;
    }
    if !postgres.is_empty() || others.is_empty() {
        let peer = tools::install(if args.no_peers { "postgres" } else { "extra/queue" })?;
        let mut bench = process::cargo();
        bench.args(["bench", "--package=tasks-postgres", "--bench=pool", "--"]);
        bench.args((!args.no_peers).then_some(peer));
        report(&mut bench, args.write.then_some("figures of PostgreSQL"))?;
    }
    Ok(())
}

/// Prints a benchmark's Markdown. With a `marker`, that also replaces what stands between the two
/// comments of that name in the page.
fn report(bench: &mut Command, marker: Option<&str>) -> Result<()> {
    let figures = process::output(bench)?;
    println!("{}", figures.trim());
    let Some(marker) = marker.map(|name| format!("<!-- {name} -->\n")) else { return Ok(()) };
    let page = process::root().join("docs/performance.md");
    let text = fs::read_to_string(&page)?;
    let [before, _, after] = text.split(&marker).collect::<Vec<_>>()[..] else {
        bail!("{} must have the line {marker:?} twice", page.display());
    };
    Ok(fs::write(page, [before, &format!("\n{}\n\n", figures.trim()), after].join(&marker))?)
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
