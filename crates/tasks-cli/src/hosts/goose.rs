//! goose: a plugin whose hook speaks at the end of a turn. Nothing wakes it.

use std::time::Duration;

use serde_json::json;

use super::{
    Host, Moment, Scope, Target,
    config::{Content, Format, Part},
};

pub(super) struct Goose;

const MANIFEST: &str = r#"{
  "name": "tasks",
  "version": "1.0.0",
  "description": "Reports on background tasks. Written by `tasks setup`."
}
"#;

impl Host for Goose {
    fn parts(&self, target: &Target) -> Vec<Part> {
        let places = &target.places;
        let plugin = match target.scope {
            Scope::User => places.home.join(".agents/plugins/tasks"),
            Scope::Project => places.project.join(".agents/plugins/tasks"),
        };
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
                let path = places.folder("XDG_CONFIG_HOME", ".config").join("goose/config.yaml");
                Part::new(path, Content::server(Format::Yaml, "extensions", entry))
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
            Part::within(&plugin, "plugin.json", Content::Plugin(MANIFEST.into())),
            Part::within(&plugin, "hooks/hooks.json", hooks),
        ]
    }

    fn advice(&self) -> &'static str {
        "Restart goose. Nothing can wake it when it is idle, so the model is told to wait for work \
         that it needs."
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        &[("UserPromptSubmit", Moment::Prompt), ("Stop", Moment::TurnEnd)]
    }

    fn hears(&self, moment: Moment) -> bool {
        moment == Moment::TurnEnd
    }

    fn max_wait(&self) -> Duration {
        Duration::from_secs(280)
    }
}
