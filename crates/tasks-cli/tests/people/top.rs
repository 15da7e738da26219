//! `tasks top`, on a real PTY.

use crate::{
    finished,
    screen::Screen,
    start,
    support::{Lab, eventually, gate},
};

#[test]
fn it_groups_tasks_by_owner_and_follows_the_selected_ones_output() {
    let lab = Lab::new();
    let old = finished(&lab, &["--owner", "bob", "--", "echo $((6 * 7)) errors; exit 1"]);
    let command = format!("{}; echo $((1000 + 1)) built; sleep 600", gate("go"));
    let live = start(&lab, &["--owner", "alice", "--", &command]);
    let mut screen = Screen::open(&lab, &["top"]);
    let shown = screen.shows("q quit");
    let places = ["alice", &live, "bob", &old].map(|text| shown.find(text).expect(&shown));
    assert!(places.is_sorted() && shown.contains("1 live, 1 finished"), "{shown}");
    lab.touch("go");
    screen.shows("1001 built");
    screen.shows("processes: ");
    screen.press("j");
    screen.shows("42 errors");
    screen.press("q");
    assert_eq!(screen.exit_code(), Some(0));
    eventually("the normal screen", || !screen.now().alternate_screen());
    assert!(!screen.is_raw());
}

#[test]
fn it_attaches_comes_back_and_cancels() {
    let lab = Lab::new();
    let screen = Screen::open(&lab, &["top"]);
    screen.shows("No tasks yet");
    let id = start(&lab, &["--pty", "--", "read -r name; echo \"hello $name\"; sleep 600"]);
    screen.shows(&id);
    screen.press("a");
    screen.shows("Ctrl-] detaches");
    screen.press("world\r");
    screen.shows("hello world");
    screen.press("\x1d");
    screen.shows("goes on");
    screen.press("c");
    screen.shows("y/n");
    screen.press("y");
    screen.shows("by a person");
    eventually("the cancel", || lab.status(&id) == "cancelled");
}

#[test]
fn it_survives_a_tiny_terminal() {
    let lab = Lab::new();
    let id = start(&lab, &["--", "echo 日本語; sleep 600"]);
    let screen = Screen::open(&lab, &["top"]);
    screen.shows(&id);
    screen.resize(3, 12);
    screen.press("c");
    screen.shows("Cancel");
    screen.resize(50, 200);
    screen.shows("y/n");
}
