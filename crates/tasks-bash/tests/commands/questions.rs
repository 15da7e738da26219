//! When a task becomes `input_required`, and when it stops being so.

use std::time::Duration;

use tasks_bash::Bash;
use tasks_core::{Signal, Status};

use crate::fixture::*;

/// Long enough for a dozen looks.
const SEVERAL_LOOKS: Duration = Duration::from_millis(700);

at_both_levels! {
    async fn each_question_is_asked_once_on_a_terminal_and_on_a_pipe(fixture) {
        for mode in [Bash::pty, Bash::stdin] {
            let command = "for n in 1 2 3; do printf 'Again? '; read a; done";
            let task = fixture.start(mode(Bash::new(command))).await;
            for number in 1..=3 {
                assert_eq!(fixture.question(&task, number).await, "Again?");
                answer(&task, "y").await;
            }
            assert_eq!(ended(&task).await.0.questions, 3);
        }
    }

    async fn a_question_waits_until_the_program_has_dealt_with_the_answer(fixture) {
        let command = format!("read -p 'One? ' a; {UNTIL_GO}; read -t 600 -p 'Two? ' b");
        let task = fixture.start(Bash::new(command).pty()).await;
        fixture.question(&task, 1).await;
        answer(&task, "y").await;
        assert_eq!(task.wait(SEVERAL_LOOKS).await.unwrap().status, Status::Working);
        fixture.touch("go");
        assert_eq!(fixture.question(&task, 2).await, "Two?");
        assert_eq!(task.wait(SEVERAL_LOOKS).await.unwrap().questions, 2);
    }

    async fn a_question_that_comes_in_silence_is_found(fixture) {
        let task = fixture.start(Bash::new("echo 'Your name?'; sleep 0.5; read a").stdin()).await;
        assert_eq!(fixture.question(&task, 1).await, "Your name?");
    }

    async fn a_question_is_withdrawn_when_the_program_moves_on(fixture) {
        for afterwards in ["exec sleep 600", "while :; do echo work; sleep 0.001; done"] {
            let command = format!("trap '{afterwards}' USR1; read -p 'Wait? ' a");
            let task = fixture.start(Bash::new(command).pty()).await;
            fixture.question(&task, 1).await;
            task.signal(Signal::Usr1).await.unwrap();
            assert_eq!(fixture.until(&task, |it| it.status == Status::Working).await.question, None);
        }
    }

    async fn a_question_still_stands_after_a_pause(fixture) {
        let task = fixture.start(Bash::new("read -p 'Well? ' a").pty()).await;
        fixture.question(&task, 1).await;
        task.signal(Signal::Stop).await.unwrap();
        task.signal(Signal::Cont).await.unwrap();
        let resumed = fixture.until(&task, |it| it.status == Status::InputRequired).await;
        assert_eq!(resumed.question.as_deref(), Some("Well?"));
    }

    async fn programs_that_sleep_are_not_asking(fixture) {
        let commands = ["printf 'ready? '; sleep 600", "echo ready; sleep 600 | cat", "stty -echo; printf 'ready: '; sleep 600"];
        assert_none_asks(&fixture, &commands).await;
    }

    #[cfg(target_os = "linux")]
    async fn on_linux_a_program_that_reads_something_else_is_not_asking(fixture) {
        assert_none_asks(&fixture, &["mkfifo pipe; printf 'ready> '; read a <>pipe"]).await;
    }
}

async fn assert_none_asks(fixture: &Fixture, commands: &[&str]) {
    let mut quiet = Vec::new();
    for &command in commands {
        quiet.push(fixture.ready(Bash::new(command).pty()).await);
    }
    tokio::time::sleep(SEVERAL_LOOKS).await;
    for task in quiet {
        let task = task.snapshot().await.unwrap();
        assert_eq!((task.status, task.questions), (Status::Working, 0), "{}", task.label);
    }
}
