//! `cargo xtask semver`.

use anyhow::Result;

use crate::process;

/// Check with cargo-semver-checks that nothing public has broken since a commit
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The commit, tag or branch to compare with
    rev: String,
    /// Check only this crate
    #[arg(long, short)]
    package: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    process::need_subcommand("cargo-semver-checks")?;
    let mut check = process::cargo();
    // No version number excuses a break, so every release counts as a minor one.
    check.args(["semver-checks", "--release-type", "minor", "--baseline-rev", &args.rev]);
    match &args.package {
        Some(package) => check.args(["--package", package]),
        None => check.args(["--workspace", "--exclude", "tasks-engine"]),
    };
    process::run(&mut check)
}
