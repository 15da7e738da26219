//! `tasks hook`, given each host's documented input.

use std::{fs, io::Write, process::Stdio};

use serde_json::{Value, json};

use crate::{
    conversation::{begin, event, finished, hook, in_thread, shown, with},
    support::Lab,
};

#[test]
fn a_hook_delivers_once_and_to_its_own_conversation() {
    let lab = Lab::new();
    let mut server = in_thread(lab.server(&[]), "mine");
    let id = finished(&lab, &mut server, json!({}));
    assert_eq!(hook(&lab, "codex", event("other", "PostToolUse")), Value::Null);
    let answer = hook(&lab, "codex", event("mine", "PostToolUse"));
    assert_eq!(answer["hookSpecificOutput"]["hookEventName"], "PostToolUse");
    assert!(shown(&answer).contains(&format!("{id} completed")), "{answer}");
    assert_eq!(hook(&lab, "codex", event("mine", "PostToolUse")), Value::Null);
    assert!(server.notices_of(&id).is_empty());
}

#[test]
fn a_notice_that_rode_on_a_result_does_not_come_by_hook() {
    let lab = Lab::new();
    let mut server = in_thread(lab.server(&[]), "mine");
    let id = finished(&lab, &mut server, json!({}));
    assert_eq!(server.notices_of(&id), ["completed"]);
    assert_eq!(hook(&lab, "codex", event("mine", "Stop")), Value::Null);
}

#[test]
fn a_hook_with_nothing_to_say_opens_no_registry_and_still_finds_a_dead_runner() {
    let lab = Lab::new();
    let mut server = in_thread(lab.server(&[]), "mine");
    let id = begin(&mut server, json!({}));
    let entries = || fs::read_dir(lab.state.join("run")).unwrap().count();
    let before = entries();
    for session in ["mine", "other"] {
        assert_eq!(hook(&lab, "codex", event(session, "PostToolUse")), Value::Null);
    }
    assert_eq!(entries(), before);

    server.kill();
    let answer = hook(&lab, "codex", event("mine", "PostToolUse"));
    assert!(shown(&answer).contains(&format!("{id} lost")), "{answer}");
}

#[test]
fn of_hooks_that_run_at_once_only_one_delivers() {
    let lab = Lab::new();
    let mut server = in_thread(lab.server(&[]), "mine");
    let id = finished(&lab, &mut server, json!({}));
    let answers = std::thread::scope(|scope| {
        let run = || hook(&lab, "codex", event("mine", "PostToolUse"));
        [(); 6].map(|()| scope.spawn(run)).map(|hook| hook.join().unwrap())
    });
    assert_eq!(answers.iter().filter(|answer| shown(answer).contains(&id)).count(), 1);
}

#[test]
fn a_pending_notice_keeps_the_turn_open() {
    for (host, input) in [
        ("codex", with(event("s", "Stop"), "stop_hook_active", false)),
        ("qwen", event("s", "Stop")),
        ("copilot", with(event("s", "Stop"), "stop_reason", "end_turn")),
        ("gemini", with(event("s", "AfterAgent"), "prompt_response", "Done.")),
        ("goose", json!({ "event": "Stop", "session_id": "s", "last_assistant_message": "Done." })),
    ] {
        let lab = Lab::new();
        let mut server = lab.server(&["--host", host]);
        let id = finished(&lab, &mut server, json!({}));
        let answer = hook(&lab, host, input.clone());
        assert!(answer["decision"] == "block" && shown(&answer).contains(&id), "{host}: {answer}");
        assert_eq!(hook(&lab, host, input), Value::Null);
    }
}

#[test]
fn claude_code_goes_on_without_a_block_which_it_would_show_as_an_error() {
    let lab = Lab::new();
    let mut server = lab.server(&["--host", "claude"]);
    let id = finished(&lab, &mut server, json!({}));
    let answer = hook(&lab, "claude", event("s", "Stop"));
    assert_eq!(answer["hookSpecificOutput"]["hookEventName"], "Stop");
    assert!(answer.get("decision").is_none() && shown(&answer).contains(&id), "{answer}");
    assert_eq!(hook(&lab, "claude", event("s", "Stop")), Value::Null);
}

#[test]
fn a_turn_is_not_kept_open_more_often_than_hosts_allow() {
    let lab = Lab::new();
    lab.config("max_wakes = 100");
    let mut server = lab.server(&["--host", "goose"]);
    let mut keeps_turn_open = || {
        let id = finished(&lab, &mut server, json!({}));
        (shown(&hook(&lab, "goose", event("s", "Stop"))).contains(&id), id)
    };
    assert!((0..7).all(|_| keeps_turn_open().0));
    let (is_open, id) = keeps_turn_open();
    assert!(!is_open);
    assert!(shown(&hook(&lab, "goose", event("s", "Stop"))).contains(&id), "in the next turn");
}

#[test]
fn copilot_cli_takes_context_at_the_top_and_none_from_claude_codes_hooks() {
    let mut lab = Lab::new();
    lab.env.insert("COPILOT_AGENT_SESSION_ID".into(), "s".into());
    let mut server = lab.server(&["--host", "copilot"]);
    let id = finished(&lab, &mut server, json!({}));
    assert_eq!(hook(&lab, "claude", event("s", "PostToolUse")), Value::Null);
    assert_eq!(hook(&lab, "copilot", event("after-clear", "PostToolUse")), Value::Null);
    let answer = hook(&lab, "copilot", event("s", "PostToolUse"));
    assert!(answer["additionalContext"].as_str().unwrap().contains(&id), "{answer}");
}

#[test]
fn qwen_codes_empty_prompt_after_a_tool_refills_no_wakes() {
    let lab = Lab::new();
    lab.config("max_wakes = 1\nwake_refill = \"1h\"");
    let mut server = lab.server(&["--host", "qwen"]);
    for (prompt, is_open) in [("go", true), ("", false), ("go on", true)] {
        hook(&lab, "qwen", with(event("s", "UserPromptSubmit"), "prompt", prompt));
        let id = finished(&lab, &mut server, json!({}));
        assert_eq!(shown(&hook(&lab, "qwen", event("s", "Stop"))).contains(&id), is_open);
    }
}

#[test]
fn each_event_during_a_turn_is_answered_under_its_own_name() {
    for (host, names) in [
        ("claude", ["PostToolUse", "PostToolUseFailure", "UserPromptSubmit"].as_slice()),
        ("gemini", &["AfterTool", "BeforeAgent"]),
    ] {
        let lab = Lab::new();
        let mut server = lab.server(&["--host", host]);
        for name in names {
            let id = finished(&lab, &mut server, json!({}));
            let answer =
                hook(&lab, host, with(event("s", name), "tool_response", "x".repeat(1 << 20)));
            assert_eq!(answer["hookSpecificOutput"]["hookEventName"], *name);
            assert!(shown(&answer).contains(&id), "{answer}");
        }
    }
}

#[test]
fn an_event_whose_answer_no_model_sees_takes_nothing() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = finished(&lab, &mut server, json!({}));
    for name in ["PostToolUse", "UserPromptSubmit", "SessionStart"] {
        assert_eq!(hook(&lab, "goose", json!({ "event": name, "session_id": "s" })), Value::Null);
    }
    assert_eq!(hook(&lab, "claude", event("s", "Notification")), Value::Null);
    let in_subagent = with(event("s", "PostToolUse"), "agent_id", "a1");
    assert_eq!(hook(&lab, "claude", in_subagent), Value::Null);
    assert_eq!(server.notices_of(&id), ["completed"]);
}

#[test]
fn a_deferred_notice_lets_the_turn_end_and_comes_with_the_next_message() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let silent = finished(&lab, &mut server, json!({ "notify": "never" }));
    let id = finished(&lab, &mut server, json!({ "notify": "defer" }));
    assert_eq!(hook(&lab, "claude", event("s", "Stop")), Value::Null);
    let answer = hook(&lab, "claude", event("s", "UserPromptSubmit"));
    assert!(shown(&answer).contains(&id) && !shown(&answer).contains(&silent), "{answer}");
}

#[test]
fn only_a_users_message_refills_the_wake_budget() {
    let lab = Lab::new();
    lab.config("max_wakes = 1\nwake_refill = \"1h\"");
    let mut server = lab.server(&[]);
    let mut keeps_turn_open = || {
        let id = finished(&lab, &mut server, json!({}));
        shown(&hook(&lab, "claude", event("s", "Stop"))).contains(&id)
    };
    let prompt =
        |text: &str| hook(&lab, "claude", with(event("s", "UserPromptSubmit"), "prompt", text));
    assert!(keeps_turn_open());
    for automatic in ["[tasks] Automatic", "<task-notification>x", "feedback: <task-notices>"] {
        prompt(automatic);
        assert!(!keeps_turn_open(), "{automatic}");
    }
    prompt("go on");
    assert!(keeps_turn_open());
    hook(&lab, "goose", json!({ "event": "UserPromptSubmit", "session_id": "s", "message": "hi" }));
    assert!(keeps_turn_open());
}

#[test]
fn live_tasks_are_listed_after_a_compaction_or_resume() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = begin(&mut server, json!({}));
    let start =
        |source: &str| hook(&lab, "claude", with(event("s", "SessionStart"), "source", source));
    assert_eq!(start("startup"), Value::Null);
    for source in ["compact", "resume", "clear"] {
        assert!(shown(&start(source)).contains(&format!("{id} working")), "{source}");
    }
}

#[test]
fn where_a_compaction_hook_cannot_speak_the_next_hook_lists_live_tasks() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = begin(&mut server, json!({}));
    let compress = |trigger: &str| {
        let answer = hook(&lab, "gemini", with(event("s", "PreCompress"), "trigger", trigger));
        assert_eq!(answer, Value::Null);
        hook(&lab, "gemini", event("s", "BeforeAgent"))
    };
    assert!(shown(&compress("manual")).contains(&id));
    assert_eq!(compress("auto"), Value::Null);
}

#[test]
fn a_resumed_conversation_hears_what_became_of_its_tasks() {
    let lab = Lab::new();
    let mut server = in_thread(lab.server(&[]), "mine");
    let id = finished(&lab, &mut server, json!({}));
    drop(server);
    let answer = hook(&lab, "codex", with(event("mine", "SessionStart"), "source", "resume"));
    assert!(shown(&answer).contains(&id), "{answer}");
}

#[test]
fn with_two_unnamed_conversations_under_one_host_nothing_is_delivered() {
    let lab = Lab::new();
    let (mut server, mut other) = (lab.server(&[]), lab.server(&[]));
    let id = finished(&lab, &mut server, json!({}));
    assert_eq!(hook(&lab, "gemini", event("s", "AfterTool")), Value::Null);
    other.kill();
    assert!(shown(&hook(&lab, "gemini", event("s", "AfterTool"))).contains(&id));
    drop(server);
    assert_eq!(fs::read_dir(lab.state.join("hosts/servers")).unwrap().count(), 0);
}

#[test]
fn a_hook_inside_a_task_reaches_no_other_conversation() {
    let lab = Lab::new();
    let mut server = in_thread(lab.server(&[]), "mine");
    let id = finished(&lab, &mut server, json!({}));
    let command =
        format!("echo '{}' | '{}' hook codex", event("mine", "Stop"), crate::support::BINARY);
    let reply = in_thread(lab.server(&[]), "other").run(&command);
    assert_eq!((reply.status.as_str(), reply.output.trim()), ("completed", ""));
    assert_eq!(server.notices_of(&id), ["completed"]);
}

#[test]
fn a_notice_that_the_host_did_not_read_stays_pending() {
    let lab = Lab::new();
    let mut server = in_thread(lab.server(&[]), "mine");
    let id = finished(&lab, &mut server, json!({}));
    let full = fs::File::create("/dev/full").unwrap();
    let mut command = lab.command(&["hook", "codex"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(full).stderr(Stdio::null()).spawn().unwrap();
    write!(child.stdin.as_ref().unwrap(), "{}", event("mine", "PostToolUse")).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(server.notices_of(&id), ["completed"]);
}

#[test]
fn bad_hook_input_never_blocks_the_host() {
    let lab = Lab::new();
    let good = event("s", "Stop").to_string();
    for (arguments, input) in [
        (["hook", "codex"].as_slice(), "not json"),
        (&["hook", "codex"], ""),
        (&["hook", "codex"], "[]"),
        (&["hook", "codex"], "{}"),
        (&["hook", "codex"], r#"{"hook_event_name": "Stop", "session_id": 7}"#),
        (&["hook", "claude", "--wait"], "not json"),
        (&["hook", "nobody"], &good),
        (&["hook", "codex", "--no-such-flag"], &good),
    ] {
        let run = lab.cli_with_input(arguments, input);
        assert_eq!((run.code, run.stdout.as_str()), (Some(1), ""), "{arguments:?} {input}");
        assert!(!run.stderr.is_empty());
    }
}

#[test]
fn before_any_server_has_run_a_hook_does_nothing() {
    let lab = Lab::new();
    assert_eq!(hook(&lab, "claude", event("s", "Stop")), Value::Null);
    assert!(!lab.state.exists());
}

#[test]
fn a_prompt_that_was_cut_inside_a_character_still_gets_its_notices() {
    let lab = Lab::new();
    let id = finished(&lab, &mut in_thread(lab.server(&[]), "mine"), json!({}));
    let input = r#"{"session_id":"mine","hook_event_name":"UserPromptSubmit","prompt":"\ud83d"}"#;
    assert!(lab.cli_with_input(&["hook", "codex"], input).ok().contains(&id));
}
