//! The npm packages. `tasks-mcp` is a launcher, and names one package for each platform as an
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
use crate::{platform::Platform, process};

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
    let manifest = json!({
        "name": NAME,
        "description": "Background tasks for AI agents: an MCP server, and commands for people",
        "bin": { "tasks": "tasks.mjs", NAME: "tasks-mcp.mjs" },
        "engines": { "node": ">=18" },
        "optionalDependencies": Map::from_iter(binaries),
    });
    let scripts = fs::read_dir(process::root().join("packages/npm"))?;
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
