//! Installing the outside programs that one folder of `xtask/tools` lists.
//!
//! | List | Goes into |
//! |---|---|
//! | `apt.txt` | the system, through `sudo` if need be |
//! | `conda.txt` | `NAME/conda/bin`, from conda-forge |
//! | `requirements.txt` | `NAME/venv/bin` |
//! | `package.json` with `package-lock.json` | `NAME/node_modules/.bin`, without install scripts |

use std::{
    env, fs, io,
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::process::{self, run};

pub(crate) const VARIABLE: &str = "TASKS_E2E_TOOLS";

/// Installs the list at the first path into the folder at the second.
type Installer = fn(&Path, &Path) -> Result<()>;

/// Each list, the files that fix the versions of what it brings in, and how to install it.
const INSTALLERS: [(&str, &[&str], Installer); 3] =
    [("conda.txt", &[], conda), ("requirements.txt", &[], pip), ("package.json", &[NPM_LOCK], npm)];

const NPM_LOCK: &str = "package-lock.json";

pub(crate) fn lists() -> PathBuf {
    process::root().join("xtask/tools")
}

/// Where the programs go.
pub(crate) fn folder() -> io::Result<PathBuf> {
    env::var_os(VARIABLE).map_or_else(|| Ok(process::root().join("target/e2e")), path::absolute)
}

/// Skips each list that has not changed since it was installed, and gives the folder.
pub(crate) fn install(name: &str) -> Result<PathBuf> {
    let (lists, target) = (lists().join(name), folder()?.join(name));
    ensure!(lists.is_dir(), "there is no folder {}", lists.display());
    fs::create_dir_all(&target).with_context(|| format!("cannot create {}", target.display()))?;
    if lists.join("apt.txt").exists() {
        apt(&lists.join("apt.txt"))?;
    }
    for (file, locks, installer) in INSTALLERS {
        let (list, stamp) = (lists.join(file), target.join(format!("{file}.installed")));
        if !list.exists() {
            continue;
        }
        let mut wanted = fs::read(&list)?;
        for lock in locks.iter().map(|name| lists.join(name)) {
            wanted.extend(fs::read(&lock).with_context(|| lock.display().to_string())?);
        }
        if fs::read(&stamp).ok().as_ref() != Some(&wanted) {
            installer(&list, &target).with_context(|| list.display().to_string())?;
            fs::write(stamp, wanted)?;
        }
    }
    Ok(target)
}

fn apt(list: &Path) -> Result<()> {
    let mut missing = packages(&fs::read_to_string(list)?);
    if process::find("apt-get").is_none() {
        eprintln!("this is not Debian; make sure that you have: {}", missing.join(" "));
        return Ok(());
    }
    missing.retain(|package| {
        !prints(&["dpkg-query", "-Wf", "${db:Status-Status}", package], "installed")
    });
    if missing.is_empty() {
        return Ok(());
    }
    let apt_get = || {
        let mut command = Command::new(if prints(&["id", "-u"], "0") { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
        command
    };
    run(apt_get().arg("update"))?;
    run(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(missing))
}

fn conda(list: &Path, target: &Path) -> Result<()> {
    let program = ["micromamba", "mamba", "conda"].into_iter().find_map(process::find);
    let mut conda = Command::new(program.context("install micromamba or conda first")?);
    let prefix = target.join("conda");
    conda.arg(if prefix.join("conda-meta").exists() { "install" } else { "create" });
    conda.args(["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    run(conda.arg(prefix).args(packages(&fs::read_to_string(list)?)))
}

fn pip(list: &Path, target: &Path) -> Result<()> {
    let venv = target.join("venv");
    run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
    run(Command::new(venv.join("bin/pip")).args(["install", "--quiet", "--requirement"]).arg(list))
}

fn npm(list: &Path, target: &Path) -> Result<()> {
    fs::copy(list, target.join("package.json"))?;
    fs::copy(list.with_file_name(NPM_LOCK), target.join(NPM_LOCK))?;
    // A folder that needs a newer Node than the machine's lists it in conda.txt.
    let path = env::var_os("PATH").unwrap_or_default();
    let path =
        env::join_paths([target.join("conda/bin")].into_iter().chain(env::split_paths(&path)))?;
    let mut npm = Command::new("npm");
    npm.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]);
    run(npm.env("PATH", path).current_dir(target))
}

fn prints(command: &[&str], expected: &str) -> bool {
    let output = Command::new(command[0]).args(&command[1..]).output();
    output.is_ok_and(|output| output.stdout.trim_ascii() == expected.as_bytes())
}

/// The words of a list, without its `#` comments.
fn packages(list: &str) -> Vec<String> {
    let lines = list.lines().filter_map(|line| line.split('#').next());
    lines.flat_map(str::split_whitespace).map(String::from).collect()
}
