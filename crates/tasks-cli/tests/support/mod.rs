//! What the tests of the binary share: a scratch home folder ([`Lab`]), and a small blocking MCP client.
#![allow(dead_code, unused_imports, reason = "each test binary uses a part of this")]

mod lab;
#[cfg(unix)]
mod release_1;
mod reply;
mod server;

use std::{
    fs,
    net::TcpListener,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use tasks_os::inspect::{Process, State};

pub(crate) use lab::{Lab, Run};
#[cfg(unix)]
pub(crate) use release_1::files_below;
pub(crate) use reply::{Reply, TaskLine};
pub(crate) use server::Server;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_tasks");

/// A test that has waited this long for something fails as hung.
pub(crate) const HANG_TIMEOUT: Duration = Duration::from_secs(60);

/// Returns once `condition` holds.
#[track_caller]
pub(crate) fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + HANG_TIMEOUT;
    while !condition() {
        assert!(Instant::now() < deadline, "not within {HANG_TIMEOUT:?}: {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Shell text that blocks until the test calls `lab.touch(name)`.
pub(crate) fn gate(name: &str) -> String {
    format!("until [ -e {name} ]; do sleep 0.02; done")
}

/// Those of `pids` that run. A zombie does not.
pub(crate) fn alive(pids: &[u32]) -> Vec<u32> {
    let runs = |&pid: &u32| Process::find(pid).is_some_and(|it| it.state != State::Ended);
    pids.iter().copied().filter(runs).collect()
}

/// How many descriptors a process has open.
#[cfg(target_os = "linux")]
pub(crate) fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A program that `cargo xtask e2e` installed, by its path below the tools folder.
#[track_caller]
pub(crate) fn e2e_tool(path: &str) -> PathBuf {
    let tools = std::env::var_os("TASKS_E2E_TOOLS").expect("run this through `cargo xtask e2e`");
    let tool = PathBuf::from(tools).join(path);
    assert!(tool.exists(), "{} is missing; run `cargo xtask e2e`", tool.display());
    tool
}
