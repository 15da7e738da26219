//! opencode: it has no command hooks, so a plugin runs `tasks hook` and wakes it.

use std::time::Duration;

use serde_json::json;

use super::{
    Host, Moment, Scope, Target, Waking,
    config::{self, Content, Format, Part},
};

pub(super) struct Opencode;

const PLUGIN: &str = include_str!("opencode-plugin.ts");

impl Host for Opencode {
    fn parts(&self, target: &Target) -> Vec<Part> {
        let (folder, plugin) = match target.scope {
            Scope::User => {
                (target.places.folder("XDG_CONFIG_HOME", ".config").join("opencode"), "")
            }
            Scope::Project => (target.places.project.clone(), ".opencode"),
        };
        // opencode merges both files. Use the one that has us, else one that exists.
        let [plain, commented] = ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
        let has_us = config::peek(&commented, Format::Json)["mcp"]["tasks"].is_object();
        let path =
            if has_us || (commented.exists() && !plain.exists()) { commented } else { plain };

        let command = [vec![target.program.clone()], target.mcp()].concat();
        let entry = json!({ "type": "local", "command": command });
        let code = PLUGIN.replace("\"{program}\"", &json!(target.program).to_string());
        vec![
            Part::new(path, Content::server(Format::Json, "mcp", entry)),
            Part::new(folder.join(plugin).join("plugins/tasks.ts"), Content::Plugin(code)),
        ]
    }

    fn advice(&self) -> &'static str {
        "Restart opencode. It runs MCP tools without asking; to be asked, set \
         \"tasks_start_task\" and \"tasks_send_input\" to \"ask\" under \"permission\"."
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("UserPromptSubmit", Moment::Prompt),
            ("PostToolUse", Moment::Step),
            ("Stop", Moment::TurnEnd),
            ("PostCompact", Moment::Compaction),
        ]
    }

    /// opencode gives up after 60 s of silence, but the server's progress messages restart that.
    fn max_wait(&self) -> Duration {
        Duration::from_secs(600)
    }

    fn waking(&self) -> Option<Waking> {
        Some(Waking::Plugin("OPENCODE_TASKS_PLUGIN"))
    }

    fn stays_up(&self, arguments: &[String]) -> bool {
        !arguments.iter().any(|argument| ["run", "acp"].contains(&argument.as_str()))
    }
}
