//! Keeps the tables of `docs/reference/tools.md` equal to the definitions.

use std::sync::Arc;

use tasks_bash::{BashProducer, Program};
use tasks_core::{BoxError, Producers, Result, Tasks, async_trait};
use tasks_mcp_client::{McpResourceProducer, McpToolProducer, Remote, Servers};
use tasks_sqlite::SqliteRegistry;
use tasks_subagent::{Agent, Child, Conversation, SubagentProducer};
use tasks_timer::TimerProducer;
use tool_tasks::{Definition, DenyAll, Tools};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/tools.md");
const MARK: &str =
    "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p tool-tasks reference -->\n";

struct Absent;

#[async_trait]
impl Agent for Absent {
    async fn open(&self, _: Child) -> Result<Box<dyn Conversation>, BoxError> {
        Err("only its name is needed".into())
    }
}

/// Adds every built-in kind.
pub(crate) fn with_built_in(producers: Producers) -> Result<Producers> {
    let remote = Remote::program(BashProducer::new(), Program::new("false"));
    let servers = Servers::new().with("my-server", remote);
    producers
        .with(BashProducer::new())?
        .with(TimerProducer::new())?
        .with(SubagentProducer::new(DenyAll).agent("my-agent", Absent))?
        .with(McpToolProducer::new(servers.clone()))?
        .with(McpResourceProducer::new(servers))
}

/// The tools at their largest: every kind, on a backend that can detach.
pub(crate) async fn every_definition() -> Result<Vec<Definition>> {
    let producers = with_built_in(Producers::new())?;
    let folder = tempfile::tempdir().unwrap();
    let registry = SqliteRegistry::builder(folder.path(), producers).detach_with("false", [""; 0]);
    Ok(Tools::new(Tasks::new(Arc::new(registry.open().await?), "me"), DenyAll).definitions())
}

fn section(tool: &Definition) -> String {
    let approval = if tool.read_only { " It is read-only." } else { "" };
    let mut text = format!("\n## `{}`\n\n{}{approval}\n\n", tool.name, tool.description);
    text += "| Field | Type | Meaning |\n|---|---|---|\n";
    let mut properties = tool.schema["properties"].clone();
    properties.sort_all_objects();
    for (name, property) in properties.as_object().unwrap() {
        let kind = match property["enum"].as_array() {
            Some(choices) => {
                let choices = choices.iter().map(|it| format!("`{}`", it.as_str().unwrap()));
                choices.collect::<Vec<_>>().join(", ")
            }
            None => property["type"].as_str().unwrap().replace("array", "list of strings"),
        };
        let meaning = property["description"].as_str().unwrap_or("As `start_task` returned");
        text += &format!("| `{name}` | {kind} | {meaning} |\n");
    }
    text
}

#[tokio::test]
async fn the_page_is_current() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (prose, _) = page.split_once(MARK).unwrap();
    let sections: String = every_definition().await.unwrap().iter().map(section).collect();
    let current = format!("{prose}{MARK}{sections}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, current).unwrap();
    } else {
        assert!(page == current, "{PAGE} is out of date; run this test with UPDATE_DOCS=1");
    }
}
