//! Contained programs that are not tasks.

use std::time::Duration;

use tasks_bash::Program;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::fixture::*;

fn shell(text: &str) -> Program {
    Program::new("sh").args(["-c", text])
}

const IGNORES_TERM: &str = "trap '' TERM; sleep 600 & echo $$ $! >>pids; wait";

at_both_levels! {
    async fn a_program_has_three_separate_streams(fixture) {
        let program = shell("cat; echo $WORD $PWD >&2; exit 4").env("WORD", "hi").cwd("/");
        let mut process = fixture.producer.spawn(program).await.unwrap();
        process.stdin.take().unwrap().write_all(b"ping").await.unwrap();
        let (mut stdout, mut stderr) = (String::new(), String::new());
        process.stdout.take().unwrap().read_to_string(&mut stdout).await.unwrap();
        process.stderr.take().unwrap().read_to_string(&mut stderr).await.unwrap();
        assert_eq!((&*stdout, &*stderr, process.wait().await.exit_code), ("ping", "hi /\n", Some(4)));
        assert_eq!(process.stop(TEST_TIMEOUT).await, process.wait().await);
    }

    async fn a_stop_ends_the_program_and_its_children(fixture) {
        let mut process = fixture.producer.spawn(shell(IGNORES_TERM)).await.unwrap();
        let pids = fixture.pids(2).await;
        assert_eq!(process.id().cast_signed(), pids[0]);
        let outcome = process.stop(Duration::from_millis(50)).await;
        assert_eq!((outcome.signal.as_deref(), alive(&pids)), (Some("KILL"), vec![]));
    }

    async fn dropping_it_kills_them(fixture) {
        let process = fixture.producer.spawn(shell(IGNORES_TERM)).await.unwrap();
        let pids = fixture.pids(2).await;
        drop(process);
        eventually(|| alive(&pids).is_empty()).await;
    }

    async fn a_program_that_cannot_run_is_an_error_that_names_it(fixture) {
        fixture.touch("plain");
        for name in ["no-such-program", "/no/such/program", "./plain"] {
            let error = fixture.producer.spawn(Program::new(name)).await.unwrap_err().to_string();
            assert!(error.contains(name), "{error}");
        }
    }
}
