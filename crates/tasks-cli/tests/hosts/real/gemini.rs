//! The real Gemini CLI.

use serde_json::json;

use super::{
    model::Dialect,
    stage::{Stage, isolated},
};
use crate::{conversation::write, support::e2e_tool};

#[test]
#[ignore = "needs Gemini CLI, tmux and bubblewrap"]
fn gemini_cli_gets_each_outcome_once() {
    isolated(|| {
        let mut stage = Stage::new(Dialect::Gemini);
        stage.set("GOOGLE_GEMINI_BASE_URL", &stage.model.url.clone());
        stage.set("GEMINI_API_KEY", "dummy");
        stage.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
        let settings = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "telemetry": { "enabled": false },
            "privacy": { "usageStatisticsEnabled": false },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        });
        write(&stage.lab, ".gemini/settings.json", settings.to_string());
        stage.lab.cli(&["setup", "gemini"]).ok();
        let gemini = e2e_tool("hosts/node_modules/.bin/gemini");
        stage.launch(&gemini, "--yolo -m gemini-2.5-flash -i go");

        let request =
            stage.outcome_comes_during_the_turn("list_directory", json!({ "dir_path": "." }));
        let request = stage.outcome_keeps_the_turn_open(request);
        let request = stage.outcome_rides_on_a_result(request);
        let request = stage.outcome_comes_with_the_next_message(request);
        stage.nothing_comes_twice(request, &["build", "lint", "fetch", "docs"]);
        stage.live_jobs_survive_a_compaction("/compress", "history");
    });
}
