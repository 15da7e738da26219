//! The repository's chores, one file per verb. Run them with `cargo xtask`.
#![forbid(unsafe_code)]

mod e2e;
mod process;
mod tools;

use anyhow::Result;
use clap::Parser;

/// The repository's chores
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Verb {
    E2e(e2e::Args),
}

fn main() -> Result<()> {
    match Verb::parse() {
        Verb::E2e(args) => e2e::run(args),
    }
}
