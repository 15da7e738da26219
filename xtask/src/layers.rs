//! `cargo xtask layers`: crates depend one way only, and only `tasks-os` knows the system.

use std::{fs, path::Path, sync::LazyLock};

use anyhow::{Result, ensure};
use regex::Regex;

use crate::process;

/// The crates of ours that each crate may use, directly or not. Front ends may use any.
const MAY_USE: [(&str, &[&str]); 16] = [
    ("tasks-core", &[]),
    ("tasks-os", &["tasks-core"]),
    ("tasks-terminal", &["tasks-core"]),
    ("tasks-testkit", &["tasks-core"]),
    ("tasks-engine", &["tasks-core", "tasks-terminal", "tasks-os"]),
    ("tasks-local", &["tasks-core", "tasks-terminal", "tasks-os", "tasks-engine"]),
    ("tasks-sqlite", &["tasks-core", "tasks-terminal", "tasks-os", "tasks-engine"]),
    ("tasks-postgres", &["tasks-core", "tasks-terminal", "tasks-os", "tasks-engine"]),
    ("tool-tasks", &["tasks-core", "tasks-terminal"]),
    ("tasks-bash", &["tasks-core", "tasks-terminal", "tasks-os"]),
    ("tasks-timer", &["tasks-core"]),
    ("tasks-subagent", &["tasks-core", "tasks-terminal", "tasks-os", "tasks-bash", "tool-tasks"]),
    ("tasks-mcp-client", &["tasks-core", "tasks-terminal", "tasks-os", "tasks-bash"]),
    ("tasks-mcp-server", &["tasks-core", "tasks-terminal", "tasks-os", "tool-tasks"]),
    (
        "tasks-adapters",
        &["tasks-core", "tasks-terminal", "tasks-os", "tool-tasks", "tasks-mcp-server"],
    ),
    (
        "tasks-runtime",
        &[
            "tasks-core",
            "tasks-terminal",
            "tasks-os",
            "tasks-engine",
            "tasks-local",
            "tasks-sqlite",
            "tasks-postgres",
            "tasks-bash",
            "tasks-timer",
            "tasks-subagent",
            "tasks-mcp-client",
            "tool-tasks",
        ],
    ),
];
const FRONT_ENDS: [&str; 3] = ["tasks-cli", "tasks-chat", "tasks-bench"];

/// What a host takes to embed tasks.
pub(crate) const EMBEDDING: [&str; 4] = ["tasks-core", "tasks-local", "tasks-bash", "tool-tasks"];
/// Parts of the names of database, HTTP and MCP crates.
const HEAVY: [&str; 9] =
    ["sql", "postgres", "http", "hyper", "reqwest", "axum", "tls", "mcp", "agent-client"];

/// The crates that only `tasks-os` may depend on directly. Tests may use them anywhere.
const SYSTEM_CRATES: [&str; 8] =
    ["rustix", "libc", "nix", "pty-process", "procfs", "procfs-core", "windows-sys", "listeners"];
/// What only the source of `tasks-os` may hold, each with the pattern that finds it.
const SYSTEM_CODE: [(&str, &str); 4] = [
    ("unsafe code", r"\bunsafe\s*([{(]|(fn|impl|trait|extern)\b)"),
    ("a path in /proc", r"/proc\b"),
    (
        "a module or type of one system",
        r"\b(os|unix|windows)::|::(os|unix|windows)\b|\bUnix(Stream|Listener|Datagram|Socket)\b",
    ),
    ("a cfg on the system", r"\bcfg(_attr|_select)?!?\s*[({][^;\]{]*\b(unix|windows|target_\w+)\b"),
];

pub(crate) fn run() -> Result<()> {
    let mut faults = Vec::new();
    for entry in fs::read_dir(process::root().join("crates"))? {
        let folder = entry?.path();
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if !FRONT_ENDS.contains(&&*name) {
            faults.extend(check_layer(&name, &dependencies(&name, &[])?));
        }
        if name != "tasks-os" {
            let direct = dependencies(&name, &["--depth=1", "--target=all"])?;
            faults.extend(check_system_crates(&name, &direct));
            faults.extend(check_sources(&folder.join("src"))?);
        }
    }
    faults.sort();
    faults.dedup();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    println!(
        "crates depend one way only, only tasks-os knows the system, and embedding pulls in no \
         database, HTTP or MCP code"
    );
    Ok(())
}

/// The names of the crates that `name` needs outside its tests.
fn dependencies(name: &str, options: &[&str]) -> Result<Vec<String>> {
    let mut tree = process::cargo();
    tree.args(["tree", "--all-features", "--edges=no-dev", "--prefix=none", "--package", name]);
    let tree = process::output(tree.args(options))?;
    Ok(tree.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect())
}

fn check_layer(name: &str, used: &[String]) -> Vec<String> {
    let Some((_, allowed)) = MAY_USE.iter().find(|(listed, _)| *listed == name) else {
        return vec![format!("{name} has no layer; add it to xtask/src/layers.rs")];
    };
    let is_ours =
        |it: &str| FRONT_ENDS.contains(&it) || MAY_USE.iter().any(|(ours, _)| *ours == it);
    let is_heavy =
        |it: &str| EMBEDDING.contains(&name) && HEAVY.iter().any(|part| it.contains(part));
    let wrong = used
        .iter()
        .map(String::as_str)
        .filter(|it| *it != name && ((is_ours(it) && !allowed.contains(it)) || is_heavy(it)));
    wrong.map(|it| format!("{name} must not depend on {it}")).collect()
}

fn check_system_crates(name: &str, direct: &[String]) -> Vec<String> {
    let wrong = direct.iter().filter(|it| SYSTEM_CRATES.contains(&it.as_str()));
    wrong.map(|it| format!("{name} must not depend on {it}; put its calls in tasks-os")).collect()
}

/// Checks a Rust file, or all those in a folder.
fn check_sources(path: &Path) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            faults.extend(check_sources(&entry?.path())?);
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let shown = path.strip_prefix(process::root()).unwrap_or(path).display();
        for (line, what) in system_code(&fs::read_to_string(path)?) {
            faults.push(format!("{shown}:{line} has {what}; move it to tasks-os"));
        }
    }
    Ok(faults)
}

/// The line number and the kind of each piece of system code. Lines of comment do not count.
fn system_code(source: &str) -> Vec<(usize, &'static str)> {
    static PATTERNS: LazyLock<[(&str, Regex); 4]> = LazyLock::new(|| {
        SYSTEM_CODE.map(|(what, pattern)| (what, Regex::new(pattern).expect("it is valid")))
    });
    let lines = source.lines().map(|it| if it.trim_start().starts_with("//") { "" } else { it });
    let code = lines.collect::<Vec<_>>().join("\n");
    let mut found = Vec::new();
    for (what, pattern) in &*PATTERNS {
        let line = |at: usize| code[..at].matches('\n').count() + 1;
        found.extend(pattern.find_iter(&code).map(|it| (line(it.start()), *what)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backend_in_a_producer_or_a_database_in_an_embedding_crate_is_a_fault() {
        let used = ["tasks-bash", "tasks-core", "tokio", "tasks-local", "rusqlite"];
        assert_eq!(
            check_layer("tasks-bash", &used.map(String::from)),
            ["tasks-bash must not depend on tasks-local", "tasks-bash must not depend on rusqlite"]
        );
    }

    #[test]
    fn a_system_crate_outside_tasks_os_is_a_fault() {
        assert_eq!(
            check_system_crates("tasks-cli", &["tasks-os", "tokio", "libc"].map(String::from)),
            ["tasks-cli must not depend on libc; put its calls in tasks-os"]
        );
    }

    #[test]
    fn every_kind_of_system_code_is_found_in_any_folder() {
        let src = tempfile::tempdir().unwrap();
        fs::create_dir(src.path().join("deep")).unwrap();
        for code in [
            "unsafe { call() }",
            "unsafe extern \"C\" {}",
            "read(\"/proc/self/stat\")",
            "use std::os::fd::AsFd;",
            "use std::{fs, os::{\nfd::AsFd}};",
            "use tokio::signal::unix;",
            "use tokio::{signal::{unix::signal}};",
            "use tokio::net::UnixStream;",
            "#[cfg(all(test,\nnot(windows)))]",
            "#[cfg_attr(unix, allow(unused))]",
            "if cfg!(target_os = \"linux\") {}",
        ] {
            fs::write(src.path().join("deep/file.rs"), format!("// One.\n{code}")).unwrap();
            let faults = check_sources(src.path()).unwrap();
            assert!(faults.first().is_some_and(|it| it.contains("file.rs:2 has")), "{code}");
        }
    }

    #[test]
    fn comments_and_similar_words_are_no_system_code() {
        let source = "#![forbid(unsafe_code)]\n/// Reads /proc.\nuse tasks_os::files;\n\
                      #[cfg(test)]\nfn unix(windows: &str) { open(\"src/process.rs\") }";
        assert_eq!(system_code(source), []);
    }
}
