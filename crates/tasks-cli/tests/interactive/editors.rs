//! Shells and REPLs whose line editors repaint what is typed.

use serde_json::json;

use crate::{
    dialogue::Dialogue,
    support::{Lab, e2e_tool},
};

/// Sends `input`, and checks that the wait for `DONE` outlasted the echo: the typed code makes the
/// file `ran` a moment later, and only then prints that word.
#[track_caller]
fn waits_past_the_echo(lab: &Lab, editor: &mut Dialogue, mut input: serde_json::Value) {
    input["wait_for"] = "DONE".into();
    let reply = &editor.send(input).reply;
    assert!(reply.details.contains("matched"), "{reply:?}");
    assert!(std::fs::remove_file(lab.dir.join("ran")).is_ok(), "the echo matched: {reply:?}");
    editor.until_it_asks();
}

/// `line` is code for [`waits_past_the_echo`], and `block` is such code on several lines.
fn repaints_are_no_match(program: &str, line: &str, block: &str) {
    let mut lab = Lab::new();
    lab.env.insert("RPROMPT".into(), "%~ %T".into());
    // Without this folder, fish starts by reading every manual page.
    std::fs::create_dir_all(lab.root.join(".cache/fish/generated_completions")).unwrap();
    let programs = e2e_tool("interactive/conda/bin");
    let mut editor = Dialogue::start(&lab, &format!("{}/{program}", programs.display()));
    let wider_than_the_terminal = format!("{line} # {} DONE", "x".repeat(150));
    // The second time, an editor may suggest the rest of the line from its history.
    for text in [&wider_than_the_terminal, line, line, block] {
        waits_past_the_echo(&lab, &mut editor, json!({ "text": text }));
    }
    let edited =
        json!({ "text": format!("{line}x"), "enter": false, "keys": ["backspace", "enter"] });
    waits_past_the_echo(&lab, &mut editor, edited);
    waits_past_the_echo(&lab, &mut editor, json!({ "keys": ["up", "enter"] }));
    editor.send(json!({ "text": line, "enter": false }));
    waits_past_the_echo(&lab, &mut editor, json!({ "enter": true }));
}

const SHELL_LINE: &str = "sleep 0.3; touch ran; echo DONE";
const SHELL_BLOCK: &str = "true DONE\nsleep 0.3\ntouch ran\necho DONE";
const PYTHON_LINE: &str = "import time; time.sleep(0.3); open('ran', 'w').close(); print('DONE')";
/// If this were indented twice, it would not compile.
const PYTHON_BLOCK: &str = "def f():\n    if 'DONE':\n        time.sleep(0.3)\n    \
    open('ran', 'w').close()\n\nf()\nprint('DONE')";

#[test]
#[ignore = "needs zsh"]
fn zsh_with_a_right_hand_prompt() {
    repaints_are_no_match("zsh -f -o interactive_comments", SHELL_LINE, SHELL_BLOCK);
}

#[test]
#[ignore = "needs fish"]
fn fish() {
    repaints_are_no_match("fish", SHELL_LINE, SHELL_BLOCK);
}

#[test]
#[ignore = "needs IPython"]
fn ipython() {
    repaints_are_no_match("ipython", PYTHON_LINE, PYTHON_BLOCK);
}

#[test]
#[ignore = "needs Python 3.13"]
fn python_3_13() {
    repaints_are_no_match("python3.13", PYTHON_LINE, PYTHON_BLOCK);
}
