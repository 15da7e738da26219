//! The conformance suite, and what only this backend does.
#![cfg(unix)]

mod certificates;
mod cluster;
mod connecting;
#[path = "../../examples/pool.rs"]
#[allow(dead_code, reason = "its `main` only reads the URL")]
mod example;
mod faults;
mod format;
mod load;
mod operator;
mod pgbouncer;
mod relay;
mod remote;
mod variables;
mod workers;

use std::{env, future::pending, process::Command, sync::Arc, time::Duration};

use cluster::{Cluster, PASSWORD, SHARED, sql};
use operator::Operator;
use tasks_core::{Claim, Limits, Notice, Producers, Status, TaskHandle, Tasks};
use tasks_postgres::{Builder, PostgresRegistry, Worker};
use tasks_testkit::{Backend, Script, ScriptProducer};

/// A wait that no passing test uses up.
const LONG: Duration = Duration::from_secs(60);
/// A wait for something that must not happen.
const BRIEF: Duration = Duration::from_millis(300);
/// Short enough to wait out, and long enough for a busy machine.
const LEASE: Duration = Duration::from_secs(4);
/// With this lease the slow poll never comes, so only a hint can wake a waiter.
const NO_POLL: Duration = Duration::from_secs(3600);

struct InProcess(String);

impl Backend for InProcess {
    type Registry = PostgresRegistry;

    async fn create() -> Self {
        Self(SHARED.database())
    }

    async fn open(&self, producers: Producers, limits: Limits) -> PostgresRegistry {
        let builder = isolated(&self.0, producers).limits(limits);
        // A stall of a quarter of the lease cuts a write off, which no case here expects.
        builder.lease(3 * LEASE).in_process().open().await.unwrap()
    }
}

tasks_testkit::conformance!(
    #[ignore = "needs PostgreSQL"]
    InProcess
);

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_example_runs() {
    if let Ok(url) = env::var("EXAMPLE_URL") {
        return example::run(&url).await.unwrap();
    }
    // The example reads its process's variables and home, so it gets a process of its own.
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(["--ignored", "--exact", "the_example_runs"]).env_clear();
    let output = again.env("HOME", &SHARED.folder).env("EXAMPLE_URL", SHARED.database()).output();
    let report = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

/// A builder that the developer's own `PG*` variables and home do not reach.
fn isolated(url: &str, producers: Producers) -> Builder {
    PostgresRegistry::builder(url, producers).variables(|_| None)
}

fn builder(url: &str, scripts: &ScriptProducer) -> Builder {
    isolated(url, Producers::new().with(scripts.clone()).unwrap())
}

/// A front end's view of the owner `me`.
async fn front_end(builder: Builder) -> Tasks {
    Tasks::new(Arc::new(builder.open().await.unwrap()), "me")
}

/// Starts a worker that lasts as long as the test.
async fn worker(builder: Builder, slots: usize) {
    let registry = builder.open().await.unwrap();
    tokio::spawn(async move { Worker::new(&registry).slots(slots).run(pending()).await });
}

async fn outcome(task: &TaskHandle) -> Status {
    task.wait(LONG).await.unwrap().status
}

async fn until_printed(task: &TaskHandle, text: &str) {
    assert!(task.wait_for(text, LONG).await.unwrap().is_some(), "{text} was not printed");
}

/// Takes the pending notices, waiting for one if there is none.
async fn told(tasks: &Tasks, wait: Duration) -> Vec<Notice> {
    let claimed = tasks.claim(Claim::within(wait)).await.unwrap();
    let notices = claimed.notices().to_vec();
    claimed.commit().await.unwrap();
    notices
}

/// Waits for something that no call announces.
async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(LONG, polling).await.expect(what);
}
