//! `cargo xtask docs`.

use std::{fs, process::Command};

use anyhow::Result;

use crate::{links, process, tools};

/// Build the documentation site into target/site, and check its links
#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(Args {}: Args) -> Result<()> {
    let (root, site) = (process::root(), process::target().join("site"));
    let mdbook = tools::install("extra/docs")?.join("conda/bin/mdbook");
    process::run(
        Command::new(mdbook).arg("build").arg(root.join("docs")).arg("--dest-dir").arg(&site),
    )?;

    let mut doc = process::cargo();
    doc.args(["doc", "--workspace", "--all-features", "--no-deps", "--lib"]);
    process::run(doc.env("RUSTDOCFLAGS", "-D warnings"))?;
    fs::create_dir_all(site.join("api"))?;
    process::run(
        Command::new("cp").arg("-R").arg(process::target().join("doc/.")).arg(site.join("api")),
    )?;

    let count = links::check(&site, root)?;
    println!("{count} links lead somewhere; the site is {}", site.join("index.html").display());
    Ok(())
}
