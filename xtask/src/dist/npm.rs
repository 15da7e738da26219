//! The npm packages. `tasks-mcp` is a launcher and a library, and names one package for each platform as an
//! optional dependency. npm installs the one that fits, so none needs an install script.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Map, Value, json};

use super::{VERSION, gather};
use crate::{platform::Platform, plugins::Checkers, process};

const NAME: &str = "tasks-mcp";

fn name_for(platform: Platform) -> String {
    format!("{NAME}-{}", platform.name())
}

pub(super) fn pack_binary(platform: Platform, binary: &Path, out: &Path) -> Result<()> {
    let mut manifest = json!({
        "name": name_for(platform),
        "description": format!("The native program of {NAME}, for {}", platform.name()),
        "os": [platform.system()],
        "cpu": [platform.processor()],
        // Yarn would otherwise keep the program in a zip file.
        "preferUnplugged": true,
    });
    if platform.system() == "linux" {
        manifest["libc"] = json!(["glibc"]);
    }
    pack(manifest, vec![binary.into()], out)
}

pub(super) fn pack_launcher(out: &Path) -> Result<()> {
    let binaries = Platform::value_variants().iter().map(|&it| (name_for(it), VERSION.into()));
    let source = process::root().join("packages/npm");
    let mut manifest: Value = fs::read_to_string(source.join("package.json"))?.parse()?;
    manifest["optionalDependencies"] = Map::from_iter(binaries).into();

    // `cargo xtask plugins` checks the types, so this needs no framework's.
    let (compiled, checkers) = (tempfile::tempdir()?, Checkers::install()?);
    let mut tsc = checkers.node("tsc");
    tsc.args(["--noCheck", "--typeRoots"]).arg(checkers.node_types());
    tsc.arg("--project").arg(source).arg("--outDir");
    process::run(tsc.arg(compiled.path()))?;
    let scripts = fs::read_dir(compiled.path())?;
    pack(manifest, scripts.map(|it| Ok(it?.path())).collect::<Result<_>>()?, out)
}

fn pack(mut manifest: Value, files: Vec<PathBuf>, out: &Path) -> Result<()> {
    manifest["version"] = VERSION.into();
    manifest["license"] = env!("CARGO_PKG_LICENSE").into();
    // The registry checks a package's provenance against this.
    if let (Ok(server), Ok(name)) = (env::var("GITHUB_SERVER_URL"), env::var("GITHUB_REPOSITORY")) {
        manifest["repository"] =
            json!({ "type": "git", "url": format!("git+{server}/{name}.git") });
    }
    let folder = tempfile::tempdir()?;
    gather(folder.path(), files)?;
    fs::write(folder.path().join("package.json"), format!("{manifest:#}\n"))?;
    process::run(
        Command::new("npm")
            .args(["pack", "--silent", "--pack-destination"])
            .arg(out)
            .current_dir(&folder),
    )
}
