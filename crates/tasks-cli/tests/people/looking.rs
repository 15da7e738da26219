//! `ls`, `show` and `logs`, ids, and the conventions that all commands keep.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::{Value, json};

use crate::{
    finished,
    screen::Screen,
    start,
    support::{BINARY, Lab, Run, gate},
};

#[test]
fn ls_aligns_every_owners_tasks_with_live_ones_first() {
    let lab = Lab::new();
    let live = start(&lab, &["--owner", "a-long-owner", "--", "sleep 600"]);
    let failed = finished(&lab, &["--label", "evil\x1b[2J\nlabel", "--", "exit 3"]);
    let table = lab.cli(&["ls"]).ok();
    let [header, first, second] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    assert!(first.starts_with(&live) && second.starts_with(&failed), "{table}");
    assert_eq!(header.find("LABEL"), first.find("sleep 600"));
    assert_eq!(header.find("LABEL"), second.find("evil"));
    assert!(second[header.find("EXIT").unwrap()..].starts_with("3 ") && !table.contains('\x1b'));
}

#[test]
fn ls_filters_and_prints_json() {
    let lab = Lab::new();
    assert!(lab.ls().is_empty());
    let live = start(&lab, &["--owner", "alice", "--", "sleep 600"]);
    let failed = finished(&lab, &["--", "exit 3"]);
    for (filter, id, owner) in [
        ("--live", &live, "alice"),
        ("--owner=cli", &failed, "cli"),
        ("--status=FAILED", &failed, "cli"),
        ("--limit=1", &live, "alice"),
    ] {
        let listed = lab.cli(&["ls", "--json", filter]).ok();
        let [task]: [Value; 1] = serde_json::from_str(&listed).expect(filter);
        assert_eq!((&task["id"], &task["owner"]), (&json!(id), &json!(owner)));
    }
}

#[test]
fn colour_needs_a_terminal_and_no_no_color() {
    let mut lab = Lab::new();
    finished(&lab, &["--", "exit 3"]);
    let status_colour = |lab: &Lab| {
        let screen = Screen::open(lab, &["ls"]);
        let column = screen.shows("exit 3").find("STATUS").unwrap();
        screen.now().cell(1, column as u16).unwrap().fgcolor()
    };
    assert_eq!(status_colour(&lab), vt100::Color::Idx(1));
    lab.env.insert("NO_COLOR".into(), "1".into());
    assert_eq!(status_colour(&lab), vt100::Color::Default);
}

#[test]
fn show_gives_the_outcome_the_log_and_the_events() {
    let lab = Lab::new();
    let id = finished(&lab, &["--", "echo out; exit 3"]);
    let task: Value = serde_json::from_str(&lab.cli(&["show", "--json", &id]).ok()).unwrap();
    let log = task["log_path"].as_str().unwrap();
    assert_eq!(std::fs::read_to_string(log).unwrap(), "out\n");
    assert_eq!(task["exit_code"], 3);
    assert_eq!(task["events"].as_array().unwrap().last().unwrap()["type"], "ended");
    let shown = lab.cli(&["show", &id]).ok();
    assert!(
        ["failed", "exit code 3", log, "started"].iter().all(|it| shown.contains(it)),
        "{shown}"
    );
}

#[test]
fn an_unambiguous_prefix_serves_as_an_id() {
    let lab = Lab::new();
    let first = finished(&lab, &["--", "echo first"]);
    for prefix in ["b", &first[..9], &first.to_uppercase(), &first[5..]] {
        assert_eq!(lab.cli(&["logs", prefix]).ok(), "first\n");
    }
    let second = finished(&lab, &["--", "true"]);
    let error = lab.cli(&["logs", "bash-"]).error();
    assert!(error.contains(&first) && error.contains(&second), "{error}");
    for unknown in ["timer", "%", "_", "*", "", "../x"] {
        assert!(lab.cli(&["logs", unknown]).error().contains("tasks ls"), "{unknown}");
    }
}

#[test]
fn logs_gives_every_byte_or_the_last_lines() {
    let lab = Lab::new();
    let id = finished(&lab, &["--", r"seq 400000; printf '\033[1mend'"]);
    let numbers: String = (1..=400_000).map(|number| format!("{number}\n")).collect();
    assert!(lab.cli(&["logs", &id]).ok() == numbers + "\x1b[1mend");
    assert_eq!(lab.cli(&["logs", "-n2", &id]).ok(), "400000\n\x1b[1mend");
    assert_eq!(lab.cli(&["logs", "-n0", "-f", &id]).ok(), "");
}

#[test]
fn logs_follows_another_process_until_the_task_ends() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let task =
        server.start(&format!("echo one; {}; echo two; {}; echo three", gate("a"), gate("b")));
    let mut logs = lab.command(&["logs", "-f", &task.id]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(logs.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "one");
    lab.touch("a");
    assert_eq!(lines.next().unwrap(), "two");
    lab.touch("b");
    assert_eq!(lines.collect::<Vec<_>>(), ["three"]);
    assert!(logs.wait().unwrap().success());
    assert_eq!(task.output + &server.wait(&task.id).output, "one\ntwo\nthree\n");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let lab = Lab::new();
    let id = finished(&lab, &["--", "seq 1000"]);
    for args in
        [&["ls"][..], &["ls", "--json"], &["show", &id], &["logs", &id], &["completions", "zsh"]]
    {
        let (_, closed) = std::io::pipe().unwrap();
        let output = lab.command(args).stdout(closed).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{args:?}: {output:?}");
    }
}

#[test]
fn following_a_silent_task_ends_when_the_reader_leaves() {
    let lab = Lab::new();
    let id = start(&lab, &["--", "echo ready; sleep 600"]);
    let script = format!("set -o pipefail; '{BINARY}' logs -f {id} | head -n1");
    assert_eq!(Run::of(lab.program("bash"), &script).ok(), "ready\n");
}

#[test]
fn bash_completes_a_verb() {
    let lab = Lab::new();
    let script = lab.cli(&["completions", "bash"]).ok();
    let ask = "COMP_WORDS=(tasks att); COMP_CWORD=1; _tasks tasks att tasks; echo ${COMPREPLY[*]}";
    let answer = Run::of(lab.program("bash"), &format!("{script}\n{ask}\n"));
    assert_eq!(answer.ok(), "attach\n");
}
