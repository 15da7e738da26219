//! `tasks agent`, and an agent's folder.

use std::fs;

use serde_json::json;

use crate::{get, lab_with, restart, steps_of, support::Lab};

/// A lab whose agent gives these answers in turn, and notes the messages that it gets.
fn answering(answers: &[&str]) -> Lab {
    let lab = Lab::new();
    let quoted = answers.iter().map(|it| json!(it).to_string().trim_matches('"').to_owned() + "\n");
    fs::write(lab.dir.join("answers"), String::from_iter(quoted)).unwrap();
    let prelude = r#"mapfile -t answers <answers
        turn() { echo "$line" >>messages; say "${answers[turns++]}"; }"#;
    let args = json!([crate::AGENT, prelude]);
    lab.config(format!("[agents.scripted]\ncommand = 'bash'\nargs = {args}"));
    let schema = "\u{feff}{\r\n  \"type\": \"object\",\r\n  \"required\": [\"bugs\"]\r\n}\r\n";
    fs::write(lab.dir.join("shape.json"), schema).unwrap();
    lab
}

#[test]
fn an_agent_is_a_step_that_works_in_its_callers_folder_and_is_replayed() {
    let lab = lab_with("");
    let mut server = lab.server(&[]);
    let script = "mkdir -p in; cd in; echo 'echo . >>runs; say ${PWD##*/}' | tasks agent --key k -";
    let first = server.run(script);
    assert_eq!((&*first.output, &*first.field("steps")), ("in\n", "1 completed"));
    assert_eq!(steps_of(&lab, &first.id)[0]["kind"], "agent");
    assert_eq!((&*restart(&mut server, &first.id).output, &*lab.read("in/runs")), ("in\n", ".\n"));
    assert!(server.notices.is_empty());
}

#[test]
fn a_failed_agent_prints_no_answer() {
    let lab = lab_with("");
    assert!(lab.cli(&["agent", "say half; exit 3"]).error().contains("quit with exit code 3"));
    assert!(lab.cli(&["agent", "--agent", "other", "hi"]).error().contains("one of: scripted"));
    assert!(lab.cli(&["agent", "-"]).error().contains("`prompt` is missing"));
}

#[test]
fn a_mismatch_is_sent_back_and_only_the_json_is_printed_and_replayed() {
    let lab =
        answering(&["None.", r#"{"flaws": 1}"#, "So:\n```json\n{\n  \"bugs\": 2\n}\n```\nDone."]);
    let mut server = lab.server(&[]);
    let first = server.run("tasks agent --key k --schema shape.json Count");
    assert_eq!(first.output, "{\"bugs\": 2}\n");
    assert_eq!(restart(&mut server, &first.id).output, first.output);
    let messages = lab.read("messages");
    let expected = ["required", "holds no JSON", "missing properties 'bugs'"];
    assert_eq!(messages.lines().count(), 3);
    assert!(messages.lines().zip(expected).all(|(sent, it)| sent.contains(it)), "{messages}");
}

#[test]
fn a_third_mismatch_fails_with_the_reason() {
    let lab = answering(&["{}", "{}", "{}", r#"{"bugs": 0}"#]);
    let run = lab.cli(&["agent", "--schema", "shape.json", "Count"]);
    assert!(run.code == Some(1) && run.error().contains("'bugs'"), "{run:?}");
    assert_eq!(
        (lab.read("messages").lines().count(), &lab.ls()[0]["status"]),
        (3, &json!("failed"))
    );
}

#[test]
fn a_bad_schema_is_refused_before_the_agent_starts() {
    let lab = answering(&[]);
    for (text, cause) in [
        (&b"{\"type\": \"thing\"}"[..], "no valid JSON Schema"),
        (b"{\"type\": ", "no JSON"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
    ] {
        fs::write(lab.dir.join("bad.json"), text).unwrap();
        assert!(lab.cli(&["agent", "--schema", "bad.json", "Count"]).error().contains(cause));
    }
    assert!(lab.cli(&["agent", "--schema", "none.json", "Count"]).error().contains("none.json"));
    assert!(lab.ls().is_empty());
}

#[test]
fn an_agent_takes_a_folder() {
    let lab = lab_with("");
    let mut server = lab.server(&[]);
    let start = json!({ "prompt": "say ${PWD##*/}", "cwd": "in", "yield_ms": 50_000 });
    assert!(server.refusal("start_task", start.clone()).contains("does not exist"));
    fs::create_dir(lab.dir.join("in")).unwrap();
    assert_eq!(server.call("start_task", start).output, "in\n");
}

#[test]
fn what_is_new_in_an_update_to_a_tool_call_becomes_an_event() {
    let lab = lab_with("");
    let mut server = lab.server(&[]);
    let prompt =
        "progress bash; progress make; progress make; progress make one; progress make one";
    let id = server.call("start_task", json!({ "prompt": prompt, "yield_ms": 50_000 })).id;
    let history = get(&mut server, &id).text;
    let events = history.lines().filter_map(|line| line.trim().strip_prefix('+')?.split_once(' '));
    let events: Vec<_> = events.map(|(_, event)| event).collect();
    assert_eq!(events[1..4], ["tool_call: bash", "tool_call: make", "progress: one"], "{history}");
    assert_eq!(events.len(), 5, "{history}");
}
