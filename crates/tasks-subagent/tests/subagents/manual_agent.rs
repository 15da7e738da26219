//! An agent whose every turn is handed to the test.

use std::{sync::Arc, time::Duration};

use tasks_core::{
    Adopted, BoxError, Kind, Limits, Notify, Observe, Producers, Snapshot, Status, TaskHandle,
    Tasks, async_trait,
};
use tasks_local::LocalRegistry;
use tasks_subagent::{Agent, Child, Conversation, Subagent, SubagentProducer};
use tokio::sync::{mpsc, oneshot};
use tool_tasks::{AllowAll, Settings};

use crate::WAIT_TIMEOUT;

#[derive(Clone)]
pub(crate) struct ManualAgent(mpsc::UnboundedSender<Turn>);

#[async_trait]
impl Agent for ManualAgent {
    async fn open(&self, child: Child) -> Result<Box<dyn Conversation>, BoxError> {
        Ok(Box::new(ManualConversation(self.clone(), child)))
    }
}

struct ManualConversation(ManualAgent, Child);

#[async_trait]
impl Conversation for ManualConversation {
    async fn turn(&mut self, message: String) -> Result<(), BoxError> {
        let (end, ended) = oneshot::channel();
        self.0.0.send(Turn { message, child: self.1.clone(), end }).ok();
        ended.await.expect("the test dropped a turn")
    }
}

/// A turn under way. Dropping it makes the agent panic.
pub(crate) struct Turn {
    pub(crate) message: String,
    pub(crate) child: Child,
    end: oneshot::Sender<Result<(), BoxError>>,
}

impl Turn {
    pub(crate) async fn answer(self, text: &str) {
        self.child.say(text).await;
        self.end.send(Ok(())).unwrap();
    }

    pub(crate) fn fail(self, cause: &str) {
        self.end.send(Err(cause.into())).unwrap();
    }

    /// Starts a task of the agent's own, which ends with the text that it is sent.
    pub(crate) async fn work(&self, notify: Notify) -> (TaskHandle, oneshot::Sender<String>) {
        let (finish, finished) = oneshot::channel();
        let job = tokio::spawn(async { finished.await.unwrap_or_default() });
        let abort = job.abort_handle();
        let mut work = Adopted::future(Kind::from_static("job"), "job", job, move || abort.abort());
        work.spec.notify = notify;
        (self.child.tools().tasks().adopt(work).await.unwrap(), finish)
    }
}

pub(crate) struct Fixture {
    pub(crate) tasks: Tasks,
    turns: mpsc::UnboundedReceiver<Turn>,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        Self::with(|agent| SubagentProducer::new(AllowAll).agent("manual", agent))
    }

    pub(crate) fn with(subagents: impl FnOnce(ManualAgent) -> SubagentProducer) -> Self {
        let (sender, turns) = mpsc::unbounded_channel();
        let mut settings = Settings::default();
        settings.batch = Duration::ZERO;
        let mut limits = Limits::default();
        limits.max_wakes = 10_000;
        let producers =
            Producers::new().with(subagents(ManualAgent(sender)).tool_settings(settings));
        let registry = LocalRegistry::builder(producers.unwrap()).limits(limits).build().unwrap();
        Self { tasks: Tasks::new(Arc::new(registry), "parent"), turns }
    }

    pub(crate) async fn start(&mut self, subagent: Subagent) -> (TaskHandle, Turn) {
        (self.tasks.start(subagent).await.unwrap(), self.turn().await)
    }

    pub(crate) async fn turn(&mut self) -> Turn {
        tokio::time::timeout(WAIT_TIMEOUT, self.turns.recv()).await.expect("no turn began").unwrap()
    }

    /// Waits until a teammate's turn is over.
    pub(crate) async fn asked(&self, task: &TaskHandle) {
        let mut query = Observe::within(WAIT_TIMEOUT);
        query.until_question = true;
        let seen = self.tasks.observe(task.id(), query).await.unwrap();
        assert_eq!(seen.snapshot.status, Status::InputRequired);
    }
}

/// The status and detail that a task ends with.
pub(crate) async fn ending(task: &TaskHandle) -> (Status, String) {
    let Snapshot { status, detail, .. } = task.wait(WAIT_TIMEOUT).await.unwrap();
    (status, detail.unwrap_or_default())
}
