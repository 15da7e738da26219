//! A whole host. Only `model` is make-believe: put your provider's API in its place.

use std::time::Duration;

use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tasks_runtime::Runtime;
use tasks_runtime::tasks_core::{BoxError, Owner};
use tasks_runtime::tool_tasks::{ApprovalRequest, Decision};

pub(crate) fn main() -> Result<(), BoxError> {
    Runtime::builder(approve).sqlite("tasks-state").detaching().wakes().run(async |runtime| {
        let tools = runtime.tools("conversation-1");
        // The UI's feed: a line of JSON whenever a task changes.
        let feed = tools.tasks().changes().inspect_ok(|task| println!("{}", json!(task)));
        tokio::spawn(feed.try_for_each(async |_| Ok(())));

        let mut history = vec![tools.system_prompt(), "Build the project.".to_owned()];
        loop {
            while let Some((name, arguments)) = model(&history) {
                let result = tools.call(name, arguments).await;
                history.push(result.text().to_owned());
                result.commit().await?;
                if let Some(notices) = tools.inbox().take().await? {
                    history.push(notices.text().to_owned());
                    notices.commit().await?;
                }
            }
            // The model is idle. With a user, await `wake` beside their prompt instead.
            let Some(notices) = tools.inbox().settle(Duration::MAX).await? else { break };
            history.push(notices.text().to_owned());
            notices.commit().await?;
        }
        eprintln!("{}", history[1..].join("\n\n"));
        Ok(())
    })
}

fn approve(_: &Owner, request: &ApprovalRequest) -> Decision {
    match json!(request)["command"].as_str() {
        Some("sleep 1; echo built") => Decision::Allow,
        _ => Decision::Deny("only the build may run here".into()),
    }
}

/// The model's next call to one of `tools.definitions()`, or `None` to end its turn.
fn model(history: &[String]) -> Option<(&'static str, Value)> {
    let build = json!({ "command": "sleep 1; echo built", "yield_ms": 100 });
    (history.len() == 2).then_some(("start_task", build))
}
