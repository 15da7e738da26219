//! The manual's two scripts, with five real opencode agents at a time and a host that is killed.

use std::fs;

use regex::Regex;
use serde_json::json;

use crate::{
    harness::{Harness, isolated},
    history,
    model::Request,
    opencode::{asked, with_opencode},
    support::eventually,
};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
const FILES: &str = "a.c b.c c.c d.c e.c";

/// The next requests to the model, with the file that each is about, in the order of the files.
fn reviews(harness: &Harness, count: usize) -> Vec<(String, Request)> {
    let prompt = Regex::new(r"Review (\w\.c) for bugs").unwrap();
    let requests = (0..count).map(|_| asked(harness, "for bugs"));
    let mut all: Vec<_> =
        requests.map(|it| (prompt.captures(&it.body).unwrap()[1].to_owned(), it)).collect();
    all.sort_by_key(|(file, _)| file.clone());
    all
}

fn answer((file, request): (String, Request)) {
    let answer = json!({ "file": file, "bugs": [format!("leak in {file}")] });
    request.say(&format!("I have read it.\n```json\n{answer:#}\n```"));
}

/// Returns what the script has printed or written in its second run.
fn review_with_a_crash(script: &str) -> String {
    let mut harness = with_opencode();
    // Copies of opencode that share its database sometimes fail on its lock.
    harness.set("OPENCODE_DB", ":memory:");
    let lab = &harness.lab;
    fs::copy(format!("{EXAMPLES}/review.schema.json"), lab.dir.join("review.schema.json")).unwrap();
    fs::write(lab.dir.join("Makefile"), "test:\n\t@echo ran >>tests\n").unwrap();
    let mut server = lab.server(&["--owner", "project"]);
    let id = server.start(&format!("{script} {FILES}")).id;
    let mut waiting = reviews(&harness, 5);
    waiting.drain(..3).for_each(answer);
    eventually("three answers", || {
        history(&mut server, &id).contains("steps: 3 completed, 2 working")
    });
    server.kill();
    eventually("no survivors", || lab.processes().is_empty());

    let mut server = lab.server(&["--owner", "project"]);
    assert!(history(&mut server, &id).contains("steps: 3 completed, 2 lost"));
    let id = server.call("start_task", json!({ "restart": id, "yield_ms": 0 })).id;
    let mut again = reviews(&harness, 2);
    assert_eq!([&again[0].0, &again[1].0], ["d.c", "e.c"]);
    let (file, request) = again.remove(0);
    request.say("I see no bugs.");
    answer((file, asked(&harness, "holds no JSON")));
    again.into_iter().for_each(answer);

    let reply = server.wait(&id);
    assert_eq!((&*reply.status, &*reply.field("steps")), ("completed", "6 completed"), "{reply:?}");
    assert!(reply.field("replayed").starts_with("3 of") && server.notices.is_empty(), "{reply:?}");
    assert_eq!((&*lab.read("tests"), lab.processes()), ("ran\n", vec![server.pid()]));
    assert!(!lab.root.join(".local/share/opencode/opencode.db").exists());
    reply.output + &lab.read("reviews.jsonl")
}

fn assert_has_each_review(text: &str) {
    let has_one = |file| text.matches(&format!("leak in {file}")).count() == 1;
    assert!(text.lines().count() == 5 && FILES.split(' ').all(has_one), "{text}");
}

#[test]
#[ignore = "needs opencode and bubblewrap"]
fn the_shell_script_finishes_after_a_crash_and_repeats_no_finished_step() {
    isolated(|| assert_has_each_review(&review_with_a_crash(&format!("sh {EXAMPLES}/review.sh"))));
}

#[test]
#[ignore = "needs opencode and bubblewrap"]
fn the_python_script_does_so_too() {
    isolated(|| {
        assert_has_each_review(&review_with_a_crash(&format!("python3 {EXAMPLES}/review.py")))
    });
}
