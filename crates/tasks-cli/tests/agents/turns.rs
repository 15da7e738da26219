//! An agent that behaves: its answer, its events, its permissions and its end.

use serde_json::json;

use crate::{
    history, run, scripted, start_until,
    support::{BINARY, Lab, alive, eventually},
};

#[test]
fn messages_are_output_and_thoughts_and_tools_are_events() {
    let (mut server, _lab) = scripted("", "");
    let prompt = "think 'let me '; think look; say Looking.; tool ls completed 'two files'; \
        tool cat failed 'no such file'; update from_a_later_version $(text x); say 'There '; say are two.";
    let reply = run(&mut server, prompt);
    assert_eq!((&*reply.status, &*reply.output), ("completed", "Looking.\nThere are two.\n"));

    let history = history(&mut server, &reply.id);
    for (event_type, text) in [
        ("thought", "let me look"),
        ("tool_call", "ls"),
        ("observation", "two files"),
        ("error", "no such file"),
    ] {
        let shows = |line: &str| line.contains(event_type) && line.ends_with(text);
        assert!(history.lines().any(shows), "{event_type} {text}:\n{history}");
    }
}

#[test]
fn a_thought_shows_while_the_agent_is_still_at_it() {
    let (mut server, _lab) = scripted("", "");
    let arguments =
        json!({ "prompt": "think hmm hmm; await_cancel", "label": "slow", "yield_ms": 0 });
    let id = server.call("start_task", arguments).id;
    eventually("the thought", || history(&mut server, &id).contains("hmm hmm"));
}

#[test]
fn an_agent_gets_its_variables_the_servers_folder_and_an_owner_of_its_own() {
    let (mut server, lab) = scripted("", "env = { MOOD = 'calm' }");
    let reply = run(&mut server, "say $MOOD $PWD $TASKS_OWNER");
    assert!(reply.output.starts_with(&format!("calm {} ", lab.dir.display())), "{}", reply.output);
    assert!(reply.output.ends_with(&format!("/task:{}\n", reply.id)), "{}", reply.output);
}

#[test]
fn a_teammate_keeps_its_session_between_messages() {
    let (mut server, lab) = scripted("echo $$ >>pids", "");
    let first = json!({ "prompt": "kept=7; say noted", "keep_open": true, "yield_ms": 50_000 });
    let reply = server.call("start_task", first);
    assert_eq!((&*reply.status, &*reply.output), ("input_required", "noted\n"));

    let second = json!({ "task_id": reply.id, "text": "say it was $kept", "yield_ms": 50_000 });
    let reply = server.call("send_input", second);
    assert_eq!((&*reply.status, &*reply.output), ("input_required", "it was 7\n"));

    let end = json!({ "task_id": reply.id, "eof": true, "yield_ms": 50_000 });
    assert_eq!(server.call("send_input", end).status, "completed");
    assert!(alive(&lab.pids(1)).is_empty());
}

#[test]
fn permission_is_refused_unless_the_settings_allow_it() {
    let prompt = "ask 'delete it' allow_always reject_always allow_once reject_once";
    let (mut server, _lab) = scripted("", "");
    let reply = run(&mut server, prompt);
    assert_eq!(reply.output, "reject_once\n");
    assert!(history(&mut server, &reply.id).contains("permission refused: delete it"));
    assert_eq!(run(&mut server, "ask 'delete it' allow_once").output, "cancelled\n");

    let (mut server, _lab) = scripted("", "allow_permissions = true");
    assert_eq!(run(&mut server, prompt).output, "allow_once\n");
    assert_eq!(
        run(&mut server, "ask 'delete it' reject_once allow_always").output,
        "allow_always\n"
    );
}

#[test]
fn a_method_that_was_not_offered_is_not_found() {
    let (mut server, _lab) = scripted("", "");
    assert_eq!(run(&mut server, "read_file").output, "-32601\n");
}

#[test]
fn a_cancel_reaches_the_agent_keeps_its_words_and_ends_its_tree() {
    let (mut server, lab) = scripted("echo $$ >>pids; (setsid sleep 600 & echo $! >>pids)", "");
    let id = start_until(&mut server, "say so far; await_cancel && say , so good", "so far").id;
    let reply = server.call("cancel_task", json!({ "task_id": id }));
    assert_eq!(reply.status, "cancelled");
    assert!(alive(&lab.pids(2)).is_empty());
    let all = server.call("read_output", json!({ "task_id": id, "cursor": 0 }));
    assert_eq!(all.output.trim_end(), "so far, so good");
}

#[test]
fn what_a_finished_agent_left_running_is_stopped() {
    let (mut server, lab) = scripted("", "");
    let reply = run(&mut server, "(setsid sleep 600 & echo $! >>pids); say done");
    assert_eq!(reply.status, "completed");
    assert!(alive(&lab.pids(1)).is_empty());
}

#[test]
fn an_agent_dies_with_a_killed_server() {
    let (mut server, lab) = scripted("echo $$ >>pids; (setsid sleep 600 & echo $! >>pids)", "");
    start_until(&mut server, "say busy; sleep 600", "busy");
    let pids = lab.pids(2);
    server.kill();
    eventually("the agent's end", || alive(&pids).is_empty());
}

#[test]
fn agents_that_start_agents_stop_at_the_depth_limit_and_end_together() {
    let prelude = "level() { echo $$ >>pids; (setsid sleep 600 & echo $! >>pids); nest level; await_cancel; }";
    let (mut server, lab) = scripted(prelude, &format!("env = {{ TASKS = {BINARY:?} }}"));
    let id = server.call("start_task", json!({ "prompt": "level", "yield_ms": 0 })).id;
    eventually("the refusal of a fourth level", || lab.read("nested").contains("depth"));
    assert_eq!(alive(&lab.pids(6)).len(), 6);

    let reply = server.call("cancel_task", json!({ "task_id": id }));
    assert!(reply.details.contains("stopped 1 task of its own"), "{}", reply.text);
    assert_eq!(lab.processes(), [server.pid()]);
    assert!(lab.ls().iter().all(|task| task["status"] == "cancelled"), "{:?}", lab.ls());
}

#[test]
fn an_unknown_name_lists_the_configured_ones() {
    let (mut server, _lab) = scripted("", "[agents.other]\ncommand = 'true'");
    for arguments in [json!({ "prompt": "hi", "agent": "poet" }), json!({ "prompt": "hi" })] {
        let refusal = server.refusal("start_task", arguments);
        assert!(refusal.contains("use one of: other, scripted"), "{refusal}");
    }
}

#[test]
#[ignore = "needs python3"]
fn the_manuals_python_agent_works() {
    let script =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../tasks-subagent/examples/minimal_agent.py");
    for (allowed, answer) in [(false, "hello\n"), (true, "HELLO\n")] {
        let lab = Lab::new();
        let settings = format!("command = 'python3'\nargs = [{script:?}]");
        lab.config(format!("[agents.shouter]\n{settings}\nallow_permissions = {allowed}"));
        let reply = run(&mut lab.server(&[]), "hello");
        assert_eq!((&*reply.status, &*reply.output), ("completed", answer));
    }
}
