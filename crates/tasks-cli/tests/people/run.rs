//! `tasks run`.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Lab, alive, gate};

#[test]
fn it_reports_the_match_as_it_happens_and_exits_with_the_code() {
    let lab = Lab::new();
    let command = format!("echo ready; {}; echo bye; exit 7", gate("go"));
    let mut run = lab.command(&["run", "--wait-for", "ready", "--", &command]);
    let mut run = run.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("working; matched")));
    lab.touch("go");
    let rest = lines.collect::<Vec<_>>().join("\n");
    assert!(rest.contains("failed; exit code 7") && rest.contains("\nbye\n"), "{rest}");
    assert_eq!(run.wait().unwrap().code(), Some(7));
}

#[test]
fn a_match_that_comes_after_the_first_result_is_reported_once() {
    let lab = Lab::new();
    let command = format!("{}; echo ready; {}", gate("first"), gate("second"));
    let mut run = lab.command(&["run", "--default-yield=0", "--wait-for=ready", "--", &command]);
    let mut run = run.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(!lines.next().unwrap().contains("matched"));
    lab.touch("first");
    assert!(lines.any(|line| line.contains("matched")));
    lab.touch("second");
    assert!(!lines.any(|line| line.contains("matched")));
    assert!(run.wait().unwrap().success());
}

#[test]
fn it_needs_no_state_folder() {
    let mut lab = Lab::new();
    lab.env.insert("TASKS_HOME".into(), "/dev/null/state".into());
    assert!(lab.cli(&["run", "--", "echo hello"]).ok().contains("\nhello\n"));
    assert_eq!(std::fs::read_dir(&lab.root).unwrap().count(), 1);
}

#[test]
fn several_arguments_reach_the_program_as_they_are() {
    let told = Lab::new().cli(&["run", "--", "printf", "[%s]", "a b", "$HOME", "it's", ""]).ok();
    assert!(told.contains("[a b][$HOME][it's][]\n"), "{told}");
}

#[test]
fn a_signal_or_a_deadline_is_not_a_success() {
    let lab = Lab::new();
    assert_eq!(lab.cli(&["run", "--", "kill -KILL $$"]).code, Some(137));
    assert_eq!(lab.cli(&["run", "--", "kill -40 $$"]).code, Some(168));
    let late = lab.cli(&["run", "--deadline", "50ms", "--", "trap 'exit 0' TERM; sleep 600"]);
    assert!(late.code != Some(0) && late.stdout.contains("deadline"), "{late:?}");
}

#[test]
fn stdin_is_passed_on_only_when_asked() {
    let lab = Lab::new();
    let count = "echo \"$(wc -l) lines\"";
    assert!(lab.cli_with_input(&["run", "--", count], "a\nb\n").ok().contains("\n0 lines"));
    let fed = lab.cli_with_input(&["run", "--stdin", "--", count], "a\n\nb\n").ok();
    assert!(fed.contains("\n3 lines"), "{fed}");
}

#[test]
fn an_interrupt_stops_the_command() {
    let lab = Lab::new();
    let mut run = lab.command(&["run", "--", "sleep 600 & echo $$ $! >>pids; wait"]);
    let mut run = run.stdout(Stdio::null()).spawn().unwrap();
    let pids = lab.pids(2);
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert!(alive(&pids).is_empty());
}

#[test]
fn a_refused_command_is_an_error() {
    let error = Lab::new().cli(&["run", "--max-command-bytes=8", "--", "echo too long"]).error();
    assert!(error.contains("command"), "{error}");
}

#[test]
fn an_interrupt_prints_what_was_unread() {
    let lab = Lab::new();
    let command = format!("{}; echo unread; echo $$ >>pids; sleep 600", gate("go"));
    let mut run = lab.command(&["run", "--default-yield=0", "--", &command]);
    let mut run = run.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.next();
    lab.touch("go");
    lab.pids(1);
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert!(lines.any(|line| line == "unread"));
    assert_eq!(run.wait().unwrap().code(), Some(130));
}

#[test]
fn a_closed_stdout_does_not_turn_a_failure_into_a_success() {
    let lab = Lab::new();
    for (yield_time, command, code) in [("50s", "exit 3", 3), ("0", "sleep 600", 141)] {
        let mut run = lab.command(&["run", "--default-yield", yield_time, "--", command]);
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(run.stdout(closed).status().unwrap().code(), Some(code));
    }
}
