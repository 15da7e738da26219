//! Claude Code: hooks during a turn, and an `asyncRewake` hook that wakes it.

use std::{env, path::PathBuf, time::Duration};

use serde_json::json;

use super::{
    Host, Moment, Places, Scope, Target, Waking,
    config::{self, Content, Format, Hook, Part},
};

pub(super) struct Claude;

/// Claude Code ends a background hook at its timeout, so this is longer than a waiter lives.
const WAITER_TIMEOUT_SECONDS: u64 = 8 * 24 * 60 * 60;

fn user_settings(places: &Places) -> PathBuf {
    places.folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json")
}

impl Host for Claude {
    fn parts(&self, target: &Target) -> Vec<Part> {
        let places = &target.places;
        let (servers, settings) = match target.scope {
            Scope::User => {
                (places.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"), user_settings(places))
            }
            Scope::Project => {
                (places.project.join(".mcp.json"), places.project.join(".claude/settings.json"))
            }
        };
        let entry = json!({ "type": "stdio", "command": target.program, "args": target.mcp() });
        let mut hooks = target.hooks(Duration::as_secs);
        hooks.push(Hook {
            event: "Stop",
            handler: json!({
                "type": "command",
                "command": format!("{} --wait", target.hook_command()),
                "asyncRewake": true,
                "timeout": WAITER_TIMEOUT_SECONDS,
            }),
        });
        vec![
            Part::new(servers, Content::server(Format::Json, "mcpServers", entry)),
            Part::new(settings, Content::Hooks(hooks)),
        ]
    }

    fn advice(&self) -> &'static str {
        "Restart Claude Code. It asks before it uses a project's server, and before each tool."
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("SessionStart", Moment::SessionStart),
            ("UserPromptSubmit", Moment::Prompt),
            ("PostToolUse", Moment::Step),
            ("PostToolUseFailure", Moment::Step),
            ("Stop", Moment::TurnEnd),
        ]
    }

    fn hooks_obstacle(&self, places: &Places) -> Option<&'static str> {
        let project = places.project.join(".claude");
        [project.join("settings.local.json"), project.join("settings.json"), user_settings(places)]
            .iter()
            .find_map(|path| config::peek(path, Format::Json)["disableAllHooks"].as_bool())?
            .then_some("disableAllHooks is set")
    }

    fn max_wait(&self) -> Duration {
        Duration::from_secs(600)
    }

    fn waking(&self) -> Option<Waking> {
        Some(Waking::Hook)
    }

    /// With no user at the terminal, Claude Code waits for a background hook as for any other, so
    /// there a waiter would hang the run.
    fn stays_up(&self, arguments: &[String]) -> bool {
        let headless = ["-p", "--print", "--output-format"];
        !arguments.iter().any(|argument| headless.contains(&argument.as_str()))
            && !env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|entry| entry.starts_with("sdk"))
    }
}
