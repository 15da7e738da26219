//! The real Claude Code.

use serde_json::{Value, json};

use super::{
    harness::{Harness, isolated, npm_arch},
    model::{Dialect, Request},
    scenarios::{OwnTool, SUBAGENT_PROMPT, outcomes},
};
use crate::{
    conversation::{read, write},
    support::{e2e_tool, gate},
};

const SETTINGS: &str = ".claude/settings.json";

const SHELL: OwnTool = |request| request.call("Bash", json!({ "command": "ls" }));
const SUBAGENT: [OwnTool; 3] = [
    |request| request.call("Agent", json!({ "description": "Side", "prompt": SUBAGENT_PROMPT })),
    SHELL,
    |request| request.say("The side job is done."),
];

/// Claude Code after `install`, with the user's answers to its first questions.
fn harness_after(install: fn(&Harness)) -> Harness {
    let mut harness = Harness::new(Dialect::Messages);
    harness.set("ANTHROPIC_BASE_URL", &harness.model.url.clone());
    harness.set("ANTHROPIC_AUTH_TOKEN", "dummy");
    harness.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    install(&harness);
    let project = json!({ harness.lab.dir.to_str().unwrap(): { "hasTrustDialogAccepted": true } });
    let permissions = json!({ "allow": ["mcp__tasks"], "defaultMode": "default" });
    for (file, key, value) in [
        (".claude.json", "hasCompletedOnboarding", json!(true)),
        (".claude.json", "hasSeenAutoDefaultNudge", json!(true)),
        (".claude.json", "projects", project),
        (SETTINGS, "permissions", permissions),
    ] {
        let mut data: Value = serde_json::from_str(&read(&harness.lab, file)).unwrap();
        data[key] = value;
        write(&harness.lab, file, data.to_string());
    }
    harness
}

fn set_up() -> Harness {
    harness_after(|harness| drop(harness.lab.cli(&["setup", "claude"]).ok()))
}

fn launch(harness: &Harness, arguments: &str) {
    let path = format!("hosts/node_modules/@anthropic-ai/claude-code-linux-{}/claude", npm_arch());
    harness.launch(&e2e_tool(&path), arguments);
}

/// Starts it at the terminal, and waits until it has our server.
fn open(harness: &Harness, arguments: &str) {
    launch(harness, arguments);
    harness.until("the prompt", |screen| screen.contains("manual mode on"));
    harness
        .until("the server", |_| harness.lab.cli(&["doctor", "claude"]).ok().contains("1 server"));
    harness.stays_idle();
}

fn first_turn(harness: &Harness) -> Request {
    open(harness, "--permission-mode default");
    harness.type_line("go ahead");
    harness.first_request(true)
}

fn shows_no_hook_error(harness: &Harness) {
    let history = harness.history().to_lowercase();
    assert!(!history.contains("error") && !history.contains("hook feedback"), "{history}");
}

fn leave(harness: &Harness) {
    harness.type_line("/exit");
    harness.exits_with_zero();
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn headless_claude_code_gets_each_outcome_once_and_its_tasks_back_on_resume() {
    isolated(|| {
        let harness = set_up();
        launch(&harness, "-p go");
        let request = harness.outcome_comes_during_the_turn(harness.first_request(false), SHELL);
        let request = harness.outcome_keeps_the_turn_open(request);
        let request = harness.outcome_comes_with_another_result(request);
        let (request, cursor) = harness.the_largest_page_arrives_whole(request);
        assert!(cursor > 65_500, "{cursor}");
        let request = harness.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        harness.leaves_a_job(request, &["build", "lint", "fetch", "beside", "parents"]);
        launch(&harness, "-p --continue again");
        harness.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn claude_code_with_streamed_input_is_woken_but_not_promised_that() {
    isolated(|| {
        let harness = set_up();
        let prompt = json!({ "type": "user", "message": { "role": "user", "content": "go" } });
        // Without a terminal for its input, which stays open.
        let script = format!("(echo '{prompt}'; sleep 600) | \"$@\"");
        write(&harness.lab, "work/feed", script);
        let claude =
            format!("hosts/node_modules/@anthropic-ai/claude-code-linux-{}/claude", npm_arch());
        let flags = "-p --verbose --input-format stream-json --output-format stream-json";
        harness
            .launch("/bin/sh".as_ref(), &format!("feed {} {flags}", e2e_tool(&claude).display()));
        harness.start(harness.first_request(false), "deploy").say("Resting now.");
        harness.stays_idle();
        harness.finish("deploy");
        harness.request_with_outcome("deploy");
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn claude_code_at_the_terminal_gets_each_outcome_once_by_every_route() {
    isolated(|| {
        let harness = set_up();
        let request = harness.outcome_wakes_the_idle_host(first_turn(&harness));
        let request = harness.outcome_comes_during_the_turn(request, SHELL);
        let request = harness.outcome_keeps_the_turn_open(request);
        let request = harness.outcome_comes_with_another_result(request);
        let request = harness.outcome_comes_with_the_next_message(request);
        let request = harness.outcomes_wake_after_esc(request, &["Escape"]);
        let (request, _) = harness.the_largest_page_arrives_whole(request);
        let request = harness.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);

        // A question goes to the model, and opens no dialog for the user.
        let command = "python3 -c 'print(input(\"Name? \").upper())'";
        let asks = json!({ "command": command, "pty": true, "label": "asks", "yield_ms": 60_000 });
        request.call_ours("start_task", asks);
        let request = harness.request();
        let answer =
            json!({ "task_id": harness.task("asks")["id"], "text": "quiet", "yield_ms": 60_000 });
        request.call_ours("send_input", answer);
        let request = harness.request();
        assert!(request.body.contains("QUIET") && outcomes(&request, "silent") == 0);

        let told =
            ["deploy", "build", "lint", "fetch", "docs", "first", "second", "beside", "parents"];
        harness.nothing_comes_twice(request, &told);
        shows_no_hook_error(&harness);
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn claude_code_is_woken_after_an_esc_during_the_start_of_its_only_task() {
    isolated(|| {
        let harness = set_up();
        let command = format!("{}; echo slow-gave-$((6 * 7))", gate("slow"));
        let slow = json!({ "command": command, "label": "slow", "yield_ms": 100_000 });
        first_turn(&harness).call_ours("start_task", slow);
        harness.until("the task", |_| !harness.lab.ls().is_empty());
        harness.stays_idle();
        harness.tmux(&["send-keys", "Escape"]);
        harness.until("the interruption", |screen| screen.contains("Interrupted"));
        harness.stays_idle();
        harness.finish("slow");
        harness.nothing_comes_twice(harness.request_with_outcome("slow"), &["slow"]);
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn claude_code_keeps_its_tasks_through_compact_clear_and_resume() {
    isolated(|| {
        let harness = set_up();
        let mut request = first_turn(&harness);
        for name in ["compacted", "cleared", "away", "resumed"] {
            request = harness.start_with(request, name, json!({ "detach": true }));
        }
        harness.end_turn(request, "All are running.");

        harness.type_line("/compact");
        harness.until("the compaction", |screen| screen.contains("Compacted"));
        harness.stays_idle();
        harness.finish("compacted");
        let request = harness.request_with_outcome("compacted");
        harness.is_reminded(&request, "cleared");
        harness.nothing_comes_twice(request, &["compacted"]);

        harness.type_line("/clear");
        harness.until("an empty screen", |screen| !screen.contains("All done."));
        harness.stays_idle();
        harness.finish("cleared");
        let request = harness.request_with_outcome("cleared");
        harness.is_reminded(&request, "away");
        harness.end_turn(request, "Noted.");
        harness.type_line("go on");
        let request = harness.outcome_comes_during_the_turn(harness.request(), SHELL);
        let request = harness.outcome_keeps_the_turn_open(request);
        let request = harness.outcome_comes_with_another_result(request);
        let request = harness.outcome_comes_with_the_next_message(request);
        harness.nothing_comes_twice(request, &["cleared", "build", "lint", "fetch", "docs"]);
        shows_no_hook_error(&harness);
        leave(&harness);

        // What ended meanwhile starts no turn, and outlasts a visit in which nothing is said.
        harness.finish("away");
        open(&harness, "--continue");
        leave(&harness);
        open(&harness, "--continue");
        harness.stays_idle();
        harness.finish("resumed");
        let request = harness.request_with_outcome("resumed");
        harness.nothing_comes_twice(request, &["cleared", "away", "resumed"]);
        shows_no_hook_error(&harness);
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn claude_code_works_as_release_1_set_it_up() {
    isolated(|| {
        let harness = harness_after(|harness| harness.lab.set_up_as_release_1("claude"));
        let request = harness.outcome_wakes_the_idle_host(first_turn(&harness));
        let request = harness.outcome_comes_during_the_turn(request, SHELL);
        let request = harness.outcome_keeps_the_turn_open(request);
        harness.nothing_comes_twice(request, &["deploy", "build", "lint"]);
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn the_rules_that_setup_advises_let_claude_code_only_read() {
    isolated(|| {
        let harness = set_up();
        let rules = harness.advised_rules("claude");
        let mut settings: Value = serde_json::from_str(&read(&harness.lab, SETTINGS)).unwrap();
        settings["permissions"]["allow"] = serde_json::from_str(&rules).unwrap();
        write(&harness.lab, SETTINGS, settings.to_string());
        launch(&harness, "-p go");
        harness.may_only_read();
    });
}
