//! How a model and a person see steps.

use serde_json::json;

use crate::{
    await_steps, get, lab_with, steps_of,
    support::{Lab, Server, eventually, gate},
};

/// A script with a step that has completed, one that has failed, and one whose own step runs.
fn script(server: &mut Server) -> String {
    let script = format!(
        "tasks step --label good -- true; tasks step --label bad -- 'echo why; exit 4'
        tasks step --label outer -- tasks step --label inner -- '{}'",
        gate("go")
    );
    let id = server.start_with(&script, json!({ "label": "all" })).id;
    await_steps(server, &id, "1 completed, 1 working, 1 failed");
    await_steps(server, "outer", "1 working");
    id
}

#[test]
fn the_model_sees_steps_under_their_script_and_gets_one_notice() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = script(&mut server);
    let text = get(&mut server, &id).text;
    let lines: Vec<_> = text.lines().skip_while(|line| *line != "live steps:").take(5).collect();
    assert!(lines[1].ends_with("; outer") && lines[2].ends_with("; inner"), "{text}");
    assert!(
        lines[3] == "failed steps:"
            && lines[4].contains("failed; exit code 4")
            && !text.contains("; good\n"),
        "{text}"
    );
    let list = server.call("list_tasks", json!({}));
    assert_eq!((list.tasks.len(), &*list.field("steps")), (1, "1 completed, 1 working, 1 failed"));

    let bad = json!({ "task_id": steps_of(&lab, &id)[1]["id"] });
    assert_eq!(server.call("read_output", bad.clone()).output, "why\n");
    assert_eq!(server.call("read_output", bad).output, "", "it has been read");
    assert!(get(&mut server, "outer").field("processes").contains("bash"));

    lab.touch("go");
    let notice = server.call("wait_for", json!({ "timeout_ms": 50_000 }));
    assert!(notice.text.contains("\nsteps: 2 completed, 1 failed\n"), "{notice:?}");
    assert_eq!((server.notices_of(&id).len(), server.notices.len()), (1, 1));
}

#[test]
fn a_person_sees_a_tree_and_one_task_in_the_status() {
    let lab = Lab::new();
    let mut server = lab.server(&["--owner", "me"]);
    script(&mut server);
    for words in [&["ls"][..], &["ls", "--owner", "me"]] {
        let table = lab.cli(words).ok();
        let column = table.find("LABEL").unwrap();
        let labels: Vec<_> = table.lines().skip(1).map(|row| &row[column..]).collect();
        assert_eq!(labels, ["all", "├─ good", "├─ bad", "└─ outer", "   └─ inner"], "{table}");
    }
    assert_eq!(lab.cli(&["status"]).ok(), "1 running\n");
    assert_eq!(server.run("tasks logs bad").output, "why\n");
}

#[test]
fn a_script_that_is_past_the_first_page_is_shown_above_its_steps() {
    let lab = lab_with("max_tasks = 1");
    let mut server = lab.server(&[]);
    let id = server.start("seq 51 | xargs -P51 -I@ tasks step -- sleep 600").id;
    await_steps(&mut server, &id, "1 working, 50 pending");
    assert!(lab.cli(&["ls"]).ok().lines().nth(1).unwrap().starts_with(&id));
}

#[test]
fn only_the_script_alerts() {
    let lab = lab_with("notify_command = 'cat >>alerts'");
    let id = lab.server(&[]).run("tasks step -- false").id;
    eventually("the alert", || lab.read("alerts").contains(&format!("\"id\":\"{id}\"")));
    assert_eq!(lab.read("alerts").lines().count(), 1);
}

#[test]
fn the_instructions_name_agents_only_if_there_are_any() {
    for (lab, has_agents) in [(Lab::new(), false), (lab_with(""), true)] {
        let mut server = Server::spawn(lab.command(&["mcp"]));
        let text = server.initialize("2025-06-18", json!({}))["instructions"].to_string();
        assert!(
            text.contains("tasks step") && text.contains("tasks agent") == has_agents,
            "{text}"
        );
    }
}
