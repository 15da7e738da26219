//! The repository's chores, one file per verb. Run them with `cargo xtask`.
#![forbid(unsafe_code)]

mod bench;
mod cross;
mod dist;
mod docs;
mod e2e;
#[cfg(test)]
mod excerpts;
mod fuzz;
mod layers;
mod links;
mod lint;
mod package;
mod platform;
mod plugins;
mod process;
mod semver;
mod soak;
mod toolchain;
mod tools;

use anyhow::Result;
use clap::Parser;

/// The repository's chores
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Verb {
    E2e(e2e::Args),
    Bench(bench::Args),
    Soak(soak::Args),
    Fuzz(fuzz::Args),
    Docs(docs::Args),
    Cross(cross::Args),
    Dist(dist::Args),
    /// Check that crates depend one way only, and that only tasks-os knows the system
    Layers,
    /// Check licences and duplicate versions with cargo-deny, and the workflows with actionlint
    Lint,
    /// Package the crates, then install and embed them from outside the checkout
    Package,
    /// Lint and type-check the plugins that setup writes, the Python and npm packages, and the examples
    Plugins,
    Semver(semver::Args),
}

fn main() -> Result<()> {
    match Verb::parse() {
        Verb::E2e(args) => e2e::run(args),
        Verb::Bench(args) => bench::run(args),
        Verb::Soak(args) => soak::run(args),
        Verb::Fuzz(args) => fuzz::run(args),
        Verb::Docs(args) => docs::run(args),
        Verb::Cross(args) => cross::run(args),
        Verb::Dist(args) => dist::run(args),
        Verb::Layers => layers::run(),
        Verb::Lint => lint::run(),
        Verb::Package => package::run(),
        Verb::Plugins => plugins::run(),
        Verb::Semver(args) => semver::run(args),
    }
}
