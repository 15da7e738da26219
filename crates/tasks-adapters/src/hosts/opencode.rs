//! opencode: it has no command hooks, so a plugin runs `tasks hook` and wakes it.

use std::{env, time::Duration};

use serde_json::json;

use crate::{
    adapter::{Adapter, CallNames, Lifetime, Listener, Profile, Sessions, WakeRoute},
    hook::Moment,
    places::Places,
    process::Process,
    setup::{self, Content, Format, Part, Scope, Target},
};

pub(super) struct Opencode;

const PROFILE: Profile = Profile {
    name: "opencode",
    aliases: &[],
    client: "opencode",
    misuses_handles: false,
    // It gives up after 60 s of silence, but the server's progress messages restart that.
    max_wait: Duration::from_secs(600),
    // It keeps 50 KiB and 2,000 lines, what the plugin adds included.
    max_result_bytes: 45 << 10,
    max_result_lines: Some(1_800),
    sessions: Sessions::Several,
    calls: Some(CallNames::Arguments { prefix: "tasks_" }),
    events: &[
        Listener::on("SessionStart", Moment::Resumed),
        Listener::on("UserPromptSubmit", Moment::Prompt),
        Listener::on("PreToolUse", Moment::BeforeCall),
        Listener::on("PostToolUse", Moment::Step),
        Listener::on("Stop", Moment::Idle),
        Listener::on("PostCompact", Moment::Compacting),
    ],
};

const PLUGIN: &str = include_str!("opencode-plugin.ts");

impl Adapter for Opencode {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn parts(&self, target: &Target) -> Vec<Part> {
        let (folder, plugin) = match target.scope {
            Scope::User => {
                (target.places.folder("XDG_CONFIG_HOME", ".config").join("opencode"), "")
            }
            Scope::Project => (target.places.project.clone(), ".opencode"),
        };
        // opencode merges both files. Use the one that has us, else one that exists.
        let [plain, commented] = ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
        let has_us = setup::read_settings(&commented, Format::Json)["mcp"]["tasks"].is_object();
        let path =
            if has_us || (commented.exists() && !plain.exists()) { commented } else { plain };

        let command = [vec![target.program.clone()], target.mcp()].concat();
        let entry = json!({ "type": "local", "command": command });
        vec![
            Part::new(path, Content::server(Format::Json, "mcp", entry)),
            Part::new(folder.join(plugin).join("plugins/tasks.ts"), target.whole_file(PLUGIN)),
        ]
    }

    fn advice(&self) -> String {
        "Restart opencode. It runs MCP tools without asking. To be asked for all but the tools that \
         only read, set \"tasks_start_task\", \"tasks_send_input\" and \"tasks_cancel_task\" to \
         \"ask\" under \"permission\"."
            .into()
    }

    fn lifetime(&self, arguments: &[String]) -> Lifetime {
        Lifetime::exits_with(&["run", "acp"], arguments)
    }

    fn wake_obstacle(&self, _: &Places, hooks: Option<&'static str>) -> Option<&'static str> {
        hooks
    }

    /// The plugin sets this variable once it has loaded. An older plugin, which does not tell
    /// sessions apart, sends its value as every hook's `session_id`.
    fn wake_route(&self, _: &Process, _: &Places) -> Option<WakeRoute> {
        Some(WakeRoute::Waiter { alias: Some(env::var("OPENCODE_TASKS_PLUGIN").ok()?) })
    }
}
