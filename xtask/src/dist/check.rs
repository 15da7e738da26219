//! Installing the packages of `linux-x64` as a user would, and trying them.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::VERSION;
use crate::{package::do_main_job, process};

pub(super) fn run(out: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [python, node] = ["python", "node"].map(|it| scratch.path().join(it));
    process::run(Command::new("python3").args(["-m", "venv"]).arg(&python))?;
    let mut pip = without_rust(python.join("bin/pip"))?;
    install(pip.args(["install", "--quiet", "--no-index", "tasks-mcp", "--find-links"]).arg(out))?;

    let mut npm = without_rust("npm".into())?;
    npm.args(["install", "--offline", "--global", "--silent", "--prefix"]).arg(&node);
    install(
        npm.args(["", "-linux-x64"].map(|it| out.join(format!("tasks-mcp{it}-{VERSION}.tgz")))),
    )?;

    let (home, example) =
        (tempfile::tempdir()?, process::root().join("packages/python/examples/plain.py"));
    let mut library = without_rust(python.join("bin/python"))?;
    let printed = process::output(library.arg(example).env("TASKS_HOME", home.path()))?;
    ensure!(printed.contains("completed; exit code 0"), "the Python example said: {printed}");

    for prefix in [python, node] {
        for name in ["tasks", "tasks-mcp"] {
            let home = tempfile::tempdir()?;
            let program = || without_rust(prefix.join("bin").join(name));
            do_main_job(program()?, home.path())?;
            check_setup(program()?, home.path())?;
        }
    }
    println!("the wheel and the npm packages install without Rust, and do the main job");
    Ok(())
}

fn without_rust(program: PathBuf) -> Result<Command> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path)
        .filter(|it| !it.join("cargo").exists() && !it.join("rustc").exists());
    let mut command = Command::new(program);
    command.env("PATH", env::join_paths(folders)?);
    Ok(command)
}

fn install(command: &mut Command) -> Result<()> {
    let began = Instant::now();
    process::run(command)?;
    println!("that took {:.1?}", began.elapsed());
    Ok(())
}

/// Setup must name the native program, and no launcher.
fn check_setup(mut program: Command, home: &Path) -> Result<()> {
    process::output(
        program.args(["setup", "claude"]).env("HOME", home).env_remove("CLAUDE_CONFIG_DIR"),
    )?;
    let settings: Value = fs::read_to_string(home.join(".claude.json"))?.parse()?;
    let named =
        settings["mcpServers"]["tasks"]["command"].as_str().context("it wrote no server")?;
    ensure!(
        named.ends_with("/tasks") && fs::read(named)?.starts_with(b"\x7fELF"),
        "setup named {named}"
    );
    Ok(())
}
