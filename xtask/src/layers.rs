//! `cargo xtask layers`.

use anyhow::{Result, ensure};

use crate::process;

/// The crates of ours that each crate may use, directly or not. Front ends may use any.
const MAY_USE: [(&str, &[&str]); 13] = [
    ("tasks-core", &[]),
    ("tasks-testkit", &["tasks-core"]),
    ("tasks-engine", &["tasks-core"]),
    ("tasks-local", &["tasks-core", "tasks-engine"]),
    ("tasks-sqlite", &["tasks-core", "tasks-engine"]),
    ("tasks-postgres", &["tasks-core", "tasks-engine"]),
    ("tool-tasks", &["tasks-core"]),
    ("tasks-bash", &["tasks-core"]),
    ("tasks-timer", &["tasks-core"]),
    ("tasks-subagent", &["tasks-core", "tasks-bash", "tool-tasks"]),
    ("tasks-mcp-client", &["tasks-core", "tasks-bash"]),
    ("tasks-mcp-server", &["tasks-core", "tool-tasks"]),
    ("tasks-adapters", &["tasks-core", "tool-tasks", "tasks-mcp-server"]),
];
const FRONT_ENDS: [&str; 3] = ["tasks-cli", "tasks-chat", "tasks-bench"];

/// What a host takes to embed tasks.
pub(crate) const EMBEDDING: [&str; 4] = ["tasks-core", "tasks-local", "tasks-bash", "tool-tasks"];
/// Parts of the names of database, HTTP and MCP crates.
const HEAVY: [&str; 9] =
    ["sql", "postgres", "http", "hyper", "reqwest", "axum", "tls", "mcp", "agent-client"];

pub(crate) fn run() -> Result<()> {
    let mut faults = Vec::new();
    for entry in std::fs::read_dir(process::root().join("crates"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if !FRONT_ENDS.contains(&name.as_str()) {
            let mut tree = process::cargo();
            tree.args([
                "tree",
                "--all-features",
                "--edges=no-dev",
                "--prefix=none",
                "--package",
                &name,
            ]);
            let tree = process::output(&mut tree)?;
            faults.extend(check(&name, tree.lines().filter_map(|line| line.split(' ').next())));
        }
    }
    faults.sort();
    faults.dedup();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    println!("crates depend one way only, and embedding pulls in no database, HTTP or MCP code");
    Ok(())
}

fn check<'a>(name: &str, used: impl Iterator<Item = &'a str>) -> Vec<String> {
    let Some((_, allowed)) = MAY_USE.iter().find(|(listed, _)| *listed == name) else {
        return vec![format!("{name} has no layer; add it to xtask/src/layers.rs")];
    };
    let is_ours =
        |it: &str| FRONT_ENDS.contains(&it) || MAY_USE.iter().any(|(ours, _)| *ours == it);
    let is_heavy =
        |it: &str| EMBEDDING.contains(&name) && HEAVY.iter().any(|part| it.contains(part));
    let wrong =
        used.filter(|it| *it != name && ((is_ours(it) && !allowed.contains(it)) || is_heavy(it)));
    wrong.map(|it| format!("{name} must not depend on {it}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backend_in_a_producer_or_a_database_in_an_embedding_crate_is_a_fault() {
        let used = ["tasks-bash", "tasks-core", "tokio", "tasks-local", "rusqlite"];
        assert_eq!(
            check("tasks-bash", used.into_iter()),
            ["tasks-bash must not depend on tasks-local", "tasks-bash must not depend on rusqlite"]
        );
    }
}
