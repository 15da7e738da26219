//! What a wait for a pattern or a port reports.

use serde_json::json;

use crate::support::{Lab, gate};

#[test]
fn a_wait_reports_the_latest_match_and_uses_up_the_others() {
    for pty in [false, true] {
        let lab = Lab::new();
        let mut server = lab.server(&[]);
        let builds =
            format!("echo 0 errors; echo 1 errors; echo idle; {}; echo 2 errors", gate("go"));
        let more = json!({ "pty": pty, "wait_for": "idle" });
        let id = server.run_with(&format!("{builds}; sleep 600"), more).id;

        let old = server.wait_with(&id, json!({ "pattern": r"\d errors" }));
        assert!(old.details.contains("already shown"), "{old:?}");
        assert_eq!(old.field("matching line"), "1 errors");
        let none = server.wait_with(&id, json!({ "pattern": r"\d errors", "timeout_ms": 50 }));
        assert!(none.details.contains("timed out"), "{none:?}");
        lab.touch("go");
        let new = server.wait_with(&id, json!({ "pattern": r"\d errors" }));
        assert!(new.output == "2 errors\n" && !new.details.contains("already shown"), "{new:?}");
    }
}

#[test]
fn a_line_that_a_result_left_out_has_not_been_shown() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.run("seq 100000").id;
    for (line, is_shown) in [("1", true), ("50000", false), ("100000", true)] {
        let reply = server.wait_with(&id, json!({ "pattern": format!("^{line}$") }));
        assert_eq!(reply.field("matching line"), line);
        assert_eq!(reply.details.contains("already shown"), is_shown, "{reply:?}");
    }
}

#[test]
fn a_regex_feature_that_is_missing_is_named_before_anything_starts() {
    let lab = Lab::new();
    let start = json!({ "command": "touch started", "wait_for": "error(?!s: 0)" });
    assert!(lab.server(&[]).refusal("start_task", start).contains("look-ahead"));
    assert!(lab.ls().is_empty());
}

#[test]
fn a_wait_goes_on_while_what_the_command_left_running_lives() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let shell_is_gone = "while kill -0 $$ 2>/dev/null; do sleep 0.02; done; sleep 0.1";
    let daemon = format!("({shell_is_gone}; echo listening; {}; echo stopping) &", gate("go"));
    let started = server.run_with(&daemon, json!({ "wait_for": "listening" }));
    assert!(started.status == "completed" && started.details.contains("matched"), "{started:?}");

    let port = server.wait_with(&started.id, json!({ "port": 1, "timeout_ms": 50 }));
    assert!(port.details.contains("timed out"), "{port:?}");
    lab.touch("go");
    let ended = server.wait_with(&started.id, json!({ "pattern": "never" }));
    assert!(ended.output == "stopping\n" && !ended.details.contains("timed out"), "{ended:?}");
}

#[test]
fn a_pattern_sees_the_last_form_of_a_line_and_through_cleared_screens() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let draw = r"printf 'xxady\rre\n\033[H\033[2J\033[?1049hinside\033[?1049l'";
    let id = server.run_with(draw, json!({ "pty": true })).id;
    for (pattern, matches) in [("^ready$", true), ("^inside$", true), ("xx", false)] {
        let wait = server.wait_with(&id, json!({ "pattern": pattern }));
        let grep = server.call("read_output", json!({ "task_id": id, "grep": pattern }));
        assert_eq!((wait.details.contains("matched"), !grep.output.is_empty()), (matches, matches));
    }
}

#[test]
fn a_line_that_is_only_painted_again_is_no_new_match() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let frame = r"printf 'build finished\ntick %d\n' $((n++))";
    let frames = format!(r"while :; do {frame}; sleep 0.02; printf '\033[2A'; done");
    let id = server.run_with(&frames, json!({ "pty": true, "wait_for": "tick 3" })).id;
    assert!(
        server.wait_with(&id, json!({ "pattern": "finished" })).details.contains("already shown")
    );
    let again = server.wait_with(&id, json!({ "pattern": "finished", "timeout_ms": 200 }));
    assert!(again.details.contains("timed out"), "{again:?}");
}

/// Elsewhere a read with no prompt is not seen, so the response may be an editor's repaint.
#[cfg(target_os = "linux")]
#[test]
fn on_linux_a_response_that_looks_like_a_prompt_and_the_input_matches() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let id = server.run_with(r#"read line; echo "> $line""#, json!({ "pty": true })).id;
    let input = json!({ "task_id": id, "text": "ping", "wait_for": "> ping", "yield_ms": 50_000 });
    assert!(server.call("send_input", input).details.contains("matched"));
}

#[test]
fn the_notice_of_a_match_names_a_later_one() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    let builds = format!(r"{}; printf '0 errors\n1 errors\n'; sleep 600", gate("go"));
    server.start_with(&builds, json!({ "wait_for": r"\d errors" }));
    lab.touch("go");
    let text = server.call("wait_for", json!({ "timeout_ms": 50_000 })).text;
    assert!(text.contains("  0 errors\n  [later match] 1 errors\n"), "{text}");
}
