//! The benchmark and the soak test. `cargo xtask bench` and `cargo xtask soak` build and run them.
#![forbid(unsafe_code)]

mod chart;
mod client;
mod comparison;
mod crowd;
mod lab;
mod library;
mod load;
mod process;
mod report;
mod soak;
mod subjects;

use std::{fs, path::PathBuf};

use anyhow::{Result, bail};
use clap::{Parser, Subcommand};

use crate::{lab::Lab, report::Report};

#[derive(Debug, Parser)]
struct Cli {
    /// The `tasks` binary
    #[arg(long)]
    binary: PathBuf,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Measure the binary and the libraries
    Bench {
        /// Run only these groups
        groups: Vec<String>,
        /// The folder in which the peers are installed; without it they are left out
        #[arg(long)]
        peers: Option<PathBuf>,
        /// Draw the comparison into this SVG file
        #[arg(long)]
        chart: Option<PathBuf>,
    },
    /// Work one server at random, and check that it levels off and leaves nothing behind
    Soak(soak::Args),
}

type Group = fn(&Lab, &mut Report) -> Result<()>;

const GROUPS: [(&str, Group); 16] = [
    ("spawn", comparison::spawn),
    ("line", comparison::line),
    ("hook", load::hook),
    ("flood", comparison::flood),
    ("cause", load::cause),
    ("start", comparison::start),
    ("busy", load::busy),
    ("waiters", crowd::waiters),
    ("idle", crowd::idle),
    ("servers", crowd::servers),
    ("detached", crowd::detached),
    ("listing", crowd::listing),
    ("host", library::large_host),
    ("kept", library::many_kept),
    ("tail", library::tail),
    ("unicode", library::unicode),
];

fn main() -> Result<()> {
    tasks_bash::init();
    let Cli { binary, verb } = Cli::parse();
    let binary = binary.canonicalize()?;
    let (groups, peers, chart) = match verb {
        Verb::Soak(args) => return soak::run(&Lab::new(binary, None)?, &args),
        Verb::Bench { groups, peers, chart } => (groups, peers, chart),
    };
    if let Some(unknown) = groups.iter().find(|name| GROUPS.iter().all(|group| group.0 != *name)) {
        bail!("there is no group {unknown}; see `cargo xtask bench --help`");
    }
    let mut report = Report::default();
    for (name, group) in GROUPS {
        if groups.is_empty() || groups.iter().any(|wanted| wanted == name) {
            eprintln!("measuring {name}");
            group(&Lab::new(binary.clone(), peers.clone())?, &mut report)?;
        }
    }
    print!("{}", report.markdown()?);
    Ok(chart.map_or(Ok(()), |file| fs::write(file, chart::draw(&report)))?)
}
