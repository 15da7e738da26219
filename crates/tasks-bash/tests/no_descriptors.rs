//! Running out of descriptors. The limit is the whole process's, so this file has one test.
#![cfg(target_os = "linux")]

use std::{fs::File, sync::Arc, time::Duration};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tasks_bash::{Bash, BashProducer};
use tasks_core::{Producers, Signal, Tasks};
use tasks_local::LocalRegistry;

const TEST_TIMEOUT: Duration = Duration::from_secs(60);

fn take_all_descriptors() -> Vec<File> {
    std::iter::from_fn(|| File::open("/dev/null").ok()).collect()
}

#[tokio::test]
async fn a_start_fails_with_the_cause_and_a_signal_still_arrives() {
    setrlimit(Resource::Nofile, Rlimit { current: Some(128), ..getrlimit(Resource::Nofile) })
        .unwrap();
    let supervised = BashProducer::new().supervisor(env!("CARGO_BIN_EXE_tasks-supervisor"));
    for producer in [supervised, BashProducer::new()] {
        let registry = LocalRegistry::new(Producers::new().with(producer).unwrap()).unwrap();
        let tasks = Tasks::new(Arc::new(registry), "tester");
        let sleeper = tasks.start(Bash::new("echo ready; sleep 600")).await.unwrap();
        sleeper.wait_for("ready", TEST_TIMEOUT).await.unwrap().unwrap();

        for spare in 0..=20 {
            let mut taken = take_all_descriptors();
            taken.truncate(taken.len() - spare);
            let task = tasks.start(Bash::new("true").pty()).await.unwrap();
            let task = task.wait(TEST_TIMEOUT).await.unwrap();
            let names_the_cause = task.detail.as_ref().is_some_and(|it| it.contains("open files"));
            assert!(task.exit_code == Some(0) || names_the_cause && spare < 20, "{task:?}");
        }

        let _taken = take_all_descriptors();
        sleeper.signal(Signal::Term).await.unwrap();
        assert_eq!(sleeper.wait(TEST_TIMEOUT).await.unwrap().signal.as_deref(), Some("TERM"));
    }
}
