//! goose: a plugin whose hook delivers notices at the end of a turn. Nothing wakes it.

use std::{env, path::PathBuf, time::Duration};

use serde_json::json;
use tasks_os::files::roaming_folder;

use crate::{
    adapter::{Adapter, Agent, Listener, Meta, Profile, READ_ONLY_TOOLS, Sessions},
    hook::Moment,
    setup::{Content, Format, Part, Scope, Target},
};

pub(super) struct Goose;

const PROFILE: Profile = Profile {
    name: "goose",
    aliases: &[],
    client: "goose",
    misuses_handles: false,
    max_wait: Duration::from_secs(280),
    // goose moves a larger result into a file.
    max_result_bytes: 200_000,
    max_result_lines: None,
    // A subagent is a session too, with a server of its own.
    sessions: Sessions::Fixed("AGENT_SESSION_ID"),
    calls: None,
    events: &[
        Listener::on("UserPromptSubmit", Moment::Prompt),
        Listener::on("Stop", Moment::TurnEnd),
    ],
};

const MANIFEST: &str = r#"{
  "name": "tasks",
  "version": "1.0.0",
  "description": "Reports on background tasks. Written by `tasks setup`."
}
"#;

impl Adapter for Goose {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn parts(&self, target: &Target) -> Vec<Part> {
        let places = &target.places;
        // This variable moves all of the user's files. goose ignores a relative path in it.
        let root = env::var_os("GOOSE_PATH_ROOT").map(PathBuf::from).filter(|it| it.is_absolute());
        let plugin = match target.scope {
            Scope::User => root.as_ref().unwrap_or(&places.home),
            Scope::Project => &places.project,
        };
        let plugin = plugin.join(".agents/plugins/tasks");
        let server = match target.scope {
            Scope::User => {
                let entry = json!({
                    "type": "stdio",
                    "name": "tasks",
                    "description": "Background commands, reminders and subagents",
                    "enabled": true,
                    "cmd": target.program,
                    "args": target.mcp(),
                    "timeout": 300,
                });
                let folder = match (&root, roaming_folder()) {
                    (Some(root), _) => root.join("config"),
                    (None, Some(roaming)) => roaming.join("Block/goose/config"),
                    (None, None) => places.folder("XDG_CONFIG_HOME", ".config").join("goose"),
                };
                Part::new(
                    folder.join("config.yaml"),
                    Content::server(Format::Yaml, "extensions", entry),
                )
            }
            // A project has no config.yaml, but its plugins can bring servers.
            Scope::Project => {
                let entry = json!({ "command": target.program, "args": target.mcp() });
                let content = Content::server(Format::Json, "mcpServers", entry);
                Part::within(&plugin, ".mcp.json", content)
            }
        };
        let hooks = Content::Hooks(target.hooks(Duration::as_secs));
        vec![
            server,
            Part::within(&plugin, "plugin.json", target.whole_file(MANIFEST)),
            Part::within(&plugin, "hooks/hooks.json", hooks),
        ]
    }

    fn advice(&self) -> String {
        format!(
            "Restart goose. Nothing can wake it when it is idle, so the model is told to wait for \
             work that it needs.\n\
             In the mode `approve`, to be spared prompts for the tools that only read, add these to \
             user.always_allow in its permission.yaml:\n  {}",
            json!(READ_ONLY_TOOLS.map(|tool| format!("tasks__{tool}")))
        )
    }

    fn reaches_model(&self, moment: Moment) -> bool {
        moment == Moment::TurnEnd
    }

    fn caller(&self, meta: &Meta) -> Option<Agent> {
        let id = meta.get("agent-session-id")?.as_str().filter(|id| !id.is_empty())?;
        Some(Agent::Main(Some(id.into())))
    }
}
