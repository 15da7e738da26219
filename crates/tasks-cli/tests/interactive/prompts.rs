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
