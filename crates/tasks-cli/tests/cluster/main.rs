//! Front ends and workers of the `tasks` binary, on one PostgreSQL database.
#![cfg(all(unix, feature = "postgres", feature = "http"))]

#[path = "../../../tasks-postgres/tests/postgres/cluster.rs"]
mod cluster;
mod faults;
mod front_ends;
mod remote;
#[path = "../people/screen.rs"]
#[allow(dead_code, reason = "shared with the tests of the commands for people")]
mod screen;
mod secrets;
mod steps;
mod storm;
#[path = "../support/mod.rs"]
mod support;
#[path = "../mcp/web.rs"]
#[allow(dead_code, reason = "shared with the tests of MCP")]
mod web;

use std::process::{Child, Stdio};

use cluster::{Cluster, SHARED};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use serde_json::json;
use support::{Lab, alive, eventually, gate};

/// Shell text for a tree of two processes that write their ids to `pids`.
const TREE: &str = "setsid sleep 600 & echo $$ $! >>pids; wait";

/// A lab whose commands all use one new database.
fn lab_on(cluster: &Cluster, lease: &str) -> Lab {
    let mut lab = Lab::new();
    lab.env.insert("TASKS_DATABASE_URL".into(), cluster.database());
    lab.env.insert("TASKS_DATABASE_LEASE".into(), lease.into());
    lab
}

/// A `tasks worker`, which is killed when this is dropped.
struct Worker(Child);

impl Worker {
    fn start(lab: &Lab, flags: &[&str]) -> Self {
        let mut command = lab.command(&[&["worker"], flags].concat());
        Self(command.stdin(Stdio::null()).spawn().unwrap())
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    /// Sends SIGSTOP, and returns once every thread has stopped.
    fn freeze(&self) {
        self.signal(Signal::STOP);
        waitid(WaitId::Pid(Pid::from_child(&self.0)), WaitIdOptions::STOPPED).unwrap();
    }

    #[track_caller]
    fn exit_code(&mut self) -> Option<i32> {
        eventually("the worker's exit", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_missing_wrong_or_unreachable_database_is_an_error_without_the_password() {
    let lab = Lab::new();
    assert!(lab.cli(&["worker"]).error().contains("TASKS_DATABASE_URL"));
    let closed = format!("postgres://me:hunter2@127.0.0.1:{}/jobs", support::free_port());
    for (url, cause) in [(closed.as_str(), "cannot reach"), ("me:hunter2@nowhere", "URL is wrong")]
    {
        for verb in ["worker", "mcp", "ls"] {
            let error = lab.cli(&[verb, "--database-url", url]).error();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
    assert!(!lab.state.exists());
}
