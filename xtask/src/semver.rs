//! `cargo xtask semver`.
//!
//! Left to itself, cargo-semver-checks compiles the dependencies anew for each crate and side. So
//! it is handed rustdoc's JSON, and what only a manifest shows is compared here.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::process;

const RELEASE_1: &str = "b01b2eede8c7624d92cf107e02a9c64f83fa9b7a";

const TOOL_VERSION: &str = "0.51.0";
/// The tool's own profile takes several times as long to build.
const QUICK_BUILD: [&str; 3] = [
    "--config=profile.release.opt-level=1",
    "--config=profile.release.lto=false",
    "--config=profile.release.codegen-units=16",
];
/// What the tool would pass to rustdoc.
const RUSTDOC_FLAGS: &str = "-Zunstable-options --output-format=json --document-private-items \
                             --document-hidden-items --cap-lints=allow";

/// Check with cargo-semver-checks that nothing public has broken since a commit
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The commit, tag or branch to compare with; by default, release 1
    #[arg(default_value = RELEASE_1)]
    rev: String,
    /// Check only this crate
    #[arg(long, short)]
    package: Option<String>,
}

pub(crate) fn run(Args { rev, package }: Args) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (old, new) = (&unpack(&rev, scratch.path())?, process::root());
    let mut crates = published(old)?;
    if let Some(package) = package {
        ensure!(crates.remove(&package), "{rev} has no published crate named {package}");
        crates = [package].into();
    }
    let (before, now) = (offers(old, &crates)?, offers(new, &crates)?);
    let gone: Vec<_> = before.difference(&now).map(String::as_str).collect();
    ensure!(gone.is_empty(), "put back what {rev} had:\n{}", gone.join("\n"));

    crates.retain(|name| is_library(old, name));
    ensure!(!crates.is_empty(), "there is no library to compare");
    need_tool()?;
    let (baseline, current) = (scratch.path().join("baseline"), scratch.path().join("current"));
    document(old, &crates, &baseline)?;
    document(new, &crates, &current)?;
    let mut broken = Vec::new();
    for name in &crates {
        let file = format!("{}.json", name.replace('-', "_"));
        let mut check = process::cargo();
        // No version number excuses a break, so every release counts as a minor one.
        check.args(["semver-checks", "--release-type", "minor"]);
        check.arg("--baseline-rustdoc").arg(baseline.join(&file));
        check.arg("--current-rustdoc").arg(current.join(&file));
        if process::run(&mut check).is_err() {
            broken.push(name.as_str());
        }
    }
    ensure!(broken.is_empty(), "the check against {rev} failed for {}", broken.join(", "));
    println!("nothing public has broken since {rev}");
    Ok(())
}

/// Writes a commit's files below `scratch`, and gives their root.
fn unpack(rev: &str, scratch: &Path) -> Result<PathBuf> {
    let (archive, root) = (scratch.join("source.tar"), scratch.join("source"));
    let mut git = Command::new("git");
    git.current_dir(process::root()).args(["archive", "--prefix=source/", "--output"]);
    process::run(git.arg(&archive).arg(rev)).with_context(|| {
        format!("cannot read the commit {rev}; in a shallow clone, run `git fetch --unshallow`")
    })?;
    process::run(Command::new("tar").arg("-xf").arg(&archive).current_dir(scratch))?;
    Ok(root)
}

fn published(root: &Path) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(root.join("crates"))? {
        let entry = entry?;
        let manifest = fs::read_to_string(entry.path().join("Cargo.toml"))?;
        if !manifest.lines().any(|line| line == "publish = false") {
            names.insert(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

fn is_library(root: &Path, name: &str) -> bool {
    root.join("crates").join(name).join("src/lib.rs").exists()
}

/// A description of each crate and feature that a user's manifest can name.
fn offers(root: &Path, crates: &BTreeSet<String>) -> Result<BTreeSet<String>> {
    let mut offers = BTreeSet::new();
    for name in published(root)?.intersection(crates) {
        offers.insert(format!("the published crate {name}"));
        for feature in features(root, name, &["--all-features"])? {
            offers.insert(format!("the feature {feature} of {name}"));
            let alone = ["--no-default-features", "--features", &feature];
            for other in features(root, name, &alone)?.iter().filter(|it| **it != feature) {
                offers.insert(format!("{other} as a part of the feature {feature} of {name}"));
            }
        }
    }
    Ok(offers)
}

/// The features of a crate that these flags turn on.
fn features(root: &Path, name: &str, flags: &[&str]) -> Result<Vec<String>> {
    let mut tree = process::cargo();
    tree.current_dir(root).args(["tree", "--locked", "--edges=no-dev", "--depth=0"]);
    let list = process::output(tree.args(["--format={f}", "--package", name]).args(flags))?;
    Ok(list.trim().split_terminator(',').map(String::from).collect())
}

/// Installs the pinned version of the tool, unless it is there.
fn need_tool() -> Result<()> {
    let found = process::cargo().args(["semver-checks", "--version"]).output()?.stdout;
    if String::from_utf8_lossy(&found).split_whitespace().any(|word| word == TOOL_VERSION) {
        return Ok(());
    }
    let tool = format!("cargo-semver-checks@{TOOL_VERSION}");
    process::run(process::cargo().args(["install", "--locked", &tool]).args(QUICK_BUILD))
}

/// Puts rustdoc's JSON for each crate in `folder`. Both sides share the compiled dependencies.
fn document(root: &Path, crates: &BTreeSet<String>, folder: &Path) -> Result<()> {
    let target = process::target().join("semver");
    let cargo = |verb| {
        let mut cargo = process::cargo();
        cargo.current_dir(root).env("CARGO_TARGET_DIR", &target);
        cargo.args([verb, "--locked", "--quiet"]);
        cargo
    };
    // Cargo knows a crate by its relative path and file times, so it would reuse the other side's.
    process::run(cargo("clean").arg("--workspace"))?;
    let mut doc = cargo("doc");
    doc.env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", RUSTDOC_FLAGS);
    doc.args(["--lib", "--no-deps", "--all-features"]);
    process::run(doc.args(crates.iter().map(|name| format!("--package={name}"))))?;
    process::run(Command::new("mv").arg(target.join("doc")).arg(folder))
}
