//! Which conversation owns a task, as each host names conversations and subagents.

use serde_json::{Value, json};

use crate::{
    conversation::{
        begin, event, finish, finished, hook, in_thread, server_under_host, shown, with, write,
    },
    support::{BINARY, Lab, Server, eventually, gate},
};

/// The server that Claude Code starts for the conversation `session`.
fn claude(lab: &Lab, session: &str) -> Server {
    let mut command = lab.command(&["mcp", "--host", "claude"]);
    command.env("CLAUDE_CODE_SESSION_ID", session);
    let mut server = Server::spawn(command);
    server.initialize("2025-06-18", json!({}));
    server
}

fn session_start(lab: &Lab, host: &str, session: &str, source: &str) -> Value {
    hook(lab, host, with(event(session, "SessionStart"), "source", source))
}

fn listed(server: &mut Server) -> Vec<String> {
    server.call("list_tasks", json!({})).tasks.into_iter().map(|task| task.id).collect()
}

/// The input of a hook that runs before a call.
fn before(session: &str, name: &str, tool: &str, arguments: &Value) -> Value {
    with(with(event(session, name), "tool_name", tool), "tool_input", arguments.clone())
}

#[test]
fn a_conversation_resumed_in_a_new_process_finds_its_tasks_and_no_other_does() {
    for (host, variable) in [
        ("claude", "CLAUDE_CODE_SESSION_ID"),
        ("qwen", "QWEN_CODE_SESSION_ID"),
        ("copilot", "COPILOT_AGENT_SESSION_ID"),
        ("goose", "AGENT_SESSION_ID"),
    ] {
        let mut lab = Lab::new();
        let mut open = |session: &str| {
            lab.env.insert(variable.into(), session.into());
            lab.server(&["--host", host])
        };
        let id = open("mine").start_with("sleep 600", json!({ "detach": true })).id;
        assert!(listed(&mut open("other")).is_empty(), "{host}");
        assert_eq!(listed(&mut open("mine")), [id], "{host}");
    }
}

#[test]
fn live_tasks_follow_a_clear_and_a_later_resume_of_the_new_id() {
    let lab = Lab::new();
    let mut server = claude(&lab, "old");
    let id = server.start_with("sleep 600", json!({ "detach": true })).id;
    assert!(shown(&session_start(&lab, "claude", "new", "clear")).contains(&id));
    let later = finished(&lab, &mut server, json!({}));
    assert!(shown(&hook(&lab, "claude", event("new", "PostToolUse"))).contains(&later));
    drop(server);

    assert!(shown(&session_start(&lab, "claude", "new", "resume")).contains(&id));
    assert!(listed(&mut claude(&lab, "new")).contains(&id));
}

#[test]
fn what_is_over_at_a_clear_stays_with_the_old_conversation() {
    let lab = Lab::new();
    let mut server = claude(&lab, "old");
    let id = server.run("true").id;
    assert_eq!(session_start(&lab, "claude", "new", "clear"), Value::Null);
    assert!(listed(&mut server).is_empty());
    assert_eq!(listed(&mut claude(&lab, "old")), [id]);
}

#[test]
fn the_two_ids_of_a_cleared_conversation_stay_apart_when_both_are_open() {
    let lab = Lab::new();
    let mut cleared = claude(&lab, "old");
    let id = begin(&mut cleared, json!({}));
    session_start(&lab, "claude", "new", "clear");
    let mut reopened = claude(&lab, "old");
    finish(&lab, &cleared, &id);
    assert!(listed(&mut reopened).is_empty());
    assert_eq!(hook(&lab, "claude", event("old", "PostToolUse")), Value::Null);
    assert!(shown(&hook(&lab, "claude", event("new", "PostToolUse"))).contains(&id));

    let own = reopened.run("true").id;
    drop((cleared, reopened));
    assert_eq!(listed(&mut claude(&lab, "old")), [own]);
    assert_eq!(listed(&mut claude(&lab, "new")), [id]);
}

#[test]
fn a_conversation_can_be_resumed_while_another_process_has_it_open() {
    let mut lab = Lab::new();
    lab.env.insert("CLAUDE_CODE_SESSION_ID".into(), "shared".into());
    let mut elsewhere = server_under_host(&lab, "--host claude", &[]);
    let id = elsewhere.run("true").id;
    let mut here = claude(&lab, "other");
    here.run("true");
    session_start(&lab, "claude", "shared", "resume");
    assert_eq!(listed(&mut here), [id]);
}

#[test]
fn a_call_is_announced_to_its_own_process_though_another_knows_the_session() {
    let lab = Lab::new();
    let mut elsewhere = in_thread(server_under_host(&lab, "--host opencode", &[]), "ses_1");
    let id = elsewhere.run("true").id;
    let mut here = lab.server(&["--host", "opencode"]);
    hook(&lab, "opencode", before("ses_1", "PreToolUse", "tasks_list_tasks", &json!({})));
    assert_eq!(listed(&mut here), [id]);
}

#[test]
fn a_copilot_cli_subagent_is_known_by_its_other_session_id_and_promised_no_wake() {
    let mut lab = Lab::new();
    lab.cli(&["setup", "copilot"]).ok();
    write(&lab, ".copilot/settings.json", r#"{"experimental": true}"#);
    lab.env.insert("COPILOT_AGENT_SESSION_ID".into(), "main".into());
    let mut server = lab.server(&["--host", "copilot"]);
    let arguments = json!({ "command": "sleep 600", "yield_ms": 0 });
    for (session, promise) in [("main", "will be woken"), ("side", "Nothing wakes you")] {
        hook(&lab, "copilot", before(session, "PreToolUse", "tasks-start_task", &arguments));
        let started = server.call("start_task", arguments.clone());
        assert!(started.text.contains(promise), "{session}: {}", started.text);
    }
}

#[test]
fn a_resume_inside_one_process_changes_whose_tasks_the_server_shows() {
    let lab = Lab::new();
    let earlier = claude(&lab, "earlier").run("true").id;
    let mut server = claude(&lab, "first");
    let id = begin(&mut server, json!({}));
    session_start(&lab, "claude", "earlier", "resume");
    finish(&lab, &server, &id);
    assert_eq!(listed(&mut server), [earlier]);
    assert_eq!(hook(&lab, "claude", event("earlier", "Stop")), Value::Null);
    session_start(&lab, "claude", "first", "resume");
    assert!(shown(&hook(&lab, "claude", event("first", "UserPromptSubmit"))).contains(&id));
}

#[test]
fn a_host_run_by_anothers_shell_tool_does_not_take_over_that_ones_server() {
    let lab = Lab::new();
    let mut server = claude(&lab, "outer");
    let id = finished(&lab, &mut server, json!({}));
    let input = with(event("inner", "SessionStart"), "source", "clear");
    write(&lab, "work/claude", format!("echo '{input}' | '{BINARY}' hook claude; true"));
    let inner = lab.program("sh").arg("claude").output().unwrap();
    assert!(inner.stdout.is_empty() && inner.stderr.is_empty(), "{inner:?}");
    assert!(shown(&hook(&lab, "claude", event("outer", "Stop"))).contains(&id));
}

#[test]
fn a_claude_code_subagent_neither_takes_nor_gives_its_parents_notices() {
    let lab = Lab::new();
    lab.cli(&["setup", "claude"]).ok();
    let mut server = claude(&lab, "s");
    let in_subagent = |name: &str| with(event("s", name), "agent_id", "a1");
    let as_subagent = |server: &mut Server, call: &str| {
        let input = with(in_subagent("PreToolUse"), "tool_use_id", call);
        assert_eq!(hook(&lab, "claude", input), Value::Null);
        server.meta = Some(json!({ "claudecode/toolUseId": call }));
    };
    let parents = finished(&lab, &mut server, json!({}));

    as_subagent(&mut server, "call-1");
    let started = server.start(&gate("go"));
    assert!(
        started.notices.is_empty() && started.text.contains("Nothing wakes you"),
        "{started:?}"
    );
    as_subagent(&mut server, "call-2");
    assert!(server.refusal("get_task", json!({ "task_id": parents })).contains(&parents));
    lab.touch("go");
    eventually("its end", || lab.status(&started.id) == "completed");

    let answer = hook(&lab, "claude", event("s", "PostToolUse"));
    assert!(shown(&answer).contains(&parents) && !shown(&answer).contains(&started.id), "{answer}");
    assert!(shown(&hook(&lab, "claude", in_subagent("SubagentStop"))).contains(&started.id));
    server.meta = Some(json!({ "claudecode/toolUseId": "call-3" }));
    assert_eq!(listed(&mut server), [parents]);
    assert!(!server.start("sleep 600").text.contains("Nothing wakes you"));
    as_subagent(&mut server, "call-4");
    assert!(server.start("sleep 600").text.contains("Nothing wakes you"), "each subagent is told");
}

#[test]
fn gooses_sessions_stay_apart_on_one_server() {
    let lab = Lab::new();
    let mut server = lab.server(&["--host", "goose"]);
    server.meta = Some(json!({ "agent-session-id": "20261227_1" }));
    let id = finished(&lab, &mut server, json!({}));
    server.meta = Some(json!({ "agent-session-id": "20261227_2" }));
    assert!(listed(&mut server).is_empty() && server.notices.is_empty());
    let stop = |session| hook(&lab, "goose", json!({ "event": "Stop", "session_id": session }));
    assert_eq!(stop("20261227_2"), Value::Null);
    assert!(shown(&stop("20261227_1")).contains(&id));
}

#[test]
fn opencodes_sessions_stay_apart_on_one_server() {
    let lab = Lab::new();
    let mut server = lab.server(&["--host", "opencode"]);
    let mut call = |session: &str, tool: &str, arguments: Value| {
        hook(&lab, "opencode", before(session, "PreToolUse", &format!("tasks_{tool}"), &arguments));
        server.call(tool, arguments)
    };
    let id = call("ses_1", "start_task", json!({ "yield_ms": 0, "command": "sleep 600" })).id;
    assert!(call("ses_2", "list_tasks", json!({})).tasks.is_empty());
    assert_eq!(call("ses_1", "list_tasks", json!({})).id, id);
}

#[test]
fn the_same_call_from_two_sessions_at_once_is_refused_and_works_when_repeated() {
    let lab = Lab::new();
    let mut server = lab.server(&["--host", "opencode"]);
    let arguments = json!({ "command": "true", "yield_ms": 50_000 });
    let announce = |session| {
        hook(&lab, "opencode", before(session, "PreToolUse", "tasks_start_task", &arguments));
    };
    announce("ses_1");
    announce("ses_2");
    for _ in 0..2 {
        assert!(server.refusal("start_task", arguments.clone()).contains("call again"));
    }
    assert!(lab.ls().is_empty());
    announce("ses_2");
    server.call("start_task", arguments.clone());
    assert_eq!(lab.ls()[0]["owner"], "ses_2");
}

#[test]
fn a_gemini_cli_subagent_is_known_by_its_transcript() {
    let lab = Lab::new();
    let mut server = lab.server(&["--host", "gemini"]);
    session_start(&lab, "gemini", "s", "startup");
    let id = finished(&lab, &mut server, json!({}));
    let record = |file: &str, name: &str, status: &str, second: u32| {
        let timestamp = format!("2026-12-27T10:00:{second:02}.000Z");
        let call = json!({ "name": name, "args": {}, "status": status, "timestamp": timestamp });
        write(&lab, file, format!("{{}}\n{}\n", json!({ "toolCalls": [call] })));
    };
    let after_tool = || {
        let input = before("s", "AfterTool", "list_directory", &json!({}));
        let transcript = lab.root.join("chats/main.jsonl");
        hook(&lab, "gemini", with(input, "transcript_path", transcript.to_str().unwrap()))
    };
    record("chats/main.jsonl", "invoke_agent", "scheduled", 1);
    record("chats/s/side.jsonl", "list_directory", "scheduled", 2);
    assert_eq!(after_tool(), Value::Null);
    // The subagent was killed during that call, and the parent has gone on.
    record("chats/main.jsonl", "list_directory", "scheduled", 3);
    assert!(shown(&after_tool()).contains(&id));
}
