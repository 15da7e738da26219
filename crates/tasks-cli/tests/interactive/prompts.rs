//! Questions: how they are announced and answered, and what is kept of the answer.

use std::{fs, path::Path};

use serde_json::json;

use crate::{
    dialogue::Dialogue,
    support::{Lab, eventually, gate},
};

#[test]
fn a_shell_answers_in_one_call() {
    let lab = Lab::new();
    let mut shell = Dialogue::start(&lab, "PS1='$ ' bash --norc -i");
    shell.asks("$").say("sleep 0.2; echo $((6 * 7))").asks("42").say("exit 3").ends(3, "");
}

#[test]
fn a_question_is_announced_once_and_answered() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = format!("{}; read -p 'Overwrite? [y/N] ' a; echo \"got $a\"", gate("go"));
    let id = server.start_with(&command, json!({ "pty": true })).id;
    lab.touch("go");
    eventually("a notice", || !server.notices_of(&id).is_empty());
    assert!(server.call("get_task", json!({ "task_id": id })).text.contains("Overwrite? [y/N]"));
    let reply =
        server.call("send_input", json!({ "task_id": id, "text": "y", "yield_ms": 50_000 }));
    assert!(reply.status == "completed" && reply.output.contains("got y"), "{reply:?}");
    assert_eq!(server.notices_of(&id), ["input_required"]);
}

#[test]
fn a_password_is_not_kept() {
    fn holds(path: &Path, secret: &str) -> bool {
        match fs::read_dir(path) {
            Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), secret)),
            Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(secret),
        }
    }
    let lab = Lab::new();
    let mut login = Dialogue::start(&lab, r#"read -sp 'Password: ' word; echo "length ${#word}""#);
    login.asks("Password:").say("tr0ub4dor").ends(0, "length 9");
    let record = login.server.call("get_task", json!({ "task_id": login.reply.id }));
    assert!(!(record.text + &login.reply.text).contains("tr0ub4dor"));
    assert!(holds(&lab.state, "length 9") && !holds(&lab.state, "tr0ub4dor"));
}

#[test]
fn unknown_keys_and_signals_are_errors_that_list_the_known_ones() {
    let lab = Lab::new();
    let Dialogue { mut server, reply } = Dialogue::start(&lab, "read");
    let mut refusal =
        |field: &str| server.refusal("send_input", json!({ "task_id": reply.id, field: "hyper" }));
    assert!(refusal("keys").contains("enter, tab"));
    assert!(refusal("signal").contains("INT, TERM"));
}

#[test]
fn input_to_a_finished_task_is_an_error_that_gives_its_outcome() {
    let lab = Lab::new();
    let Dialogue { mut server, reply } = Dialogue::start(&lab, "exit 5");
    let refusal = server.refusal("send_input", json!({ "task_id": reply.id, "text": "y" }));
    assert!(refusal.contains("exit code 5"), "{refusal}");
}

#[test]
fn a_question_that_only_a_notice_has_told_ends_the_next_wait() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = format!("{}; read -p 'Name? '", gate("go"));
    let id = server.start_with(&command, json!({ "pty": true })).id;
    lab.touch("go");
    eventually("a notice", || !server.notices_of(&id).is_empty());
    assert!(!server.wait(&id).details.contains("timed out"));
    assert!(server.wait_with(&id, json!({ "timeout_ms": 1 })).details.contains("timed out"));
}

#[test]
fn a_question_ends_a_wait_for_all() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = format!("{}; read -p 'Name? '", gate("go"));
    let first = server.start_with(&command, json!({ "pty": true })).id;
    let second = server.start_with("true", json!({ "after": [first] })).id;
    let wait = json!({ "task_ids": [first, second], "all": true, "timeout_ms": 50_000 });
    let wait = server.begin("wait_for", wait);
    lab.touch("go");
    let reply = server.finish(wait);
    assert!(reply.status == "input_required" && !reply.text.contains("timed out"), "{reply:?}");
}

#[test]
fn a_question_holds_neither_the_last_answer_nor_details_of_its_own() {
    let lab = Lab::new();
    let mut form = Dialogue::start(&lab, "read -p 'a; exit code 0? '; read");
    assert!(!form.reply.details.contains("; exit code"), "{:?}", form.reply);
    let reply = &form.say("t0ken").asks("t0ken").reply;
    assert!(!reply.details.contains("t0ken"), "{reply:?}");
}

#[test]
fn a_response_is_no_echo_where_nothing_echoes() {
    let lab = Lab::new();
    for command in ["stty -icanon -echo; cat", "read -sn1 -p 'Pick: '; echo; echo $REPLY; read"] {
        let mut program = Dialogue::start(&lab, command);
        program.send(json!({ "text": "y", "enter": false, "wait_for": "^y" }));
        assert!(program.reply.details.contains("matched"), "{:?}", program.reply);
    }
}

#[test]
fn the_response_to_a_signal_begins_with_that_signal() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let command = "trap 'sleep 0.1; echo loaded 2' HUP; echo loaded 1; while :; do sleep 1; done";
    let id = server.run_with(command, json!({ "wait_for": "1" })).id;
    let hup = json!({ "task_id": id, "signal": "HUP", "wait_for": "loaded", "yield_ms": 50_000 });
    assert!(server.call("send_input", hup).output.contains("loaded 2"));
}
