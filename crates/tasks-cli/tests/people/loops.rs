//! The edit loop from the command line, and queues in the settings.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::{
    screen::Screen,
    start,
    support::{Lab, eventually, gate},
};

#[test]
fn start_takes_watches_readiness_and_restarts_by_label() {
    let lab = Lab::new();
    let command = format!("{}; echo up $MODE; sleep 600", gate("go"));
    let flags = ["--owner", "ann", "--label", "my api", "--wait-for", "up", "--env", "MODE=dev"];
    let old = start(&lab, &[&flags[..], &[&command]].concat());
    let client = start(&lab, &["--after", "my api:ready", "true"]);
    assert_eq!(lab.status(&client), "pending");
    lab.touch("go");
    lab.cli(&["wait", &client]).ok();

    assert!(lab.cli(&["start", "--restart", "my api"]).error().contains("give env again"));
    assert_eq!(lab.status(&old), "working");
    start(&lab, &["--restart", "my api", "--env", "MODE=test"]);
    assert_eq!(lab.status(&old), "cancelled");
    eventually("its output", || lab.cli(&["logs", "my api"]).ok() == "up test\n");
}

#[test]
fn run_polls_and_watches_without_a_state_folder() {
    let lab = Lab::new();
    let poll =
        ["run", "--until", "exit 0", "--every", "1ms", "echo . >>runs; [ $(wc -l <runs) = 3 ]"];
    assert!(lab.cli(&poll).ok().contains("run 3 succeeded"));
    assert!(lab.cli(&["run", "--watch", "^b", "echo a; echo b"]).ok().contains(r#"matched "^b""#));
    assert!(lab.cli(&["run", "--every", "1s", "true"]).error().contains("--until"));
    assert!(!lab.state.exists());
}

#[test]
fn the_first_queue_that_matches_takes_a_command_and_top_shows_it() {
    let lab = Lab::new();
    lab.config("[queues.Heavy]\nmatch = '^: build'\n[queues.all]\nslots = 9\nmatch = '.'\n");
    let screen = Screen::open(&lab, &["top"]);
    start(&lab, &[&format!(": build; {}; echo first >>order", gate("go"))]);
    let mut run = lab.command(&["run", ": build; echo second >>order"]);
    let mut run = run.stdout(Stdio::null()).spawn().unwrap();
    screen.shows("[heavy #1]");
    screen.shows("queue heavy: 1 running, 1 waiting");
    screen.shows(" MiB  [heavy]");
    lab.cli(&["run", "--queue", "own", ": build"]).ok();
    lab.touch("go");
    assert!(run.wait().unwrap().success());
    assert_eq!(lab.read("order"), "first\nsecond\n");
}

#[test]
fn a_mistake_in_a_queues_table_names_its_line() {
    let lab = Lab::new();
    for (table, cause) in [
        ("[queues.a]\nslots = 0", "above zero"),
        ("[queues.a]\nslot = 2", "unknown field `slot`"),
        ("[queues.a]\nmatch = '(cargo'", "unclosed group"),
        ("[queues.a]\nmatch = \"make\\b\"", "single quotes"),
        ("[queues.a]\nmax_tasks = 2", "is a setting"),
        ("[queues.a]\n[queues.A]", "twice"),
        ("\n[queues.'a;b']", "cannot name a queue"),
    ] {
        lab.config(table);
        let error = lab.cli(&["ls"]).error();
        assert!(error.contains("line 2") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_label_comes_before_a_bare_part_of_an_id() {
    let lab = Lab::new();
    let first = start(&lab, &["sleep 600"]);
    let (bare, with_kind) = (&first[5..9], &first[..9]);
    let labelled = start(&lab, &["--label", bare, "sleep 600"]);
    start(&lab, &["--label", with_kind, "sleep 600"]);
    assert!(lab.cli(&["cancel", bare]).ok().starts_with(&labelled));
    assert!(lab.cli(&["cancel", with_kind]).ok().starts_with(&first));
}

#[test]
fn a_restart_is_refused_while_the_tasks_host_is_suspended() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.start("sleep 600").id;
    server.signal(Signal::STOP);
    let refusal = lab.cli(&["start", "--restart", &id]);
    server.signal(Signal::CONT);
    assert!(refusal.error().contains("does not answer"));
    assert_eq!(server.wait_with(&id, json!({ "timeout_ms": 300 })).status, "working");
}
