//! Copilot CLI: hooks during a turn, and an extension that wakes it.

use std::{path::PathBuf, time::Duration};

use serde_json::{Map, Value, json};

use crate::{
    adapter::{Adapter, CallNames, Lifetime, Listener, Profile, Sessions, WakeRoute},
    hook::{Event, Moment},
    hosts::Host,
    places::Places,
    process::Process,
    setup::{self, Content, Format, HOOK_TIMEOUT, Part, SIGNATURE, Scope, Target},
};

pub(super) struct Copilot;

const PROFILE: Profile = Profile {
    name: "copilot",
    aliases: &["copilot-cli"],
    client: "copilot-cli",
    // With `--experimental` it declares MCP Tasks, and then rejects a handle.
    misuses_handles: true,
    max_wait: Duration::from_secs(280),
    // It moves a result of over 20 KiB into a file, and shows a preview.
    max_result_bytes: 20_000,
    max_result_lines: None,
    sessions: Sessions::Fixed("COPILOT_AGENT_SESSION_ID"),
    calls: Some(CallNames::Arguments { prefix: "tasks-" }),
    events: &[
        Listener::on("SessionStart", Moment::Resumed),
        Listener::on("UserPromptSubmit", Moment::Prompt),
        Listener::on("PreToolUse", Moment::BeforeCall).matching("tasks-.*"),
        Listener::on("PostToolUse", Moment::Step),
        Listener::on("PostToolUseFailure", Moment::Step),
        Listener::on("Stop", Moment::TurnEnd),
        Listener::on("PreCompact", Moment::Compacting),
    ],
};

const EXTENSION: &str = include_str!("copilot-extension.mjs");

/// When Copilot CLI gives up on a call to the server.
const CALL_TIMEOUT_MS: u64 = 300_000;

fn folder(places: &Places, scope: Scope) -> PathBuf {
    match scope {
        Scope::User => places.folder("COPILOT_HOME", ".copilot"),
        Scope::Project => places.project.join(".github"),
    }
}

fn setting(places: &Places, pointer: &str) -> Value {
    let project = folder(places, Scope::Project).join("copilot");
    let files = [
        project.join("settings.local.json"),
        project.join("settings.json"),
        folder(places, Scope::User).join("settings.json"),
    ];
    setup::first_setting(&files, pointer)
}

/// Why our extension does not load, though experimental features are on.
fn extension_obstacle(places: &Places) -> Option<&'static str> {
    let disabled = setting(places, "/extensions/disabledExtensions");
    let mut ids = disabled.as_array().into_iter().flatten().filter_map(Value::as_str);
    let is_off =
        setting(places, "/extensions/mode") == "disabled" || ids.any(|id| id.ends_with(":tasks"));
    is_off.then_some("the extension is switched off")
}

/// The file with our hooks, which is wholly ours. It has no groups, unlike other hosts' files.
fn hooks_file() -> String {
    let hooks = PROFILE.events.iter().map(|listener| {
        let mut hook = json!({
            "type": "command",
            "command": "{hook}",
            "timeoutSec": HOOK_TIMEOUT.as_secs(),
        });
        if let Some(matcher) = listener.matcher {
            hook["matcher"] = matcher.into();
        }
        (listener.event.to_owned(), json!([hook]))
    });
    let file = json!({ "version": 1, "description": SIGNATURE, "hooks": Map::from_iter(hooks) });
    format!("{file:#}\n")
}

impl Adapter for Copilot {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn parts(&self, target: &Target) -> Vec<Part> {
        let folder = folder(&target.places, target.scope);
        let servers = if target.scope == Scope::User { "mcp-config.json" } else { "mcp.json" };
        let entry = json!({
            "type": "local",
            "command": target.program,
            "args": target.mcp(),
            "tools": ["*"],
            "timeout": CALL_TIMEOUT_MS,
        });
        let extension = target.whole_file(EXTENSION);
        vec![
            Part::new(folder.join(servers), Content::server(Format::Json, "mcpServers", entry)),
            Part::new(folder.join("hooks/tasks.json"), target.whole_file(&hooks_file())),
            Part::within(&folder.join("extensions/tasks"), "extension.mjs", extension),
        ]
    }

    fn advice(&self) -> String {
        "Restart Copilot CLI. It needs no rule for the tools that only read, since it runs them \
         without asking.\n\
         An extension wakes it when it is idle, and extensions load only with --experimental. \
         Without that, the model is told to wait for work that it needs."
            .into()
    }

    fn hooks_obstacle(&self, places: &Places) -> Option<&'static str> {
        (setting(places, "/disableAllHooks") == true).then_some("disableAllHooks is set")
    }

    /// `SessionIdle` is no hook of Copilot CLI's. Our extension sends it.
    fn moment(&self, event: &Event) -> Option<Moment> {
        if event.name() == "SessionIdle" { Some(Moment::Idle) } else { event.listed_in(&PROFILE) }
    }

    fn answer(&self, _: &Event, moment: Moment, text: &str) -> Value {
        match moment {
            Moment::TurnEnd => Event::block(text),
            _ => json!({ "additionalContext": text }),
        }
    }

    fn lifetime(&self, arguments: &[String]) -> Lifetime {
        Lifetime::exits_with(&["-p", "--prompt", "--acp", "--server", "--headless"], arguments)
    }

    fn wake_obstacle(&self, places: &Places, hooks: Option<&'static str>) -> Option<&'static str> {
        let is_stable = setting(places, "/experimental") != true;
        let stable = is_stable.then_some("extensions load only with --experimental");
        hooks.or(stable).or_else(|| extension_obstacle(places))
    }

    fn wake_route(&self, host: &Process, places: &Places) -> Option<WakeRoute> {
        let has = |flag: &str| host.arguments().iter().any(|argument| argument == flag);
        let is_experimental = has("--experimental")
            || !has("--no-experimental") && setting(places, "/experimental") == true;
        let loads = is_experimental && extension_obstacle(places).is_none();
        (loads && setup::hooks_run(Host(&Self), places))
            .then_some(WakeRoute::Waiter { alias: None })
    }
}
