//! An agent that crashes, hangs or writes garbage fails its own task, and says why.

use serde_json::json;

use crate::{
    history, run, scripted, start_until,
    support::{Lab, Reply, alive},
};

/// Adds the agent's pid to `pids`, and prints a cause on stderr that no label or prompt holds.
const PRINT_CAUSE: &str = "echo $$ >>pids; echo 'no API key' >&2";

#[track_caller]
fn assert_failed(reply: &Reply, lab: &Lab, cause: &str) {
    assert_eq!(reply.status, "failed", "{}", reply.text);
    assert!(reply.details.contains(cause), "{}", reply.text);
    assert!(reply.details.contains("no API key"), "{}", reply.text);
    assert!(alive(&lab.pids(1)).is_empty());
}

#[test]
fn each_fault_in_a_turn_is_named_and_keeps_the_partial_answer() {
    let (mut server, lab) = scripted(PRINT_CAUSE, "");
    for (fault, cause) in [
        ("exit 3", "exit code 3"),
        ("exit 0", "exit code 0"),
        ("kill -KILL $$", "signal KILL"),
        ("sleep 600 & exit 4", "exit code 4"),
        ("exec >&-; sleep 600", "closed its output"),
        ("echo Loading...; sleep 600", "not JSON-RPC: Loading..."),
        ("echo {}", "not JSON-RPC: {}"),
        ("cat /dev/zero", "over 8 MiB"),
        ("refuse log in first", "session/prompt failed: log in first"),
        ("reply {}", "bad answer to session/prompt"),
        ("id=99", "a request that was not made"),
        ("stop_reason=max_tokens", "max_tokens"),
    ] {
        let reply = run(&mut server, &format!("say so far; {fault}"));
        assert_failed(&reply, &lab, cause);
        assert_eq!(reply.output.trim_end(), "so far");
    }
    assert_eq!(run(&mut server, "say fine").status, "completed");
}

#[test]
fn each_fault_at_startup_is_named() {
    for (fault, settings, cause) in [
        ("exit 2", "", "exit code 2"),
        ("version=2", "", "protocol version 2"),
        ("sleep 600", "startup_timeout_ms = 3000", "did not answer initialize"),
    ] {
        let (mut server, lab) = scripted(&format!("{PRINT_CAUSE}; {fault}"), settings);
        assert_failed(&run(&mut server, "say hello"), &lab, cause);
    }
}

#[test]
fn an_agent_that_falls_silent_is_given_up() {
    let (mut server, lab) = scripted(PRINT_CAUSE, "silence_timeout_ms = 300");
    assert_failed(&run(&mut server, "sleep 600"), &lab, "silent for");
}

#[test]
fn an_agent_that_hangs_past_its_deadline_shows_its_stderr() {
    let (mut server, lab) = scripted(PRINT_CAUSE, "");
    let arguments = json!({ "prompt": "sleep 600", "timeout_ms": 3000, "yield_ms": 50_000 });
    assert_failed(&server.call("start_task", arguments), &lab, "deadline");
}

#[test]
fn an_agent_that_ignores_a_cancel_and_term_is_killed() {
    let (mut server, lab) = scripted("echo $$ >>pids; trap '' TERM", "");
    let id = start_until(&mut server, "say busy; sleep 600", "busy").id;
    assert_eq!(server.call("cancel_task", json!({ "task_id": id })).status, "cancelled");
    assert!(alive(&lab.pids(1)).is_empty());
}

#[test]
fn a_teammate_that_dies_between_turns_fails_at_once() {
    let (mut server, lab) = scripted(PRINT_CAUSE, "");
    let arguments = json!({ "prompt": "say ready", "keep_open": true, "yield_ms": 50_000 });
    let id = server.call("start_task", arguments).id;
    let pid = rustix::process::Pid::from_raw(lab.pids(1)[0] as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    assert_failed(&server.wait(&id), &lab, "signal TERM");
}

#[test]
fn an_agent_may_exit_as_soon_as_it_has_answered() {
    let (mut server, _lab) =
        scripted("once() { say done; reply '{\"stopReason\":\"end_turn\"}'; exit; }", "");
    assert_eq!(run(&mut server, "once").status, "completed");
}

#[test]
fn only_the_tail_of_a_flood_on_stderr_is_kept() {
    let (mut server, lab) = scripted(&format!("seq 500000 >&2; {PRINT_CAUSE}"), "");
    let reply = run(&mut server, "exit 1");
    assert_failed(&reply, &lab, "exit code 1");
    assert!(reply.text.len() < 1000, "{}", reply.text);
    assert!(history(&mut server, &reply.id).contains("stderr"));
}

#[test]
fn a_missing_program_is_named() {
    let lab = Lab::new();
    lab.config("[agents.ghost]\ncommand = 'no-such-agent'");
    let reply = run(&mut lab.server(&[]), "hello");
    assert_eq!(reply.status, "failed");
    assert!(reply.details.contains("no-such-agent"), "{}", reply.text);
}
