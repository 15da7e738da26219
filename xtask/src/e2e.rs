//! `cargo xtask e2e`: the tests that need outside programs.

use std::fs;

use anyhow::Result;

use crate::{dist, process, tools};

/// Install the programs listed under xtask/tools, then run the ignored tests
///
/// They go into $TASKS_E2E_TOOLS, by default target/e2e. Debian packages go into the system.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Run only the tests whose names contain this
    filter: Option<String>,
    /// Install these folders of xtask/tools only
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    tools: Vec<String>,
    /// Install, and run nothing
    #[arg(long)]
    install_only: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut names = args.tools;
    if names.is_empty() {
        for entry in fs::read_dir(tools::lists())? {
            names.push(entry?.file_name().to_string_lossy().into_owned());
        }
        names.sort();
    }
    for name in &names {
        tools::install(name)?;
    }
    let frameworks = Vec::from_iter(names.iter().filter(|name| name.starts_with("frameworks")));
    if !frameworks.is_empty() {
        dist::install_beside_frameworks(&frameworks)?;
    }
    if args.install_only {
        return Ok(());
    }
    // The same packages and features as a plain `cargo test --workspace`, so that nothing is built again.
    let mut test = process::cargo();
    test.args(["test", "--workspace", "--no-fail-fast", "--", "--ignored", "--skip=as_root"]);
    test.args(args.filter);
    process::run(test.env(tools::VARIABLE, tools::folder()?))
}
