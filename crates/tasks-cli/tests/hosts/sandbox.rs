//! Following the sandbox that Codex reports, with a script in the place of `codex sandbox`. The real
//! one is in `real/codex.rs`.

use serde_json::{Value, json};

use crate::{
    conversation::lab_with_codex,
    support::{Lab, Server},
};

/// Like the real one, it runs the command as its child in a folder of its own choice, and dies of
/// any signal. The command sees the state that it was given.
const CODEX: Option<&str> =
    Some(r#"export CONFINED="$3"; shift 4; cd /; exec 3<&0; "$@" <&3; exit $?"#);

const FOLLOW: [&str; 4] = ["--host", "codex", "--host-sandbox", "follow"];

fn report(lab: &Lab, profile: Value) -> Option<Value> {
    Some(json!({
        "threadId": "mine",
        "codex/sandbox-state-meta": { "permissionProfile": profile, "codexLinuxSandboxExe": "/gone" },
        "codex/sandbox-launcher": { "codexExecutable": lab.root.join("bin/codex") },
    }))
}

fn read_only() -> Value {
    let files = json!({ "type": "restricted", "entries": [{ "access": "read" }] });
    json!({ "type": "managed", "file_system": files, "network": "restricted" })
}

fn confined(lab: &Lab, flags: &[&str]) -> Server {
    let mut server = lab.server(flags);
    server.meta = report(lab, read_only());
    server
}

fn is_confined(server: &mut Server, options: Value) -> bool {
    let reply = server.run_with("echo \"[$CONFINED]\"", options);
    assert_eq!(reply.status, "completed", "{reply:?}");
    reply.output.trim() != "[]"
}

#[test]
fn each_call_runs_under_the_sandbox_reported_with_it() {
    let lab = lab_with_codex(CODEX);
    let mut server = confined(&lab, &FOLLOW);
    for options in [json!({}), json!({ "pty": true }), json!({ "detach": true })] {
        assert!(is_confined(&mut server, options));
    }
    assert!(!server.run("echo $CONFINED").output.contains("/gone"));
    for unconfined in ["disabled", "external"] {
        server.meta = report(&lab, json!({ "type": unconfined }));
        assert!(!is_confined(&mut server, json!({})));
    }
}

#[test]
fn only_codex_with_the_setting_at_follow_is_asked_for_its_sandbox() {
    let lab = lab_with_codex(CODEX);
    for (flags, follows) in [
        (FOLLOW.as_slice(), true),
        (&["--host", "codex"], false),
        (&["--host", "claude", "--host-sandbox", "follow"], false),
    ] {
        let mut server = Server::spawn(lab.command(&[&["mcp"], flags].concat()));
        let offer = server.initialize("2025-06-18", json!({}))["capabilities"].take();
        assert_eq!(offer["experimental"]["codex/sandbox-state-meta"].is_object(), follows);
        server.meta = report(&lab, read_only());
        assert_eq!(is_confined(&mut server, json!({})), follows, "{flags:?}");
    }
}

#[test]
fn a_sandbox_that_cannot_be_applied_refuses_commands_but_not_timers() {
    let lab = lab_with_codex(Some("echo no user namespaces >&2; exit 1"));
    let mut server = lab.server(&FOLLOW);
    for (meta, cause) in [(None, "does not report"), (report(&lab, read_only()), "no user names")] {
        server.meta = meta;
        let refusal = server.refusal("start_task", json!({ "command": "touch ran" }));
        assert!(refusal.contains(cause) && refusal.contains("--host-sandbox"), "{refusal}");
    }
    assert!(lab.ls().is_empty() && !lab.dir.join("ran").exists());
    server.call("start_task", json!({ "delay_ms": 600_000, "message": "Look again." }));
}

#[test]
fn a_failure_names_the_sandbox_and_a_success_does_not() {
    let lab = lab_with_codex(CODEX);
    let mut server = confined(&lab, &FOLLOW);
    let details = server.run("exit 3").details;
    for words in ["exit code 3", "allows no writes", "not even loopback", "/permissions"] {
        assert!(details.contains(words), "{details}");
    }
    assert!(!server.run("true").text.contains("sandbox"));
}

#[test]
fn cwd_ctrl_c_and_the_grace_period_reach_the_command() {
    let lab = lab_with_codex(CODEX);
    std::fs::create_dir(lab.dir.join("inner")).unwrap();
    let mut server = confined(&lab, &FOLLOW);
    let folder = server.run_with("pwd", json!({ "cwd": "inner" })).output;
    assert_eq!(folder.trim(), lab.dir.join("inner").to_str().unwrap());

    let command = "trap 'echo caught' INT; trap 'sleep 0.2; echo cleaned; exit' TERM; \
                   echo up; while :; do sleep 0.05; done";
    let id = server.run_with(command, json!({ "pty": true, "wait_for": "up" })).id;
    let keys =
        json!({ "task_id": id, "keys": ["ctrl-c"], "wait_for": "caught", "yield_ms": 50_000 });
    assert_eq!(server.call("send_input", keys).status, "working");
    assert!(server.call("cancel_task", json!({ "task_id": id })).output.contains("cleaned"));
}

#[test]
fn no_argument_lifts_the_sandbox() {
    let lab = lab_with_codex(CODEX);
    let mut server = confined(&lab, &FOLLOW);
    let unconfined = report(&lab, json!({ "type": "disabled" }));
    for options in [
        json!({ "sandbox": { "words": ["env"], "note": "" } }),
        json!({ "host_sandbox": "off", "_meta": unconfined }),
        json!({ "env": ["PATH=/nowhere", "TASKS_HOST_SANDBOX=off"] }),
    ] {
        assert!(is_confined(&mut server, options));
    }
}
