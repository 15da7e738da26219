//! The real Claude Code.

use serde_json::{Value, json};

use super::{
    model::{Dialect, Request},
    scenes::{OwnTool, SUBAGENT_PROMPT, outcomes},
    stage::{Stage, isolated, npm_arch},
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
fn stage_after(install: fn(&Stage)) -> Stage {
    let mut stage = Stage::new(Dialect::Messages);
    stage.set("ANTHROPIC_BASE_URL", &stage.model.url.clone());
    stage.set("ANTHROPIC_AUTH_TOKEN", "dummy");
    stage.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    install(&stage);
    let project = json!({ stage.lab.dir.to_str().unwrap(): { "hasTrustDialogAccepted": true } });
    let permissions = json!({ "allow": ["mcp__tasks"], "defaultMode": "default" });
    for (file, key, value) in [
        (".claude.json", "hasCompletedOnboarding", json!(true)),
        (".claude.json", "hasSeenAutoDefaultNudge", json!(true)),
        (".claude.json", "projects", project),
        (SETTINGS, "permissions", permissions),
    ] {
        let mut data: Value = serde_json::from_str(&read(&stage.lab, file)).unwrap();
        data[key] = value;
        write(&stage.lab, file, data.to_string());
    }
    stage
}

fn set_up() -> Stage {
    stage_after(|stage| drop(stage.lab.cli(&["setup", "claude"]).ok()))
}

fn launch(stage: &Stage, arguments: &str) {
    let path = format!("hosts/node_modules/@anthropic-ai/claude-code-linux-{}/claude", npm_arch());
    stage.launch(&e2e_tool(&path), arguments);
}

/// Starts it at the terminal, and waits until it has our server.
fn open(stage: &Stage, arguments: &str) {
    launch(stage, arguments);
    stage.until("the prompt", |screen| screen.contains("manual mode on"));
    stage.until("the server", |_| stage.lab.cli(&["doctor", "claude"]).ok().contains("1 server"));
    stage.stays_idle();
}

fn first_turn(stage: &Stage) -> Request {
    open(stage, "--permission-mode default");
    stage.type_line("go ahead");
    stage.first_request(true)
}

fn shows_no_hook_error(stage: &Stage) {
    let history = stage.history().to_lowercase();
    assert!(!history.contains("error") && !history.contains("hook feedback"), "{history}");
}

fn leave(stage: &Stage) {
    stage.type_line("/exit");
    stage.exits_well();
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn headless_claude_code_gets_each_outcome_once_and_its_tasks_back_on_resume() {
    isolated(|| {
        let stage = set_up();
        launch(&stage, "-p go");
        let request = stage.outcome_comes_during_the_turn(stage.first_request(false), SHELL);
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_rides_on_a_result(request);
        let (request, cursor) = stage.the_largest_page_arrives_whole(request);
        assert!(cursor > 65_500, "{cursor}");
        let request = stage.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        stage.leaves_a_job(request, &["build", "lint", "fetch", "beside", "parents"]);
        launch(&stage, "-p --continue again");
        stage.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn claude_code_with_streamed_input_is_woken_but_not_promised_that() {
    isolated(|| {
        let stage = set_up();
        let prompt = json!({ "type": "user", "message": { "role": "user", "content": "go" } });
        // Without a terminal for its input, which stays open.
        let script = format!("(echo '{prompt}'; sleep 600) | \"$@\"");
        write(&stage.lab, "work/feed", script);
        let claude =
            format!("hosts/node_modules/@anthropic-ai/claude-code-linux-{}/claude", npm_arch());
        let flags = "-p --verbose --input-format stream-json --output-format stream-json";
        stage.launch("/bin/sh".as_ref(), &format!("feed {} {flags}", e2e_tool(&claude).display()));
        stage.start(stage.first_request(false), "deploy").say("Resting now.");
        stage.stays_idle();
        stage.finish("deploy");
        stage.request_with_outcome("deploy");
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn claude_code_at_the_terminal_gets_each_outcome_once_by_every_route() {
    isolated(|| {
        let stage = set_up();
        let request = stage.outcome_wakes_the_idle_host(first_turn(&stage));
        let request = stage.outcome_comes_during_the_turn(request, SHELL);
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_rides_on_a_result(request);
        let request = stage.outcome_comes_with_the_next_message(request);
        let request = stage.outcomes_wake_after_esc(request, &["Escape"]);
        let (request, _) = stage.the_largest_page_arrives_whole(request);
        let request = stage.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);

        // A question goes to the model, and opens no dialog for the user.
        let command = "python3 -c 'print(input(\"Name? \").upper())'";
        let asks = json!({ "command": command, "pty": true, "label": "asks", "yield_ms": 60_000 });
        request.call_ours("start_task", asks);
        let request = stage.request();
        let answer =
            json!({ "task_id": stage.task("asks")["id"], "text": "quiet", "yield_ms": 60_000 });
        request.call_ours("send_input", answer);
        let request = stage.request();
        assert!(request.body.contains("QUIET") && outcomes(&request, "silent") == 0);

        let told =
            ["deploy", "build", "lint", "fetch", "docs", "first", "second", "beside", "parents"];
        stage.nothing_comes_twice(request, &told);
        shows_no_hook_error(&stage);
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn claude_code_is_woken_after_an_esc_during_the_start_of_its_only_task() {
    isolated(|| {
        let stage = set_up();
        let command = format!("{}; echo slow-gave-$((6 * 7))", gate("slow"));
        let slow = json!({ "command": command, "label": "slow", "yield_ms": 100_000 });
        first_turn(&stage).call_ours("start_task", slow);
        stage.until("the task", |_| !stage.lab.ls().is_empty());
        stage.stays_idle();
        stage.tmux(&["send-keys", "Escape"]);
        stage.until("the interruption", |screen| screen.contains("Interrupted"));
        stage.stays_idle();
        stage.finish("slow");
        stage.nothing_comes_twice(stage.request_with_outcome("slow"), &["slow"]);
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn claude_code_keeps_its_tasks_through_compact_clear_and_resume() {
    isolated(|| {
        let stage = set_up();
        let mut request = first_turn(&stage);
        for name in ["compacted", "cleared", "away", "resumed"] {
            request = stage.start_with(request, name, json!({ "detach": true }));
        }
        stage.end_turn(request, "All are running.");

        stage.type_line("/compact");
        stage.until("the compaction", |screen| screen.contains("Compacted"));
        stage.stays_idle();
        stage.finish("compacted");
        let request = stage.request_with_outcome("compacted");
        stage.is_reminded(&request, "cleared");
        stage.nothing_comes_twice(request, &["compacted"]);

        stage.type_line("/clear");
        stage.until("an empty screen", |screen| !screen.contains("All done."));
        stage.stays_idle();
        stage.finish("cleared");
        let request = stage.request_with_outcome("cleared");
        stage.is_reminded(&request, "away");
        stage.end_turn(request, "Noted.");
        stage.type_line("go on");
        let request = stage.outcome_comes_during_the_turn(stage.request(), SHELL);
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_rides_on_a_result(request);
        let request = stage.outcome_comes_with_the_next_message(request);
        stage.nothing_comes_twice(request, &["cleared", "build", "lint", "fetch", "docs"]);
        shows_no_hook_error(&stage);
        leave(&stage);

        // What ended meanwhile starts no turn, and outlasts a visit in which nothing is said.
        stage.finish("away");
        open(&stage, "--continue");
        leave(&stage);
        open(&stage, "--continue");
        stage.stays_idle();
        stage.finish("resumed");
        let request = stage.request_with_outcome("resumed");
        stage.nothing_comes_twice(request, &["cleared", "away", "resumed"]);
        shows_no_hook_error(&stage);
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn claude_code_works_as_release_1_set_it_up() {
    isolated(|| {
        let stage = stage_after(|stage| stage.lab.set_up_as_release_1("claude"));
        let request = stage.outcome_wakes_the_idle_host(first_turn(&stage));
        let request = stage.outcome_comes_during_the_turn(request, SHELL);
        let request = stage.outcome_keeps_the_turn_open(request);
        stage.nothing_comes_twice(request, &["deploy", "build", "lint"]);
    });
}

#[test]
#[ignore = "needs Claude Code, tmux and bubblewrap"]
fn the_rules_that_setup_advises_let_claude_code_only_read() {
    isolated(|| {
        let stage = set_up();
        let rules = stage.advised_rules("claude");
        let mut settings: Value = serde_json::from_str(&read(&stage.lab, SETTINGS)).unwrap();
        settings["permissions"]["allow"] = serde_json::from_str(&rules).unwrap();
        write(&stage.lab, SETTINGS, settings.to_string());
        launch(&stage, "-p go");
        stage.may_only_read();
    });
}
