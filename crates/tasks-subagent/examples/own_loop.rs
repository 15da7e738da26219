//! A host's own loop as a subagent. This one shouts its prompt back in place of asking a model.

use std::{sync::Arc, time::Duration};

use tasks_core::{BoxError, Event, EventType, Producers, Tasks, async_trait};
use tasks_local::LocalRegistry;
use tasks_subagent::{Agent, Child, Conversation, Subagent, SubagentProducer};
use tool_tasks::AllowAll;

struct Shouter;

#[async_trait]
impl Agent for Shouter {
    async fn open(&self, child: Child) -> Result<Box<dyn Conversation>, BoxError> {
        Ok(Box::new(Shouting(child)))
    }
}

struct Shouting(Child);

#[async_trait]
impl Conversation for Shouting {
    async fn turn(&mut self, message: String) -> Result<(), BoxError> {
        // A real loop calls its model here, with the tools of `self.0.tools()`.
        self.0.event(Event::new(EventType::Thought, "this needs capitals")).await;
        self.0.say(&message.to_uppercase()).await;
        Ok(())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let subagents = SubagentProducer::new(AllowAll).agent("shouter", Shouter);
    let registry = LocalRegistry::new(Producers::new().with(subagents)?)?;
    let tasks = Tasks::new(Arc::new(registry), "conversation-1");

    let task = tasks.start(Subagent::new("hello")).await?;
    task.wait(Duration::from_secs(60)).await?;
    assert_eq!(task.output().await?, "HELLO\n");
    Ok(())
}
