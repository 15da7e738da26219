//! Keeps the tables of `docs/reference/tools.md` equal to the definitions.

use std::sync::Arc;

use tasks_bash::BashProducer;
use tasks_core::{Producers, Tasks};
use tasks_local::LocalRegistry;
use tasks_timer::TimerProducer;
use tool_tasks::{AllowAll, Definition, Tools};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/tools.md");
const MARK: &str =
    "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p tool-tasks reference -->\n";

pub(crate) fn tools_with_every_kind() -> Tools {
    let producers = Producers::new().with(BashProducer::new()).unwrap();
    let producers = producers.with(TimerProducer::new()).unwrap();
    Tools::new(Tasks::new(Arc::new(LocalRegistry::new(producers).unwrap()), "me"), AllowAll)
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
    let sections: String = tools_with_every_kind().definitions().iter().map(section).collect();
    let current = format!("{prose}{MARK}{sections}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, current).unwrap();
    } else {
        assert!(page == current, "{PAGE} is out of date; run this test with UPDATE_DOCS=1");
    }
}
