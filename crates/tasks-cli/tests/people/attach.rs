//! `tasks attach`, on a real PTY.

use std::process::Stdio;

use serde_json::json;

use crate::{
    finished,
    screen::Screen,
    start,
    support::{Lab, eventually},
};

const DETACH: &str = "\x1d";

#[test]
fn a_person_types_a_password_that_the_model_never_sees() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = "read -rsp 'Password: ' word; echo; echo \"${#word} letters\"; exit 4";
    let id = server.run_with(command, json!({ "pty": true, "wait_for": "Password" })).id;
    let mut screen = Screen::open(&lab, &["attach", &id]);
    screen.shows("Password:");
    screen.press("swordfish\r");
    assert!(!screen.shows("9 letters").contains("swordfish"));
    assert_eq!(screen.exit_code(), Some(4));

    for tool in ["read_output", "get_task"] {
        assert!(!server.call(tool, json!({ "task_id": id })).text.contains("swordfish"));
    }
    let mut search = lab.program("grep");
    search.args(["-r", "-D", "skip", "swordfish"]).arg(&lab.state).stdout(Stdio::null());
    assert_eq!(search.status().unwrap().code(), Some(1));
}

#[test]
fn the_task_gets_the_terminals_size_and_every_key() {
    let lab = Lab::new();
    let command =
        "trap 'echo interrupted' INT; echo up; while :; do stty size >size; sleep 0.05; done";
    let id = start(&lab, &["--pty", "--", command]);
    let screen = Screen::open(&lab, &["attach", &id]);
    screen.shows("up");
    eventually("the first size", || lab.read("size") == "24 80\n");
    screen.resize(30, 100);
    eventually("the new size", || lab.read("size") == "30 100\n");
    screen.press("\x03");
    screen.shows("interrupted");
}

#[test]
fn leaving_restores_the_terminal_and_leaves_the_task_running() {
    let lab = Lab::new();
    let id = start(&lab, &["--pty", "--", r"printf '\033[?25lhidden cursor'; sleep 600"]);
    for leave in [|screen: &Screen| screen.press(DETACH), Screen::terminate] {
        let mut screen = Screen::open(&lab, &["attach", &id]);
        screen.shows("hidden cursor");
        assert!(screen.is_raw() && screen.now().hide_cursor());
        leave(&screen);
        screen.shows("detached");
        assert_eq!(screen.exit_code(), Some(0));
        assert!(!screen.is_raw() && !screen.now().hide_cursor());
        assert_eq!(lab.status(&id), "working");
    }
}

#[test]
fn a_task_on_pipes_gets_edited_lines() {
    let lab = Lab::new();
    let id = start(&lab, &["--stdin", "--", "while read -r line; do echo \"<$line>\"; done"]);
    let mut screen = Screen::open(&lab, &["attach", &id]);
    screen.shows("attached");
    screen.press("hellp\x7fo\r");
    screen.shows("<hello>");
    screen.press(DETACH);
    assert_eq!(screen.exit_code(), Some(0));
}

#[test]
fn it_needs_a_terminal_and_a_live_task() {
    let lab = Lab::new();
    let (live, ended) = (start(&lab, &["--", "sleep 600"]), finished(&lab, &["--", "true"]));
    assert!(lab.cli(&["attach", &live]).error().contains("needs a terminal"));
    assert!(lab.cli(&["attach", &ended]).error().contains("tasks logs"));
}
