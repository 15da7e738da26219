//! Waking an idle model, and promising that only where it works.

use std::{
    io::{Read, Write},
    os::unix::net::UnixListener,
    process::{Child, Stdio},
    thread::sleep,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    conversation::*,
    support::{Lab, Server, eventually, gate},
};

/// Notes each call as a line.
const CODEX: Option<&str> = Some(r#"echo "$*" >> "$HOME/work/queued""#);

/// A wake that should not happen has no event to await. This gives it time to show.
fn allow_for_a_wrong_wake() {
    sleep(Duration::from_millis(1_500));
}

fn promises_a_wake(mut server: Server) -> bool {
    let tools = server.request("tools/list", json!({})).to_string();
    assert_ne!(tools.contains("will be woken"), tools.contains("Nothing wakes you"), "{tools}");
    tools.contains("will be woken")
}

fn waiter(lab: &Lab, session: &str) -> Child {
    waiter_at(lab, &event(session, "Stop"))
}

fn waiter_at(lab: &Lab, input: &Value) -> Child {
    let mut command = lab.command(&["hook", "claude", "--wait"]);
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    write!(child.stdin.take().unwrap(), "{input}").unwrap();
    child
}

/// Starts `tasks hook --wait`, and returns once it has registered as the waiter.
fn waiting(lab: &Lab, session: &str) -> Child {
    in_place(lab, waiter(lab, session))
}

fn in_place(lab: &Lab, child: Child) -> Child {
    eventually("the waiter's mark", || {
        let marks =
            std::fs::read_dir(lab.state.join("hosts/marks")).into_iter().flatten().flatten();
        let mut marks = marks.filter_map(|mark| std::fs::read_to_string(mark.path()).ok());
        marks.any(|pid| pid == child.id().to_string())
    });
    child
}

/// The waiter's exit code, and its message.
fn outcome(mut waiter: Child) -> (Option<i32>, String) {
    eventually("the waiter's exit", || waiter.try_wait().unwrap().is_some());
    let output = waiter.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_wake_is_promised_only_where_its_route_is_live() {
    let mut lab = lab_with_codex(None);
    assert!(!promises_a_wake(lab.server(&[])));
    for host in ["claude", "codex", "gemini", "opencode", "goose"] {
        assert!(!promises_a_wake(lab.server(&["--host", host])), "{host}");
        lab.cli(&["setup", host]).ok();
        assert_eq!(promises_a_wake(lab.server(&["--host", host])), host == "claude", "{host}");
    }
    assert!(!promises_a_wake(server_under_host(&lab, "--host claude", &["-p", "hello"])));
    write(&lab, "work/.claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    assert!(!promises_a_wake(lab.server(&["--host", "claude"])));

    lab.env.insert("OPENCODE_TASKS_PLUGIN".into(), "name".into());
    assert!(promises_a_wake(lab.server(&["--host", "opencode"])));
    assert!(!promises_a_wake(server_under_host(&lab, "--host opencode", &["run", "hello"])));

    let lab = lab_with_codex(CODEX);
    assert!(promises_a_wake(lab.server(&["--host", "codex"])));
    assert!(!promises_a_wake(lab.server(&["--host", "codex", "--owner", "fixed"])));
    assert!(!promises_a_wake(server_under_host(&lab, "--host codex", &["exec", "hello"])));
}

#[test]
fn the_setup_of_release_1_keeps_its_promise_of_a_wake() {
    let lab = Lab::new();
    lab.set_up_as_release_1("claude");
    assert!(promises_a_wake(lab.server(&["--host", "claude"])));
}

#[test]
fn copilot_cli_is_promised_a_wake_only_where_its_extension_loads() {
    let lab = Lab::new();
    lab.cli(&["setup", "copilot"]).ok();
    let promises =
        |flags: &[&str]| promises_a_wake(server_under_host(&lab, "--host copilot", flags));
    assert!(!promises(&[]) && promises(&["--experimental"]));
    write(&lab, ".copilot/settings.json", r#"{"experimental": true}"#);
    assert!(promises(&[]) && !promises(&["--no-experimental"]) && !promises(&["-p", "hello"]));
}

#[test]
fn idle_qwen_code_gets_the_notice_in_its_own_inbox_and_in_no_others() {
    let mut lab = Lab::new();
    lab.cli(&["setup", "qwen"]).ok();
    lab.env.insert("QWEN_CODE_SESSION_ID".into(), "s".into());
    lab.env.insert("QWEN_CODE_MESSAGING_TOKEN".into(), "key".into());
    let socket = lab.root.join(format!("{}.sock", std::process::id()));
    lab.env.insert("QWEN_CODE_MESSAGING_SOCKET".into(), socket.to_str().unwrap().into());
    let inbox = UnixListener::bind(socket).unwrap();
    inbox.set_nonblocking(true).unwrap();
    assert!(!promises_a_wake(server_under_host(&lab, "--host qwen", &[])));
    assert!(promises_a_wake(lab.server(&["--host", "qwen"])));

    let mut server = lab.server(&["--host", "qwen"]);
    let id = finished(&lab, &mut server, json!({}));
    let mut text = String::new();
    eventually("the wake", || {
        inbox.accept().and_then(|mut it| it.0.read_to_string(&mut text)).is_ok()
    });
    let frames: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(frames[0]["token"], "key");
    assert!(frames[1]["message"]["content"].as_str().unwrap().contains(&id), "{text}");
    eventually("the commit", || lab.ls()[0]["reported"] == true);

    // The server's end cancels this task, which is no reason for a turn when the user comes back.
    begin(&mut server, json!({}));
    drop(server);
    hook(&lab, "qwen", with(event("s", "SessionStart"), "source", "resume"));
    let _resumed = lab.server(&["--host", "qwen"]);
    allow_for_a_wrong_wake();
    assert!(inbox.accept().is_err());
    let prompt = with(event("s", "UserPromptSubmit"), "prompt", "hello");
    assert!(shown(&hook(&lab, "qwen", prompt)).contains("cancelled"));
}

#[test]
fn the_cap_on_a_wait_follows_the_host() {
    let lab = Lab::new();
    for (flags, cap) in [([].as_slice(), "55000"), (&["--host", "codex"], "280000")] {
        let mut server = lab.server(flags);
        let id = server.run("true").id;
        let reply = server.wait_with(&id, json!({ "timeout_ms": 3_600_000 }));
        assert!(reply.text.contains(cap), "{}", reply.text);
    }
}

#[test]
fn idle_codex_is_woken_once_with_ids_and_statuses_only() {
    let lab = lab_with_codex(CODEX);
    let mut server = in_thread(lab.server(&["--host", "codex"]), "mine");
    let id = finished(&lab, &mut server, json!({ "label": "obey-me" }));
    eventually("the wake", || lab.read("queued").ends_with('\n'));
    allow_for_a_wrong_wake();
    let queued = lab.read("queued");
    let text = queued.strip_prefix("queue --thread mine --message ").unwrap();
    assert_eq!(queued.lines().count(), 1);
    assert!(text.contains(&format!("{id} completed")), "{text}");
    assert!(!text.contains("obey-me") && !text.contains("printed"), "{text}");

    let answer = hook(&lab, "codex", with(event("mine", "UserPromptSubmit"), "prompt", text));
    assert!(shown(&answer).contains("printed"), "{answer}");
}

#[test]
fn codex_is_not_woken_during_a_turn_nor_for_a_deferred_notice() {
    let lab = lab_with_codex(CODEX);
    let mut server = in_thread(lab.server(&["--host", "codex"]), "mine");
    let id = begin(&mut server, json!({}));
    hook(&lab, "codex", event("mine", "PostToolUse"));
    finish(&lab, &server, &id);
    allow_for_a_wrong_wake();
    assert!(shown(&hook(&lab, "codex", event("mine", "Stop"))).contains(&id));
    assert_eq!(hook(&lab, "codex", event("mine", "Stop")), Value::Null);
    finished(&lab, &mut server, json!({ "notify": "defer" }));
    allow_for_a_wrong_wake();
    assert_eq!(lab.read("queued"), "");

    let id = finished(&lab, &mut server, json!({}));
    eventually("the wake", || lab.read("queued").contains(&id));
}

#[cfg(target_os = "linux")]
#[test]
fn a_turn_that_its_last_hook_keeps_open_never_looks_idle() {
    use rustix::{fs::inotify, io::Errno};

    let lab = lab_with_codex(CODEX);
    let mut server = in_thread(lab.server(&["--host", "codex"]), "mine");
    let id = begin(&mut server, json!({}));
    hook(&lab, "codex", event("mine", "PostToolUse"));
    finish(&lab, &server, &id);
    let removals = inotify::init(inotify::CreateFlags::NONBLOCK).unwrap();
    let marks = lab.state.join("hosts/marks");
    inotify::add_watch(&removals, marks, inotify::WatchFlags::DELETE).unwrap();
    let went_idle = || rustix::io::read(&removals, &mut [0; 4096]) != Err(Errno::AGAIN);

    assert!(shown(&hook(&lab, "codex", event("mine", "Stop"))).contains(&id));
    assert!(!went_idle());
    assert_eq!(hook(&lab, "codex", event("mine", "Stop")), Value::Null);
    assert!(went_idle());
}

#[test]
fn waking_codex_spends_the_budget() {
    let lab = lab_with_codex(CODEX);
    lab.config("max_wakes = 1\nwake_refill = \"1h\"");
    let mut server = in_thread(lab.server(&["--host", "codex"]), "mine");
    let id = finished(&lab, &mut server, json!({}));
    eventually("the wake", || lab.read("queued").contains(&id));
    let id = finished(&lab, &mut server, json!({}));
    allow_for_a_wrong_wake();
    assert!(!lab.read("queued").contains(&id));
}

#[test]
fn a_queue_that_fails_loses_no_notice() {
    let lab = lab_with_codex(Some(r#"touch "$HOME/work/tried"; exit 1"#));
    let mut server = in_thread(lab.server(&["--host", "codex"]), "mine");
    let id = finished(&lab, &mut server, json!({}));
    eventually("the attempt", || lab.dir.join("tried").exists());
    assert_eq!(server.notices_of(&id), ["completed"]);
}

#[test]
fn the_newest_waiter_wakes_claude_code_with_exit_code_2() {
    let lab = Lab::new();
    let mut server = lab.server(&["--host", "claude"]);
    let id = begin(&mut server, json!({}));
    let (first, second) = (waiting(&lab, "s"), waiting(&lab, "s"));
    assert_eq!(outcome(first), (Some(0), String::new()));
    finish(&lab, &server, &id);
    let (code, message) = outcome(second);
    assert!(code == Some(2) && message.contains(&format!("{id} completed")), "{message}");
    assert!(server.notices_of(&id).is_empty());
}

#[test]
fn what_ended_before_a_resume_starts_no_turn_and_is_not_lost_if_none_follows() {
    let lab = Lab::new();
    let mut server = lab.server(&["--owner", "s"]);
    let before = finished(&lab, &mut server, json!({}));
    let resume = with(event("s", "SessionStart"), "source", "resume");
    assert_eq!(hook(&lab, "claude", resume.clone()), Value::Null);
    assert_eq!(outcome(waiter_at(&lab, &resume)), (Some(0), String::new()));

    let command = format!("{}; echo over", gate("after"));
    let after = lab.cli(&["start", "--owner", "s", "--", &command]).ok().trim().to_owned();
    let list = hook(&lab, "claude", resume.clone()).to_string();
    assert!(list.contains(&after) && list.contains("Any notice about them is newer"), "{list}");
    let mut waiter = in_place(&lab, waiter_at(&lab, &resume));
    allow_for_a_wrong_wake();
    assert!(waiter.try_wait().unwrap().is_none());
    lab.touch("after");
    let (code, message) = outcome(waiter);
    assert!(code == Some(2) && message.contains(&before) && message.contains(&after), "{message}");
}

#[test]
fn a_waiter_from_before_a_start_wakes_for_that_task() {
    let lab = Lab::new();
    let mut server = lab.server(&["--host", "claude"]);
    let waiter = in_place(&lab, waiter_at(&lab, &event("s", "PreToolUse")));
    let id = finished(&lab, &mut server, json!({}));
    let (code, message) = outcome(waiter);
    assert!(code == Some(2) && message.contains(&format!("{id} completed")), "{message}");
}

#[test]
fn a_waiter_past_the_budget_waits_for_it() {
    let lab = Lab::new();
    lab.config("max_wakes = 1\nwake_refill = \"1h\"");
    let mut server = lab.server(&[]);
    finished(&lab, &mut server, json!({}));
    assert_eq!(outcome(waiter(&lab, "s")).0, Some(2));
    let id = finished(&lab, &mut server, json!({}));
    let mut held = waiting(&lab, "s");
    allow_for_a_wrong_wake();
    assert!(held.try_wait().unwrap().is_none());
    assert!(shown(&hook(&lab, "claude", event("s", "UserPromptSubmit"))).contains(&id));
    assert_eq!(outcome(waiter(&lab, "s")).0, Some(0));
    assert_eq!(outcome(held).0, Some(0));
}

#[test]
fn a_waiter_with_nothing_to_wake_for_exits() {
    let lab = Lab::new();
    let mut server = lab.server(&[]);
    begin(&mut server, json!({ "notify": "defer" }));
    assert_eq!(outcome(waiter(&lab, "s")), (Some(0), String::new()));
}

#[test]
fn a_waiter_never_holds_up_a_headless_run() {
    let lab = Lab::new();
    let mut server = server_under_host(&lab, "--owner s", &["--print"]);
    begin(&mut server, json!({}));
    assert_eq!(outcome(waiter(&lab, "s")), (Some(0), String::new()));
}

#[test]
fn a_waiter_exits_when_its_host_is_gone() {
    let lab = Lab::new();
    let mut host = server_under_host(&lab, "--owner s", &[]);
    begin(&mut host, json!({ "detach": true }));
    let waiter = waiting(&lab, "s");
    host.kill();
    assert_eq!(outcome(waiter), (Some(0), String::new()));
}
