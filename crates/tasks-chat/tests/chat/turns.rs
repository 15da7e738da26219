//! What the user and urgent notices can do to a turn.

use serde_json::json;

use crate::{gated, server, user::chat};

#[test]
fn a_command_runs_only_after_a_yes() {
    let (user, model) = chat(&[]);
    user.types("go\r");
    model.asked().start(json!({ "command": "touch refused" }));
    user.sees_last("allow? [y/n]");
    user.types("n\r");
    user.sees_last(">");
    let arguments = json!({ "command": "touch allowed", "yield_ms": 60_000 });
    model.asked().told("the user said no").start(arguments);
    user.sees_last("allow? [y/n]");
    user.types("y\r");
    model.asked().told("completed");
    assert!(user.has("allowed") && !user.has("refused"));
}

#[test]
fn a_half_typed_message_is_not_taken_for_consent() {
    let (user, model) = chat(&[]);
    user.types("go\ryes, but");
    user.sees_last("> yes, but");
    model.asked().start(json!({ "command": "touch ran" }));
    user.sees_last("allow? [y/n] yes, but");
    user.types(" not now\rn\r");
    model.asked().told("the user said no").told("yes, but not now");
    assert!(!user.has("ran"));
}

#[test]
fn a_new_message_ends_a_blocking_wait() {
    let (user, model) = chat(&["--yes"]);
    user.types("go\r");
    model.asked().start(gated("never"));
    let asked = model.asked();
    let wait = json!({ "task_ids": [asked.task_id()], "timeout_ms": 600_000 });
    asked.call("wait_for", [wait]);
    user.sees("[tool_call] wait_for");
    user.types("never mind\r");
    model.asked().told("working").told("never mind");
}

#[test]
fn ctrl_c_ends_the_turn_and_leaves_a_valid_transcript() {
    let (user, model) = chat(&[]);
    user.types("go\r");
    model.asked().start(json!({ "command": "touch ran" }));
    user.sees_last("allow? [y/n]");
    user.types("\x03");
    user.sees_last("Interrupted. Its tasks go on.\n>");
    user.types("y\r");
    assert_eq!(model.asked().news(), "Interrupted.\ny");
    assert!(!user.has("ran"));
}

#[test]
fn an_urgent_notice_does_not_wait_for_a_slow_model() {
    let (user, model) = chat(&["--yes"]);
    user.types("go\r");
    let mut alarm = gated("fire");
    alarm["notify"] = "interrupt".into();
    model.asked().start(alarm);
    let _unanswered = model.asked();
    user.touches("fire");
    model.asked().told("completed");
}

#[test]
fn a_model_error_ends_only_the_turn() {
    let (user, model) = chat(&[]);
    user.types("one\r");
    model.asked().fail("out of credit");
    user.sees("out of credit");
    user.types("two\r");
    assert_eq!(model.asked().news(), "one\ntwo");
}

#[test]
fn a_command_cannot_read_the_models_key() {
    let (user, model) = chat(&["--yes"]);
    user.types("go\r");
    model.asked().start(json!({ "command": "echo key=$OPENAI_API_KEY.", "yield_ms": 60_000 }));
    model.asked().told("key=.");
}

#[test]
fn a_compacted_transcript_still_names_the_live_tasks() {
    let (user, model) = chat(&["--yes", "--max-messages", "4"]);
    user.types("go\r");
    model.asked().start(gated("never"));
    let asked = model.asked();
    let id = asked.task_id();
    asked.say("Started.");
    for message in ["one\r", "two\r"] {
        user.types(message);
        model.asked().say("Noted.");
    }
    user.types("three\r");
    let asked = model.asked();
    assert!(asked.messages.iter().all(|message| message["role"] != "tool"));
    assert!(asked.prompt().contains(&id), "{}", asked.prompt());
}

#[test]
fn leaving_stops_every_task() {
    let (mut user, model) = chat(&["--yes"]);
    user.types("go\r");
    model.asked().start(server());
    model.asked().told("matched").say("It is up.");
    assert_eq!(user.processes(), 2);
    assert!(user.leaves());
    assert_eq!(user.processes(), 0);
}
