//! Claude Code: hooks during a turn, and an `asyncRewake` hook that wakes it.

use std::{
    env,
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use serde_json::{Value, json};

use crate::{
    adapter::{
        Adapter, CallNames, Lifetime, Listener, MAX_TURN_SILENCE, Meta, Profile, READ_ONLY_TOOLS,
        Sessions, WakeRoute,
    },
    hook::{Event, Moment},
    hosts::Host,
    places::Places,
    process::Process,
    setup::{self, Content, Format, Hook, Part, Scope, Target},
};

pub(super) struct Claude;

const PROFILE: Profile = Profile {
    name: "claude",
    aliases: &["claude-code"],
    client: "claude-code",
    // It polls a handle and reports the outcome itself, shows a task's questions to the user as
    // dialogs, and blocks a subagent until the task ends.
    misuses_handles: true,
    // At 120 s it moves a call to the background.
    max_wait: Duration::from_secs(110),
    // Past 50,000 characters it shows only a preview, unless the tool's `_meta` names more.
    max_result_bytes: 200_000,
    max_result_lines: None,
    sessions: Sessions::Changing(Some("CLAUDE_CODE_SESSION_ID")),
    calls: Some(CallNames::Id { field: "tool_use_id", key: "claudecode/toolUseId" }),
    events: &[
        Listener::on("SessionStart", Moment::Resumed),
        Listener::on("UserPromptSubmit", Moment::Prompt),
        Listener::on("PreToolUse", Moment::BeforeCall).matching("mcp__tasks__.*").optional(),
        Listener::on("PostToolUse", Moment::Step),
        Listener::on("PostToolUseFailure", Moment::Step),
        Listener::on("Stop", Moment::TurnEnd),
        Listener::on("SubagentStop", Moment::TurnEnd).optional(),
    ],
};

/// When a waiter starts. No hook runs after Esc, so a waiter must already run when a task starts.
/// A waiter wakes the host by exiting, so the turn that follows needs a new one.
const WAITERS: [Listener; 4] = [
    Listener::on("Stop", Moment::TurnEnd),
    Listener::on("PreToolUse", Moment::BeforeCall).matching("mcp__tasks__start_task").optional(),
    Listener::on("UserPromptSubmit", Moment::Prompt).optional(),
    Listener::on("SessionStart", Moment::Resumed).matching("resume").optional(),
];

/// Claude Code ends a background hook at its timeout, so this is longer than a waiter lives.
const WAITER_TIMEOUT_SECONDS: u64 = 8 * 24 * 60 * 60;

/// How long a turn's own hooks get to bring a notice, where we cannot see whether the turn runs.
/// A wake that comes during a turn is not lost: Claude Code holds it until the next step.
const ASSUMED_TURN_LENGTH: Duration = Duration::from_secs(2);

fn user_folder(places: &Places) -> PathBuf {
    places.folder("CLAUDE_CONFIG_DIR", ".claude")
}

impl Adapter for Claude {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn parts(&self, target: &Target) -> Vec<Part> {
        let places = &target.places;
        let (servers, folder) = match target.scope {
            Scope::User => {
                (places.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"), user_folder(places))
            }
            Scope::Project => (places.project.join(".mcp.json"), places.project.join(".claude")),
        };
        let entry = json!({ "type": "stdio", "command": target.program, "args": target.mcp() });
        let waiter = json!({
            "type": "command",
            "command": format!("{} --wait", target.hook_command()),
            "asyncRewake": true,
            // Without these two, a wake is called a "Stop hook blocking error".
            "rewakeMessage": "News of your background tasks:",
            "rewakeSummary": "News of background tasks",
            "timeout": WAITER_TIMEOUT_SECONDS,
        });
        let mut hooks = target.hooks(Duration::as_secs);
        hooks.extend(WAITERS.map(|listener| Hook { listener, handler: waiter.clone() }));
        vec![
            Part::new(servers, Content::server(Format::Json, "mcpServers", entry)),
            Part::new(folder.join("settings.json"), Content::Hooks(hooks)),
        ]
    }

    fn advice(&self) -> String {
        format!(
            "Restart Claude Code. It asks before it uses a project's server, and before each tool.\n\
             To be spared that for the tools that only read, add these to permissions.allow in its \
             settings.json:\n  {}",
            json!(READ_ONLY_TOOLS.map(|tool| format!("mcp__tasks__{tool}")))
        )
    }

    fn hooks_obstacle(&self, places: &Places) -> Option<&'static str> {
        let project = places.project.join(".claude");
        let files = [
            project.join("settings.local.json"),
            project.join("settings.json"),
            user_folder(places).join("settings.json"),
        ];
        (setup::first_setting(&files, "/disableAllHooks") == true)
            .then_some("disableAllHooks is set")
    }

    /// A `Stop` hook that blocks is shown to the user as an error, and to the model twice.
    fn answer(&self, event: &Event, _: Moment, text: &str) -> Value {
        event.context(text)
    }

    fn tool_meta(&self) -> Meta {
        Meta::from_iter([
            // Otherwise the tools are hidden behind its tool search.
            ("anthropic/alwaysLoad".into(), true.into()),
            ("anthropic/maxResultSizeChars".into(), PROFILE.max_result_bytes.into()),
        ])
    }

    /// Under plain `-p`, Claude Code waits for a background hook as for any other, so a waiter would
    /// hang the run. With streamed input it takes wakes for as long as that input is open.
    fn lifetime(&self, arguments: &[String]) -> Lifetime {
        let line = arguments.join("=");
        if line.contains("--input-format=stream-json") {
            Lifetime::MayStay
        } else if env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|entry| entry.starts_with("sdk")) {
            Lifetime::Exits
        } else {
            Lifetime::exits_with(&["-p", "--print", "--output-format"], arguments)
        }
    }

    fn wake_obstacle(&self, _: &Places, hooks: Option<&'static str>) -> Option<&'static str> {
        hooks
    }

    fn wake_route(&self, _: &Process, places: &Places) -> Option<WakeRoute> {
        setup::hooks_run(Host(&Self), places).then_some(WakeRoute::Waiter { alias: None })
    }

    /// Claude Code keeps its state in a file of its own, and only that shows a turn ended by Esc.
    fn turn_is_over(&self, host: &Process, silence: Duration) -> bool {
        let file =
            Places::here().map(|it| user_folder(&it).join(format!("sessions/{}.json", host.pid)));
        let session =
            file.map(|file| setup::read_settings(&file, Format::Json)).unwrap_or_default();
        let (Some(status), Some(since)) =
            (session["status"].as_str(), session["statusUpdatedAt"].as_u64())
        else {
            return silence > ASSUMED_TURN_LENGTH;
        };
        let lasted = (UNIX_EPOCH + Duration::from_millis(since)).elapsed().unwrap_or_default();
        // A state from before the last hook may be one that is about to change.
        status == "idle" && (lasted < silence || silence > ASSUMED_TURN_LENGTH)
            || silence > MAX_TURN_SILENCE
    }
}
