//! A whole host. Only `model` is make-believe: put your provider's API in its place.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tasks_bash::BashProducer;
use tasks_core::{BoxError, Close, Producers, Tasks};
use tasks_local::LocalRegistry;
use tool_tasks::{AllowAll, Definition, Settings, Tools};

fn main() -> Result<(), BoxError> {
    tasks_bash::init(); // First of all, so that no process can outlive this one.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(host())
}

async fn host() -> Result<(), BoxError> {
    let registry = LocalRegistry::new(Producers::new().with(BashProducer::new())?)?;
    let tasks = Tasks::new(Arc::new(registry), "conversation-1");
    let mut settings = Settings::default();
    settings.wakes = true;
    let tools = Tools::new(tasks.clone(), AllowAll).with_settings(settings);

    let mut transcript = vec![tools.system_prompt(), "Build the project.".to_owned()];
    loop {
        while let Some((name, arguments)) = model(&transcript, &tools.definitions()) {
            let result = tools.call(name, arguments).await;
            transcript.push(result.text().to_owned());
            result.commit().await?;
            if let Some(notices) = tools.inbox().take().await? {
                transcript.push(notices.text().to_owned());
                notices.commit().await?;
            }
        }
        // The turn is over. A host with a user would await `wake` beside its prompt instead.
        let Some(notices) = tools.inbox().settle(Duration::from_secs(600)).await? else { break };
        transcript.push(notices.text().to_owned());
        notices.commit().await?;
    }

    println!("{}", transcript.join("\n\n"));
    assert!(transcript.iter().any(|message| message.contains("completed; exit code 0")));
    Ok(tasks.close(Close::Cancel).await?)
}

/// The model's next tool call, or `None` to end its turn.
fn model(transcript: &[String], _tools: &[Definition]) -> Option<(&'static str, Value)> {
    let build = json!({ "command": "sleep 0.5; echo built", "yield_ms": 100 });
    (transcript.len() == 2).then_some(("start_task", build))
}
