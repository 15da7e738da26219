//! Node's menus, text boxes and spinners.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::json;

use crate::{
    dialogue::Dialogue,
    support::{Lab, e2e_tool},
};

/// Runs a file of `scripts` or of an installed package.
fn node(lab: &Lab, script: &str) -> Dialogue {
    symlink(e2e_tool("interactive/node_modules"), lab.dir.join("node_modules")).unwrap();
    if !script.starts_with("node_modules") {
        let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interactive/scripts");
        fs::copy(scripts.join(script), lab.dir.join(script)).unwrap();
    }
    Dialogue::start(lab, &format!("{} {script}", e2e_tool("interactive/conda/bin/node").display()))
}

#[track_caller]
fn assert_question(dialogue: &Dialogue, question: &str) {
    let reply = &dialogue.reply;
    assert!(reply.details.contains(&format!("asks \"{question}\"")), "{reply:?}");
}

#[test]
#[ignore = "needs Ink"]
fn ink_takes_a_name_and_a_choice() {
    let lab = Lab::new();
    let mut ink = node(&lab, "ink.mjs");
    assert_question(ink.asks("Name:").say("ada"), "Pick a fruit, ada ❯ apple");
    assert_question(ink.send(json!({ "keys": ["down", "down", "down"] })), "Pick a fruit, ada ❯ d");
    assert_eq!(ink.reply.output.matches("banana").count(), 1, "{:?}", ink.reply);
    ink.send(json!({ "keys": ["up", "up", "enter"] })).ends(0, "ada chose banana");
}

#[test]
#[ignore = "needs ora"]
fn ora_erases_only_its_own_wide_frames() {
    let lab = Lab::new();
    let mut ora = node(&lab, "ora.mjs");
    // It reads its input while it spins, to drop it, which a slow run may take for a question.
    ora.server.wait_with(&ora.reply.id, json!({ "pattern": "built" }));
    let all = ora.server.call("read_output", json!({ "task_id": ora.reply.id, "cursor": 0 }));
    assert_eq!(all.output, "error: one\nerror: two\n✔ built\n");
}

#[test]
#[ignore = "needs create-vite"]
fn create_vite_takes_a_name_and_a_framework() {
    let lab = Lab::new();
    let mut vite = node(&lab, "node_modules/create-vite/index.js");
    vite.asks("Project name").send(json!({ "text": "demo", "enter": false }));
    assert_eq!(vite.reply.output, "│  demo█\n");
    assert_question(vite.press("enter"), "◆ Select a framework: ● Vanilla");
    assert_question(
        vite.send(json!({ "keys": ["down", "down"] })),
        "◆ Select a framework: ● React",
    );
    assert_eq!(vite.reply.output.matches("Svelte").count(), 1, "{:?}", vite.reply);
    vite.send(json!({ "keys": ["up", "enter"] })).asks("│  Vue\n");
    assert_question(&vite, "◆ Select a variant: ● TypeScript");
}
