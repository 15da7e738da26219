//! `cargo xtask plugins`: the linters and type checkers of all that is not Rust.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::{process, tools};

const TOOLS: &str = "extra/plugins";
const SOURCES: &str = "crates/tasks-adapters/src/hosts";
/// These are linted, and not type-checked.
const TEST_SCRIPTS: &str = "crates/tasks-cli/tests/interactive/scripts";
const QUEUE_BENCH: &str = "crates/tasks-postgres/benches/pool";
const EXAMPLES: &str = "crates/tasks-cli/examples";

/// The folder in which the linters and type checkers are installed.
pub(crate) struct Checkers(PathBuf);

impl Checkers {
    pub(crate) fn install() -> Result<Self> {
        tools::install(TOOLS).map(Self)
    }

    /// A program from npm.
    pub(crate) fn node(&self, program: &str) -> Command {
        let mut node = self.conda("node");
        node.arg(self.0.join("node_modules/.bin").join(program));
        node
    }

    /// The folder that has Node's own types.
    pub(crate) fn node_types(&self) -> PathBuf {
        self.0.join("node_modules/@types")
    }

    fn conda(&self, program: &str) -> Command {
        let mut command = Command::new(self.0.join("conda/bin").join(program));
        command.current_dir(process::root());
        command
    }

    /// Runs tsc and ESLint on the scripts in a folder.
    fn check_scripts(&self, checked: &Path) -> Result<()> {
        let lists = tools::lists().join(TOOLS);
        fs::copy(lists.join("tsconfig.json"), checked.join("tsconfig.json"))?;
        // ESLint's settings import its plugins, so they go where those are.
        let settings = self.0.join("eslint.config.mjs");
        fs::copy(lists.join("eslint.config.mjs"), &settings)?;
        process::run(self.node("tsc").current_dir(checked))?;
        let mut eslint = self.node("eslint");
        process::run(
            eslint.args(["--max-warnings=0", "--config"]).arg(settings).current_dir(checked),
        )
    }
}

pub(crate) fn run() -> Result<()> {
    let (checkers, frameworks) = (Checkers::install()?, tools::install("frameworks")?);

    let plugins = copy_beside_packages(&checkers.0, &[(SOURCES, ""), (TEST_SCRIPTS, "tests")])?;
    checkers.check_scripts(&plugins)?;

    let queue = tools::install("extra/queue")?;
    checkers.check_scripts(&copy_beside_packages(&queue, &[(QUEUE_BENCH, "")])?)?;

    let folders = ["src", "examples", "tests"].map(|it| (format!("packages/npm/{it}"), it));
    let package = copy_beside_packages(&frameworks, &folders)?;
    // The package is compiled with no check of its types, which only holds under its own settings.
    let source = process::root().join("packages/npm");
    fs::copy(source.join("tsconfig.json"), package.join("tsconfig.json"))?;
    fs::copy(source.join("package.json"), package.join("package.json"))?;
    process::run(checkers.node("tsc").arg("--noEmit").current_dir(&package))?;
    checkers.check_scripts(&package)?;

    process::run(checkers.conda("shellcheck").arg(format!("{EXAMPLES}/review.sh")))?;
    process::run(checkers.conda("ruff").args(["check", "--no-cache", EXAMPLES, "packages"]))?;
    let mut mypy = checkers.conda("mypy");
    mypy.args(["--strict", EXAMPLES, "packages/python/tasks_mcp", "packages/python/examples"]);
    mypy.arg("--python-executable").arg(frameworks.join("venv/bin/python"));
    process::run(mypy.arg("--cache-dir").arg(checkers.0.join("mypy-cache")))
}

/// An import is looked for above the file that has it, so scripts are checked in a copy that lies
/// beside the installed packages. Each pair is a folder of the repository and its name there.
fn copy_beside_packages(tools: &Path, folders: &[(impl AsRef<Path>, &str)]) -> Result<PathBuf> {
    let checked = tools.join("checked");
    if checked.exists() {
        fs::remove_dir_all(&checked)?;
    }
    for (from, name) in folders {
        let (from, to) = (process::root().join(from), checked.join(name));
        fs::create_dir_all(&to)?;
        for entry in fs::read_dir(&from)? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|it| it == "ts" || it == "mts" || it == "mjs") {
                fs::copy(entry.path(), to.join(entry.file_name()))?;
            }
        }
        ensure!(fs::read_dir(to)?.next().is_some(), "{} has no script", from.display());
    }
    Ok(checked)
}
