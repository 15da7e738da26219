//! The terminal as the tools offer it: keys, long lines, queries, the screen and pauses.

use std::{thread, time::Duration};

use serde_json::json;

use crate::{
    dialogue::Dialogue,
    support::{Lab, eventually},
};

#[test]
fn ctrl_c_interrupts_on_a_terminal_and_on_a_pipe() {
    let lab = Lab::new();
    for mode in ["pty", "stdin"] {
        let mut server = lab.server(&[]);
        let command = "trap 'exit 42' INT; echo armed; while :; do sleep 0.1; done";
        let reply = server.run_with(command, json!({ "wait_for": "armed", mode: true }));
        Dialogue { server, reply }.press("ctrl-c").ends(42, "");
    }
}

#[test]
fn a_long_line_arrives_whole() {
    let lab = Lab::new();
    let command = r#"stty -echo; echo go; IFS= read -r line; echo "got ${#line}""#;
    Dialogue::start(&lab, command).asks("go").say(&"x".repeat(6000)).ends(0, "got 6000");
}

#[test]
fn a_cursor_query_is_answered_and_is_no_question() {
    let lab = Lab::new();
    let command = r#"stty -echo; printf 'ab\033[6n'; read -r -d R at; echo " at ${at#*[}""#;
    Dialogue::start(&lab, command).ends(0, "ab at 1;3");
}

#[test]
fn the_screen_shows_what_a_person_would_see() {
    let lab = Lab::new();
    let draw = r"printf '\033[?1049hstale\033[2J\033[3;1Hthird\033[1;1Hfirst'; read";
    assert_eq!(Dialogue::start(&lab, draw).screen(), "first\n\nthird\n");
}

#[test]
fn a_terminal_is_resized_before_the_text_is_typed() {
    let lab = Lab::new();
    let mut task = Dialogue::start(&lab, "read; stty size");
    task.send(json!({ "rows": 10, "cols": 50, "enter": true })).ends(0, "10 50");
}

#[test]
fn a_task_is_paused_and_resumed() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.start("while :; do echo x >>beats; sleep 0.02; done").id;
    let mut signal = |name: &str| {
        server.call("send_input", json!({ "task_id": id, "signal": name, "yield_ms": 0 })).status
    };
    eventually("a first beat", || !lab.read("beats").is_empty());
    assert_eq!(signal("STOP"), "paused");
    let beats = lab.read("beats");
    thread::sleep(Duration::from_millis(300));
    assert_eq!(lab.read("beats"), beats);
    assert_eq!(signal("SIGCONT"), "working");
    eventually("more beats", || lab.read("beats") != beats);
}
