//! A command with `until`.

use serde_json::json;
use tasks_core::Status;

use crate::lab::Lab;

/// Shell text that counts its runs in `$n`.
const COUNT: &str = "echo . >>runs; n=$(($(wc -l <runs)))";

#[tokio::test]
async fn a_run_is_logged_only_if_it_differs_from_the_one_before() {
    let lab = Lab::new();
    let runs = "1|2) echo a; echo b;; 3) echo a;; 4|5) printf 'a\\nc';; 6) ;; *) echo done; exit 8";
    let command = format!("{COUNT}; case $n in {runs};; esac");
    let reply = lab.run(&command, json!({ "until": "^done|failed", "every_ms": 1 })).await;
    assert_eq!((reply.status(), &*reply.output), (Status::Completed, "a\nb\na\na\nc\ndone\n"));
    assert!(reply.says("exit code 8; run 7 printed \"done\""), "{}", reply.text);
    assert_eq!(lab.notices().await, []);
}

#[tokio::test]
async fn exit_0_outlasts_failures_and_each_runs_leftovers_are_ended() {
    let lab = Lab::new();
    let check = "[ $n = 1 ] || ! ps -o stat= -p $(cat pid) | grep -v Z || echo survived";
    let command = format!("{COUNT}; {check}; sleep 600 & echo $! >pid; [ $n = 3 ]");
    let reply = lab.run(&command, json!({ "until": "exit 0", "every_ms": 1 })).await;
    assert!(reply.says("run 3 succeeded") && !reply.says("still running"), "{}", reply.text);
    assert!(!reply.output.contains("survived"), "{}", reply.text);
}

#[tokio::test]
async fn a_command_that_cannot_run_fails_at_once_even_if_its_complaint_matches() {
    for command in ["no-such-program", "touch plain; ./plain"] {
        let reply = Lab::new().run(command, json!({ "until": "found|denied" })).await;
        assert!(
            reply.status() == Status::Failed && reply.says("not tried again"),
            "{}",
            reply.text
        );
    }
}

#[tokio::test]
async fn a_deadline_fails_a_poll_that_succeeds_without_a_match() {
    for command in ["true", "sleep 600"] {
        let reply = Lab::new().run(command, json!({ "until": "done", "timeout_ms": 300 })).await;
        assert!(reply.status() == Status::Failed && reply.says("deadline"), "{}", reply.text);
    }
}

#[tokio::test]
async fn every_ms_still_makes_a_timer_and_needs_until_with_a_command() {
    let lab = Lab::new();
    assert!(
        lab.call("start_task", json!({ "every_ms": 60_000 }))
            .await
            .id()
            .as_str()
            .starts_with("timer")
    );
    for (arguments, cause) in [
        (json!({ "command": "true", "every_ms": 1000 }), "needs until"),
        (json!({ "until": "done", "every_ms": 1000 }), "command is missing"),
        (json!({ "command": "true", "until": "a(?!b)" }), "look-ahead"),
    ] {
        let refusal = lab.refusal("start_task", arguments).await;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_silent_last_run_is_told_from_the_output_before_it() {
    let command = format!("{COUNT}; [ $n = 2 ] || {{ echo refused; false; }}");
    let reply = Lab::new().run(&command, json!({ "until": "exit code 0", "every_ms": 1 })).await;
    assert!(
        reply.says("that run printed nothing") && reply.output == "refused\n",
        "{}",
        reply.text
    );
}

#[tokio::test]
async fn the_echo_of_an_answer_is_no_match() {
    let lab = Lab::new();
    let command = "[ -e asked ] && echo yes && exit; read -p 'Sure? '; touch asked; printf no";
    let task = lab.run(command, json!({ "until": "yes", "every_ms": 1, "pty": true })).await;
    let reply = lab.on("send_input", task.id(), json!({ "text": "yes", "yield_ms": 60_000 })).await;
    assert!(reply.says("run 2 printed") && reply.output.ends_with("no\nyes\n"), "{}", reply.text);
}

#[test]
fn a_polls_deadline_is_an_hour() {
    let producers = tasks_core::Producers::new().with(tasks_bash::BashProducer::new()).unwrap();
    let spec = tasks_core::TaskSpec::from(tasks_bash::Bash::new("true").until("done"));
    let deadline = producers.prepare(&spec.kind, &spec.args).unwrap().label.deadline;
    assert_eq!(deadline.map(|it| it.as_secs()), Some(3600));
}
