//! The real Codex.

use serde_json::{Value, json};

use super::{
    harness::{Harness, isolated},
    model::{Dialect, Request},
    scenarios::{OwnTool, SUBAGENT_PROMPT},
};
use crate::{
    conversation::{read, write},
    support::{e2e_tool, eventually, gate},
};

const APPROVAL: &str = "default_tools_approval_mode = \"approve\"\n";
const EXEC: &str = "exec --skip-git-repo-check --dangerously-bypass-hook-trust";

const SHELL: OwnTool = |request| request.call("exec_command", json!({ "cmd": "ls" }));
const SUBAGENT: [OwnTool; 3] = [
    |it| it.call_in(Some("multi_agent_v1"), "spawn_agent", json!({ "message": SUBAGENT_PROMPT })),
    SHELL,
    |request| request.say("The side job is done."),
];

/// Codex, set up with `flags`, which put the server in `file`.
fn set_up(flags: &[&str], file: &str) -> Harness {
    let mut harness = Harness::new(Dialect::Responses(Some("mcp__tasks")));
    harness.set("DUMMY_KEY", "dummy");
    // With its home inside the temporary folder, `codex sandbox` prints a warning.
    write(&harness.lab, "tmp/empty", "");
    harness.set("TMPDIR", harness.lab.root.join("tmp").to_str().unwrap());
    let (url, folder) = (&harness.model.url, harness.lab.dir.display());
    let config = format!(
        r#"
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
sandbox_workspace_write.exclude_slash_tmp = true

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "DUMMY_KEY"

[projects."{folder}"]
trust_level = "trusted"
"#
    );
    write(&harness.lab, ".codex/config.toml", config);
    harness.lab.cli(&[&["setup", "codex"], flags].concat()).ok();
    // Setup leaves approval to the user, and here there is none.
    write(&harness.lab, file, read(&harness.lab, file) + APPROVAL + "required = true\n");
    harness
}

fn launch(harness: &Harness, arguments: &str) {
    let codex = e2e_tool("hosts/node_modules/.bin/codex");
    harness.launch(&codex, arguments);
}

/// Answers the dialog that Codex opens for new hooks.
fn trust_our_hooks(harness: &Harness) {
    harness.until("the review of our hooks", |screen| screen.contains("2. Trust all"));
    // Codex drops the keys that come just after it has drawn a dialog, so press until they count.
    // With Home first, any number of presses ends on the same choice.
    harness.until("the choice to trust them", |screen| {
        harness.tmux(&["send-keys", "Home", "Down"]);
        screen.contains("› 2. Trust all")
    });
    harness.tmux(&["send-keys", "Enter"]);
}

#[test]
#[ignore = "needs Codex, tmux and bubblewrap"]
fn codex_exec_gets_each_outcome_once_and_its_tasks_back_on_resume() {
    isolated(|| {
        let harness = set_up(&["--project"], "work/.codex/config.toml");
        launch(&harness, &format!("{EXEC} go"));
        harness.headless_run_gets_each_outcome_once(SHELL, SUBAGENT);
        launch(&harness, &format!("{EXEC} resume --last again"));
        harness.finds_the_job_that_it_left();
    });
}

#[test]
#[ignore = "needs Codex, tmux and bubblewrap"]
fn the_idle_codex_tui_starts_a_turn() {
    isolated(|| {
        let harness = set_up(&[], ".codex/config.toml");
        launch(&harness, "go");
        trust_our_hooks(&harness);
        let request = harness.outcome_wakes_the_idle_host(harness.first_request(true));
        let request = harness.outcome_keeps_the_turn_open(request);
        let request = harness.outcome_comes_with_the_next_message(request);
        let request = harness.a_subagent_is_an_owner_of_its_own(request, SUBAGENT);
        harness.nothing_comes_twice(request, &["deploy", "lint", "docs", "parents"]);
        harness.live_jobs_survive_a_compaction("/compact", "ompacted");
        assert!(!harness.lab.cli(&["doctor"]).ok().contains("not trusted"));
    });
}

/// Calls one of our tools, and gives the next request with the text of that call's result.
fn call(harness: &Harness, request: Request, tool: &str, arguments: Value) -> (Request, String) {
    request.call_ours(tool, arguments);
    let request = harness.request();
    let data: Value = serde_json::from_str(&request.body).unwrap();
    let result =
        data["input"].as_array().unwrap().iter().rfind(|item| item.get("output").is_some());
    let text = result.unwrap()["output"].to_string();
    (request, text)
}

fn run(harness: &Harness, request: Request, mut arguments: Value) -> (Request, String) {
    arguments["yield_ms"] = 60_000.into();
    call(harness, request, "start_task", arguments)
}

#[test]
#[ignore = "needs Codex, tmux and bubblewrap"]
fn under_codexs_read_only_sandbox_no_command_or_agent_writes() {
    isolated(|| {
        let harness = set_up(&[], ".codex/config.toml");
        harness.lab.config("[agents.writer]\ncommand = 'touch'\nargs = ['written']");
        launch(&harness, &format!("{EXEC} --sandbox read-only go"));
        let mut request = harness.first_request(false);
        for arguments in [
            json!({ "command": "touch written" }),
            json!({ "command": "touch written", "detach": true, "pty": true }),
            json!({ "command": "touch written", "sandbox": null, "env": ["TASKS_HOST_SANDBOX=off"] }),
            json!({ "prompt": "Write." }),
        ] {
            let result;
            (request, result) = run(&harness, request, arguments);
            for words in [" failed", "Read-only", "allows no writes", "/permissions"] {
                assert!(result.contains(words), "{result}");
            }
        }
        assert!(!harness.lab.dir.join("written").exists());
    });
}

#[test]
#[ignore = "needs Codex, tmux and bubblewrap"]
fn cwd_env_ctrl_c_grace_and_detach_work_through_codexs_sandbox() {
    isolated(|| {
        let harness = set_up(&[], ".codex/config.toml");
        let policy = "[shell_environment_policy]\ninherit = 'core'\n";
        write(
            &harness.lab,
            ".codex/config.toml",
            read(&harness.lab, ".codex/config.toml") + policy,
        );
        write(&harness.lab, "work/inner/note", "");
        launch(&harness, &format!("{EXEC} --sandbox workspace-write go"));

        let command = "echo $WORD >note; touch ../../outside";
        let arguments = json!({ "command": command, "cwd": "inner", "env": ["WORD=hi"] });
        let (request, result) = run(&harness, harness.first_request(false), arguments);
        assert!(
            result.contains("Read-only") && result.contains("only in the workspace"),
            "{result}"
        );
        assert_eq!(harness.lab.read("inner/note"), "hi\n");
        // A folder outside the workspace does not become writable by being the `cwd`.
        let (request, _) =
            run(&harness, request, json!({ "command": "touch outside", "cwd": ".." }));
        assert!(!harness.lab.root.join("outside").exists());

        let python = json!({ "command": "python3 -q", "pty": true, "label": "python" });
        let (request, result) = run(&harness, request, python);
        assert!(result.contains("input_required"), "{result}");
        let id = harness.task("python")["id"].clone();
        let keys = json!({ "task_id": id, "keys": ["ctrl-c"], "wait_for": "Interrupt", "yield_ms": 60_000 });
        let (request, _) = call(&harness, request, "send_input", keys);
        let sum = json!({ "task_id": id, "text": "6 * 7", "wait_for": "^42", "yield_ms": 60_000 });
        let (request, result) = call(&harness, request, "send_input", sum);
        assert!(result.contains("matched"), "{result}");

        let command =
            "trap 'sleep 0.5; echo cleaned-$((6 * 7)); exit' TERM; echo up; sleep 600 & wait";
        let slow = json!({ "command": command, "wait_for": "up", "label": "slow" });
        let (request, _) = run(&harness, request, slow);
        let id = harness.task("slow")["id"].clone();
        let (request, result) = call(&harness, request, "cancel_task", json!({ "task_id": id }));
        assert!(result.contains("cleaned-42") && !result.contains("sandbox"), "{result}");

        let command = format!("{}; touch ../outside; echo done >detached", gate("go"));
        let detached = json!({ "command": command, "detach": true, "yield_ms": 0 });
        call(&harness, request, "start_task", detached).0.say("Goodbye.");
        harness.exits_with_zero();
        harness.lab.touch("go");
        eventually("the detached task's end", || harness.lab.read("detached") == "done\n");
        assert!(!harness.lab.root.join("outside").exists());
    });
}

#[test]
#[ignore = "needs Codex, tmux and bubblewrap"]
fn codexs_sandbox_allows_steps_only_with_the_network_and_no_worktree() {
    isolated(|| {
        for (network, expected) in [(false, "If a sandbox blocks"), (true, "step-42")] {
            let harness = set_up(&[], ".codex/config.toml");
            let commit =
                "git init -q; git -c user.name=a -c user.email=a@b commit -qm a --allow-empty";
            assert!(harness.lab.program("sh").args(["-c", commit]).status().unwrap().success());
            let setting = format!("sandbox_workspace_write.network_access={network}");
            launch(&harness, &format!("{EXEC} --sandbox workspace-write -c {setting} go"));

            let step =
                json!({ "command": "tasks step -- 'touch ../outside; echo step-$((6 * 7))'" });
            let (request, result) = run(&harness, harness.first_request(false), step);
            assert!(
                result.contains(expected) && !harness.lab.root.join("outside").exists(),
                "{result}"
            );
            let (request, result) =
                run(&harness, request, json!({ "command": "true", "worktree": true }));
            assert!(result.contains("no worktree can be made"), "{result}");
            request.say("Goodbye.");
            harness.exits_with_zero();
        }
    });
}

#[test]
#[ignore = "needs Codex, tmux and bubblewrap"]
fn with_no_rule_codex_may_only_read() {
    isolated(|| {
        let (harness, file) = (set_up(&[], ".codex/config.toml"), ".codex/config.toml");
        write(&harness.lab, file, read(&harness.lab, file).replace(APPROVAL, ""));
        launch(&harness, &format!("{EXEC} go"));
        harness.may_only_read();
    });
}
