//! `cargo xtask plugins`: the checks of the TypeScript and JavaScript that `tasks setup` installs,
//! that the npm package holds, or that tests run, and of the example workflows.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::{process, tools};

const TOOLS: &str = "extra/plugins";
const SOURCES: &str = "crates/tasks-adapters/src/hosts";
/// These are linted, and not type-checked.
const TEST_SCRIPTS: &str = "crates/tasks-cli/tests/interactive/scripts";
const EXAMPLES: &str = "crates/tasks-cli/examples";

pub(crate) fn run() -> Result<()> {
    let (folder, lists) = (tools::install(TOOLS)?, tools::lists().join(TOOLS));
    // An import is looked for above the file that has it, so the files go where the packages are.
    let checked = folder.join("checked");
    if checked.exists() {
        fs::remove_dir_all(&checked)?;
    }
    copy_scripts(SOURCES, &checked)?;
    copy_scripts("packages/npm", &checked.join("npm"))?;
    copy_scripts(TEST_SCRIPTS, &checked.join("tests"))?;
    for name in ["tsconfig.json", "eslint.config.mjs"] {
        fs::copy(lists.join(name), checked.join(name))?;
    }

    let node = |program: &str| {
        let mut node = Command::new(folder.join("conda/bin/node"));
        node.arg(folder.join("node_modules/.bin").join(program)).current_dir(&checked);
        node
    };
    process::run(&mut node("tsc"))?;
    process::run(node("eslint").args(["--max-warnings", "0"]))?;

    let examples = process::root().join(EXAMPLES);
    let tool = |name: &str| {
        let mut tool = Command::new(folder.join("conda/bin").join(name));
        tool.current_dir(&checked);
        tool
    };
    process::run(tool("shellcheck").arg(examples.join("review.sh")))?;
    process::run(tool("ruff").args(["check", "--no-cache"]).arg(&examples))?;
    process::run(tool("mypy").arg("--strict").arg(&examples))
}

fn copy_scripts(from: &str, to: &Path) -> Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(process::root().join(from))? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|it| it == "ts" || it == "mjs") {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    ensure!(fs::read_dir(to)?.next().is_some(), "{from} has no script");
    Ok(())
}
