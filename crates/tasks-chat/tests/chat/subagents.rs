//! Subagents that run the host's own loop.

use serde_json::json;

use crate::{gated, server, user::chat};

/// The arguments of a subagent whose start returns only when it ends or asks.
fn subagent(prompt: &str) -> serde_json::Value {
    json!({ "prompt": prompt, "yield_ms": 60_000 })
}

#[test]
fn a_subagent_is_woken_by_its_own_task_and_its_answer_reaches_the_parent() {
    let (user, model) = chat(&["--yes"]);
    user.types("delegate\r");
    model.asked().start(subagent("build it"));
    let child = model.asked();
    assert_eq!(child.prompt(), "build it");
    child.start(gated("built"));
    model.asked().say("Building.");
    user.touches("built");
    model.asked().told("opened").say("It builds.");

    let parent = model.asked().told("completed").told("Building.\nIt builds.");
    assert_eq!(parent.prompt(), "delegate");
    assert!(!parent.news().contains("opened"), "the child's notice reached the parent");
    let id = parent.task_id();
    parent.call("get_task", [json!({ "task_id": id })]);
    model.asked().told("tool_call").told("observation");
}

#[test]
fn a_subagents_command_is_put_to_the_user() {
    let (user, model) = chat(&[]);
    user.types("delegate\r");
    model.asked().start(subagent("clean up"));
    user.sees_last("allow? [y/n]");
    user.types("y\r");
    model.asked().start(json!({ "command": "touch ran" }));
    user.sees("[chat/task:agent-");
    user.types("n\r");
    assert_eq!(model.asked().told("the user said no").prompt(), "clean up");
    assert!(!user.has("ran"));
}

#[test]
fn cancelling_a_parent_leaves_nothing_of_a_three_level_tree() {
    let (user, model) = chat(&["--yes"]);
    user.types("root\r");
    model.asked().start(json!({ "prompt": "level 1", "yield_ms": 0 }));
    let (first, second) = (model.asked(), model.asked());
    let (root, mut child) =
        if first.prompt() == "root" { (first, second) } else { (second, first) };
    for level in 1..=3 {
        assert_eq!(child.prompt(), format!("level {level}"));
        child.start(server());
        model.asked().told("matched").start(subagent(&format!("level {}", level + 1)));
        child = model.asked();
    }
    // The fourth level was refused, and the third is left in the middle of a model request.
    let _unanswered = child.told("depth");
    assert_eq!(user.processes(), 6);

    let id = root.task_id();
    root.call("cancel_task", [json!({ "task_id": id })]);
    let root = model.asked().told("cancelled").told("stopped 2 tasks of its own");
    assert_eq!((root.prompt(), user.processes()), ("root", 0));
}
