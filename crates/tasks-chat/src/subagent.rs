//! In-process subagents: the same loop as the user's agent, reporting to a task.

use tasks_core::{BoxError, Event, async_trait};
use tasks_runtime::tasks_subagent::{Agent, Child, Conversation};

use crate::{
    chat::{Chat, Observer},
    model::Model,
};

const ROLE: &str = "You are a subagent. Your messages go to the agent that started you. You are \
    not finished while a task of yours runs, so cancel those that you no longer need.";

#[async_trait]
impl Agent for Model {
    async fn open(&self, child: Child) -> Result<Box<dyn Conversation>, BoxError> {
        Ok(Box::new(Chat::new(self.clone(), child.tools().clone(), ROLE, child)))
    }
}

#[async_trait]
impl Conversation for Chat {
    async fn turn(&mut self, message: String) -> Result<(), BoxError> {
        self.record(&message);
        Ok(Chat::turn(self, || None).await?)
    }
}

#[async_trait]
impl Observer for Child {
    async fn say(&self, text: &str) {
        Child::say(self, text).await;
    }

    async fn event(&self, event: Event) {
        Child::event(self, event).await;
    }
}
