//! `cargo xtask package`: what a user outside the checkout does, on the last commit.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{layers::EMBEDDING, process};

const BUILT: &str = "packaged";
const UNPUBLISHED: [&str; 3] = ["tasks-bench", "tasks-chat", "xtask"];

/// Leaves a daemon behind, and prints its pid. Only a supervisor can still end it.
const JOB: &str = "(env -i setsid sh -c 'echo $$ >pid; exec sleep 60' >/dev/null 2>&1 &); \
                   until [ -s pid ]; do sleep 0.01; done; echo ready; sleep 1";

pub(crate) fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (outside, url) = (scratch.path(), format!("file://{}", process::root().display()));

    let mut package = process::cargo();
    // A new folder, since cargo would take an earlier run's crate of the same version for this one.
    package.args(["package", "--workspace", "--locked", "--target-dir"]).arg(outside.join(BUILT));
    process::run(package.args(UNPUBLISHED.map(|name| format!("--exclude={name}"))))?;

    install(
        outside,
        "from-git",
        &["--locked".into(), "--git".into(), url.clone(), "tasks-cli".into()],
    )?;
    install(outside, "from-crates", &unpack(outside)?)?;
    embed(outside, &url)?;
    println!("the binary installs from git and from the packages, and the crates embed by git URL");
    Ok(())
}

/// Cargo, outside the checkout. The builds share one folder, so each crate is compiled once.
fn cargo_in(folder: &Path) -> Command {
    let mut cargo = process::cargo();
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", process::target().join("outside"));
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

/// Unpacks the packages, and gives the arguments with which they stand in for a registry's.
fn unpack(outside: &Path) -> Result<Vec<String>> {
    let (suffix, mut args) = (format!("-{}.crate", env!("CARGO_PKG_VERSION")), Vec::new());
    for entry in fs::read_dir(outside.join(BUILT).join("package"))? {
        let archive = entry?.path();
        let file = archive.file_name().unwrap_or_default().to_string_lossy();
        let Some(name) = file.strip_suffix(&suffix) else { continue };
        process::run(Command::new("tar").arg("-xzmf").arg(&archive).current_dir(outside))?;
        let path = outside.join(file.trim_end_matches(".crate")).display().to_string();
        args.push(match name {
            "tasks-cli" => format!("--path={path}"),
            _ => format!("--config=patch.crates-io.{name}.path={path:?}"),
        });
    }
    Ok(args)
}

/// Installs the binary, and tries it.
fn install(outside: &Path, name: &str, source: &[String]) -> Result<()> {
    let root = outside.join(name);
    process::run(cargo_in(outside).args(["install", "--debug", "--root"]).arg(&root).args(source))?;
    do_main_job(Command::new(root.join("bin/tasks")), &root)
}

/// Has an installed binary run the main job with full containment, with `root` as its home.
pub(crate) fn do_main_job(mut tasks: Command, root: &Path) -> Result<()> {
    tasks.current_dir(root).env("HOME", root).env_remove("TASKS_HOME");
    let printed = process::output(tasks.args(["run", "--wait-for", "^ready", "--", JOB]))?;
    ensure!(printed.contains("matched") && printed.contains("exit code 0"), "it said: {printed}");
    let daemon = fs::read_to_string(root.join("pid"))?;
    let probe = Command::new("sh").args(["-c", r#"kill -0 "$0""#, daemon.trim()]).output()?;
    let is_gone = !probe.status.success();
    ensure!(is_gone, "the process {} outlived its task", daemon.trim());
    Ok(())
}

/// Runs the example of the four small crates, and builds that of `tasks-runtime`, each as a project
/// of its own.
fn embed(outside: &Path, url: &str) -> Result<()> {
    let project = |name: &str, crates: &[&str], example: &str| {
        process::run(cargo_in(outside).args(["new", "--vcs=none", name]))?;
        let folder = outside.join(name);
        process::run(cargo_in(&folder).args(["add", "--git", url]).args(crates))?;
        let others = ["futures-util", "serde_json", "tokio", "--features=tokio/macros,tokio/rt"];
        process::run(cargo_in(&folder).arg("add").args(others))?;
        let example = process::root().join("crates").join(example);
        fs::copy(example, folder.join("src/main.rs")).context("cannot copy the example")?;
        anyhow::Ok(cargo_in(&folder))
    };
    let mut small = project("small", &EMBEDDING, "tool-tasks/examples/embed.rs")?;
    let printed = process::output(small.arg("run"))?;
    ensure!(printed.contains(" completed"), "the example said: {printed}");
    process::run(
        project("host", &["tasks-runtime"], "tasks-runtime/examples/host.rs")?.arg("build"),
    )
}
