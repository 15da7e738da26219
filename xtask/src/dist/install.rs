//! Putting this checkout's packages where the end-to-end tests import them.

use std::{fs, process::Command};

use anyhow::Result;

use super::{Args, VERSION};
use crate::{platform::Platform, process, tools};

/// Builds the packages of `linux-x64`, and installs them into these folders of tools.
pub(crate) fn install_beside_frameworks(names: &[&String]) -> Result<()> {
    let out = tempfile::tempdir()?;
    let platforms = vec![Platform::LinuxX64];
    super::run(Args { platforms, out: out.path().into(), debug: true, check: false })?;
    for name in names {
        let folder = tools::folder()?.join(name);
        if folder.join("venv").exists() {
            let mut pip = Command::new(folder.join("venv/bin/pip"));
            pip.args(["install", "--quiet", "--no-index", "--force-reinstall", "tasks-mcp"]);
            process::run(pip.arg("--find-links").arg(out.path()))?;
        }
        // npm would look up the other platforms' packages. `dist --check` installs with it.
        for package in ["tasks-mcp", "tasks-mcp-linux-x64"] {
            let place = folder.join("node_modules").join(package);
            if place.exists() {
                fs::remove_dir_all(&place)?;
            }
            fs::create_dir_all(&place)?;
            let archive = out.path().join(format!("{package}-{VERSION}.tgz"));
            let mut tar = Command::new("tar");
            process::run(
                tar.args(["--strip-components=1", "-xzf"]).arg(archive).current_dir(place),
            )?;
        }
    }
    Ok(())
}
