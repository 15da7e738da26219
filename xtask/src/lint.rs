//! `cargo xtask lint`.

use std::process::Command;

use anyhow::Result;

use crate::{process, tools};

pub(crate) fn run() -> Result<()> {
    let bin = tools::install("extra/release")?.join("conda/bin");
    let tool = |name: &str| {
        let mut tool = Command::new(bin.join(name));
        tool.current_dir(process::root());
        tool
    };
    process::run(tool("cargo-deny").args([
        "check",
        "--config",
        "xtask/deny.toml",
        "licenses",
        "bans",
        "sources",
    ]))?;
    process::run(&mut tool("actionlint"))
}
