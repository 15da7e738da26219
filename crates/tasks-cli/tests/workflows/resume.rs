//! Restarting a script.

use std::fs;

use serde_json::json;

use crate::{await_steps, lab_with, restart, steps_of, support::Lab};

/// A step with a key, which notes each of its runs and then runs `command`.
fn step(key: &str, command: &str) -> String {
    format!("tasks step --key {key} -- 'echo {key} >>runs; {command}'")
}

fn runs(lab: &Lab) -> String {
    let runs = lab.read("runs");
    fs::write(lab.dir.join("runs"), "").unwrap();
    Vec::from_iter(runs.lines()).join(" ")
}

#[test]
fn only_keyed_steps_that_succeeded_are_replayed_and_only_by_a_restart() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let mixed = step("a", r#"printf "1\0"; echo noise >&2; sleep 0.05; printf "\3772""#);
    let script =
        format!("{mixed} >out; tasks step -- 'echo free >>runs'; {}", step("b", "test -e ok"));
    let first = server.run(&script);
    assert_eq!((&*first.status, &*runs(&lab)), ("failed", "a free b"));
    lab.touch("ok");
    let second = restart(&mut server, &first.id);
    assert_eq!((&*second.status, &*second.output, &*runs(&lab)), ("completed", "", "free b"));
    assert_eq!(fs::read(lab.dir.join("out")).unwrap(), b"1\0\xff2");
    assert_eq!(second.field("steps"), "3 completed");
    assert!(second.field("replayed").starts_with("1 of"), "{second:?}");
    let [old, new] = [&first, &second].map(|run| steps_of(&lab, &run.id).remove(0));
    assert_eq!(new["step"], json!({ "key": "a", "replay_of": old["id"] }));
    server.run(&script);
    assert_eq!(runs(&lab), "a free b");
}

#[test]
fn a_success_lasts_through_runs_that_never_reach_it_and_through_a_killed_host() {
    let lab = Lab::new();
    let mut server = lab.server(&["--owner", "me"]);
    let (a, b) = (step("a", "echo first"), step("b", "test -e ok || sleep 600"));
    let first = server.start(&format!("test -e early && exit 1; {a}; {b}"));
    await_steps(&mut server, &first.id, "1 completed, 1 working");
    server.kill();

    let mut server = lab.server(&["--owner", "me"]);
    lab.touch("early");
    let second = restart(&mut server, &first.id);
    let third = restart(&mut server, &second.id);
    fs::rename(lab.dir.join("early"), lab.dir.join("ok")).unwrap();
    runs(&lab);
    let fourth = restart(&mut server, &third.id);
    assert_eq!((&*fourth.output, &*runs(&lab)), ("first\n", "b"));
    assert_eq!((&*restart(&mut server, &fourth.id).output, &*runs(&lab)), ("first\n", ""));
}

#[test]
fn a_step_that_has_changed_runs_and_so_does_its_old_form_after_that() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    fs::create_dir(lab.dir.join("in")).unwrap();
    let script = |before: &str, flags: &str, word: &str| {
        format!("{before} tasks step --key k {flags} -- 'echo {word} >>{}/runs'", lab.dir.display())
    };
    let mut id = server.run(&script("", "", "a")).id;
    runs(&lab);
    for (command, ran) in [
        (script("true;", "", "a"), ""),
        (script("", "", "b"), "b"),
        (script("", "", "a"), "a"),
        (script("", "--deadline 1h", "a"), "a"),
        (script("cd in;", "--deadline 1h", "a"), "a"),
    ] {
        id = server.run_with(&command, json!({ "restart": id })).id;
        assert_eq!(runs(&lab), ran, "{command}");
    }
}

#[test]
fn each_success_of_a_repeated_step_serves_once_and_in_order() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let count = step("n", "wc -l <runs | tr -d \" \"");
    let first = server.run(&format!("{count}; {count}; if [ -e more ]; then {count}; fi"));
    lab.touch("more");
    assert_eq!(restart(&mut server, &first.id).output, "1\n2\n3\n");
}

#[test]
fn a_step_whose_output_is_not_whole_runs_again() {
    let lab = lab_with("max_log_bytes = 4096");
    let mut server = lab.server(&[]);
    let steps =
        [("long", "seq 9000"), ("deleted", "echo x"), ("cut", "seq 99"), ("whole", "seq 9")];
    let script = steps.map(|(key, command)| step(key, command) + " | cksum").join("; ");
    let first = server.run(&script);
    let logs: Vec<_> = steps_of(&lab, &first.id).iter().map(|it| it["log_path"].clone()).collect();
    fs::remove_file(logs[1].as_str().unwrap()).unwrap();
    fs::File::options().write(true).open(logs[2].as_str().unwrap()).unwrap().set_len(50).unwrap();
    runs(&lab);
    assert_eq!(restart(&mut server, &first.id).output, first.output);
    assert_eq!(runs(&lab), "long deleted cut");
}

#[test]
fn a_step_that_runs_again_replays_its_own_steps() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    fs::write(lab.dir.join("inner"), format!("{}; test -e ok", step("inner", "echo hi"))).unwrap();
    let first = server.run(&step("outer", "bash inner"));
    assert_eq!(runs(&lab), "outer inner");
    assert_eq!((&*restart(&mut server, &first.id).output, &*runs(&lab)), ("hi\n", "outer"));
}

#[test]
fn a_replay_waits_in_no_queue_and_a_step_is_not_restarted_alone() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let first = server.run("tasks step --key k --queue q --label one -- echo hi");
    assert!(server.refusal("start_task", json!({ "restart": "one" })).contains(&first.id));
    let after = json!({ "command": "true", "after": "one" });
    assert!(server.refusal("start_task", after).contains("is a step"));
    server.start_with("sleep 600", json!({ "queue": "q" }));
    assert_eq!(restart(&mut server, &first.id).output, "hi\n");
}

#[test]
fn a_step_that_reads_its_input_runs_again_and_one_that_only_has_some_does_not() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let script = format!(
        "set -o pipefail; seq $(cat count) | {}; {} <count; seq 3 | while read n; do {}; break; done",
        step("piped", "grep -c ."),
        step("file", "cat"),
        step("loop", "true")
    );
    fs::write(lab.dir.join("count"), "1\n").unwrap();
    let first = server.run(&script);
    fs::write(lab.dir.join("count"), "200000\n").unwrap();
    runs(&lab);
    assert_eq!(restart(&mut server, &first.id).output, "200000\n200000\n");
    assert_eq!(runs(&lab), "piped file");
}

#[test]
fn a_step_whose_stdout_was_not_seen_to_its_end_runs_again() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let (cut, daemon) = (step("cut", "seq 900000; true"), step("daemon", "sleep 600 &"));
    let first = server.run(&format!("{cut} | head -1; {daemon}"));
    runs(&lab);
    restart(&mut server, &first.id);
    assert_eq!(runs(&lab), "cut daemon");
}

#[test]
fn a_repeated_step_gets_no_success_that_was_another_ones() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    fs::write(lab.dir.join("inner"), step("inner", "echo $T")).unwrap();
    let nested =
        server.run("set -e; for t in a b; do T=$t tasks step -- bash inner; test -e ok; done");
    let direct =
        server.run(&format!("for t in a b; do T=$t {}; done", step("k", "echo $T; [ $T = b ]")));
    lab.touch("ok");
    for first in [nested, direct] {
        let again = restart(&mut server, &first.id);
        assert!(
            again.output == "a\nb\n" && again.field("replayed").starts_with("1 of"),
            "{again:?}"
        );
    }
}

#[test]
fn a_step_whose_input_was_empty_runs_again_once_it_is_not() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    lab.touch("errors");
    let first =
        server.run(&format!("cat errors | {}; {} <errors", step("a", "cat"), step("b", "cat")));
    fs::write(lab.dir.join("errors"), "new\n").unwrap();
    assert_eq!(restart(&mut server, &first.id).output, "new\nnew\n");
}
