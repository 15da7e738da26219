//! The official Python and TypeScript clients. The scripts in `clients/` make the assertions.

use std::{env, path::Path, process::Command};

use crate::support::{BINARY, Lab, e2e_tool, free_port};

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/clients");

fn assert_passes(script: &mut Command) {
    let output = script.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && stdout.ends_with("passed\n"), "{stdout}{stderr}");
}

#[test]
#[ignore = "needs the Python MCP client"]
fn the_python_client_builds_a_crate_and_runs_a_web_server() {
    for mode in ["auto", "legacy"] {
        let lab = Lab::new();
        let mut python = lab.program(e2e_tool("mcp/venv/bin/python").to_str().unwrap());
        python.arg(Path::new(CLIENTS).join("build_and_serve.py"));
        python.args([BINARY, env!("CARGO"), mode, &free_port().to_string()]);
        python.env("RUSTC", Path::new(env!("CARGO")).with_file_name("rustc"));
        assert_passes(python.envs(env::vars().filter(|(name, _)| name.starts_with("RUSTUP_"))));
    }
}

#[cfg(feature = "http")]
#[test]
#[ignore = "needs the TypeScript MCP client"]
fn the_typescript_client_completes_answers_and_cancels_commands() {
    let lab = Lab::new();
    lab.config(crate::web::TOKENS);
    let web = crate::web::Web::start(&lab);
    // Node looks for packages beside the script.
    std::fs::copy(Path::new(CLIENTS).join("follow.mts"), lab.dir.join("follow.mts")).unwrap();
    std::os::unix::fs::symlink(e2e_tool("mcp/node_modules"), lab.dir.join("node_modules")).unwrap();
    let mut node = lab.program(e2e_tool("mcp/conda/bin/node").to_str().unwrap());
    assert_passes(node.args(["follow.mts", &web.url(), "ann-token", BINARY]));
}
