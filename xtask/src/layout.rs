//! `cargo xtask layout`: writes the list that `crates/tasks-cli/build.rs` gives to the linker.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};

use crate::{bench, process, tools};

/// A host's first words to its server.
const GREETING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"xtask","version":"0"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/list"}
"#;

/// How much of a symbol is listed. A short start still matches after most changes to the code.
const PREFIX: usize = 48;
/// `17h`, sixteen digits and `E`, which differ from build to build.
const HASH: usize = 20;

pub(crate) fn run() -> Result<()> {
    tools::install("extra/layout")?;
    process::run(bench::release_build().env("CARGO_PROFILE_RELEASE_STRIP", "false"))?;

    let scratch = tempfile::tempdir()?;
    let file = |name: &str| scratch.path().join(name);
    fs::write(file("greeting"), GREETING)?;
    let mut prefixes = BTreeSet::new();
    // The first server creates the store, and the second finds it.
    for _ in 0..2 {
        let mut valgrind = Command::new("valgrind");
        valgrind.args(["--quiet", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]);
        valgrind.arg("--callgrind-out-file=calls").current_dir(scratch.path());
        valgrind.arg(process::target().join("release/tasks")).arg("mcp");
        valgrind.env("TASKS_HOME", file("home"));
        process::run(valgrind.stdin(File::open(file("greeting"))?).stdout(Stdio::null()))?;
        prefixes.extend(fs::read_to_string(file("calls"))?.lines().filter_map(prefix));
    }
    ensure!(!prefixes.is_empty(), "valgrind named no Rust function; has the mangling changed?");

    let lines: String = prefixes.iter().map(|it| format!("  *(.text*.{it}*)\n")).collect();
    let script = format!(
        "/* Written by `cargo xtask layout`: SQLite, the standard library, and what a server runs\n   \
         before its first task. A stale line costs memory and nothing else. */\n\
         SECTIONS {{ .text.startup : {{\n  *libsqlite3_sys*:*(.text .text.*)\n  *(.text*._R*)\n\
         {lines}}} }} INSERT BEFORE .text;\n"
    );
    Ok(fs::write(process::root().join("crates/tasks-cli/startup.ld"), script)?)
}

/// The start of the Rust symbol that a line of callgrind's file names.
fn prefix(line: &str) -> Option<String> {
    let symbol = line.strip_prefix("fn=")?.split('\'').next().filter(|it| it.starts_with("_ZN"))?;
    Some(symbol.get(..symbol.len().checked_sub(HASH)?.min(PREFIX))?.into())
}
