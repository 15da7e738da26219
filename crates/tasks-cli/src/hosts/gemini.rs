//! Gemini CLI: hooks during a turn. Nothing wakes it.

use std::{path::PathBuf, time::Duration};

use serde_json::json;

use super::{
    Host, Moment, Places, Scope, Target,
    config::{self, Content, Format, Part},
};

pub(super) struct Gemini;

fn settings(places: &Places, scope: Scope) -> PathBuf {
    let root = match scope {
        Scope::User => places.folder("GEMINI_CLI_HOME", ""),
        Scope::Project => places.project.clone(),
    };
    root.join(".gemini/settings.json")
}

impl Host for Gemini {
    fn parts(&self, target: &Target) -> Vec<Part> {
        let path = settings(&target.places, target.scope);
        let entry = json!({ "command": target.program, "args": target.mcp() });
        vec![
            Part::new(path.clone(), Content::server(Format::Json, "mcpServers", entry)),
            Part::new(path, Content::Hooks(target.hooks(Duration::as_millis))),
        ]
    }

    fn advice(&self) -> &'static str {
        "Restart Gemini CLI. Nothing can wake it when it is idle, so the model is told to wait for \
         work that it needs."
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("SessionStart", Moment::SessionStart),
            ("BeforeAgent", Moment::Prompt),
            ("AfterTool", Moment::Step),
            ("AfterAgent", Moment::TurnEnd),
            ("PreCompress", Moment::Compaction),
        ]
    }

    fn hooks_obstacle(&self, places: &Places) -> Option<&'static str> {
        let enabled = [Scope::Project, Scope::User].into_iter().find_map(|scope| {
            config::peek(&settings(places, scope), Format::Json)["hooksConfig"]["enabled"].as_bool()
        })?;
        (!enabled).then_some("hooksConfig.enabled is off")
    }

    fn max_wait(&self) -> Duration {
        Duration::from_secs(570)
    }
}
