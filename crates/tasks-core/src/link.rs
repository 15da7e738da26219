//! The runner's side of a [`TaskContext`].

use std::{fmt, future::Future, sync::Arc};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc, oneshot, watch};

use crate::{
    Action, BoxError, Error, Event, Outcome, Request, Result, Sandbox, Snapshot, Stop, TaskContext,
    Tasks, Worktree, context::Shared,
};

/// How many reports, and how many requests, may queue before their sender waits. The reports that
/// have queued are dealt with together, so a flood is the cheaper for more of them.
const MAX_REPORTS: usize = 16;
const MAX_REQUESTS: usize = 4;

type Work = BoxFuture<'static, Result<Outcome, BoxError>>;

/// Work that has not begun.
pub struct Job(Box<dyn FnOnce(TaskContext) -> Work + Send>);

impl Job {
    /// The work that `run` does.
    pub fn new<F>(run: impl FnOnce(TaskContext) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Outcome, BoxError>> + Send + 'static,
    {
        Self(Box::new(|cx| Box::pin(run(cx))))
    }

    /// The same work, with this [`TaskContext::sandbox`].
    #[must_use]
    pub fn under(self, sandbox: Sandbox) -> Self {
        Self::new(|mut cx| async move {
            cx.children.sandbox = Some(Arc::new(sandbox));
            let outcome = self.run(cx.clone()).await;
            Ok(cx.annotate(outcome.unwrap_or_else(|error| Outcome::failure(error.to_string()))))
        })
    }

    /// Does the work.
    pub async fn run(self, cx: TaskContext) -> Result<Outcome, BoxError> {
        (self.0)(cx).await
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Job")
    }
}

/// Both ends of the channels between a runner and a producer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Link {
    /// For the producer.
    pub cx: TaskContext,
    /// What the producer says, in order.
    pub reports: mpsc::Receiver<Report>,
    /// Speaks to the producer.
    pub controller: Controller,
}

impl Link {
    /// A link for `task`. `children` is bound to its child owner, and `saved` is its checkpoint.
    pub fn new(task: Snapshot, children: Tasks, saved: Option<Value>) -> Self {
        let (report, reports) = mpsc::channel(MAX_REPORTS);
        let (request, requests) = mpsc::channel(MAX_REQUESTS);
        let (stopper, stop) = watch::channel(None);
        let controller = Controller { requests: request, reports: report.downgrade(), stopper };
        let requests = Mutex::new(requests);
        let shared = Arc::new(Shared { task, saved, reports: report, requests, stop });
        Self { cx: TaskContext { shared, children }, reports, controller }
    }
}

/// Speaks to a running producer. Dropping every clone tells it to stop at once.
#[derive(Clone, Debug)]
pub struct Controller {
    requests: mpsc::Sender<Request>,
    reports: mpsc::WeakSender<Report>,
    stopper: watch::Sender<Option<Stop>>,
}

impl Controller {
    /// Tells the producer to stop.
    pub fn stop(&self, stop: Stop) {
        self.stopper.send_replace(Some(stop));
    }

    /// Hands the producer a request. The answer is a screen, or else comes when the runner
    /// confirms the [`Accepted`] report. The caller must bound this wait.
    pub async fn request(&self, action: Action) -> Result<Option<String>> {
        let refusal = match action {
            Action::Input(_) => "this task takes no input",
            Action::Signal(_) => "this task does not take that signal; cancel it to stop it",
            Action::Resize { .. } | Action::Screen => "this task has no terminal",
        };
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send(Request { action, reply, reports: self.reports.clone() }).await;
        answer.await.unwrap_or_else(|_| Err(Error::unsupported(refusal)))
    }
}

/// One thing that a producer said. Each comes from the like-named method of [`TaskContext`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Report {
    /// Bytes for the log.
    Output(Vec<u8>),
    /// An entry for the history.
    Event(Event),
    /// A new detail.
    Note(String),
    /// A tick, with its message.
    Tick(String),
    /// A question.
    Ask(String),
    /// The question no longer stands.
    Proceed,
    /// The terminal's last screen.
    LastScreen(String),
    /// State to resume from.
    Checkpoint(Value),
    /// An early outcome.
    Finish(Outcome),
    /// How many processes still run.
    Leftovers(u32),
    /// The producer took a request.
    Accepted(Accepted),
    /// The next question asks for a secret.
    Secret,
    /// The folder in which it works.
    Folder(String),
    /// How to list its processes.
    Processes(ProcessList),
    /// The parts of a step's output that came from stderr.
    Stderr(Vec<(u64, u64)>),
    /// Its worktree, as that is now.
    Worktree(Box<Worktree>),
}

/// Lists a running task's processes.
#[derive(Clone, derive_more::Debug)]
pub struct ProcessList(#[debug(skip)] pub(crate) Arc<dyn Fn() -> Vec<u32> + Send + Sync>);

impl ProcessList {
    /// Their ids, parents first. It blocks.
    pub fn pids(&self) -> Vec<u32> {
        (self.0)()
    }
}

/// A request that the producer took, at its place among the other reports.
#[derive(Debug)]
#[non_exhaustive]
pub struct Accepted {
    /// What was asked.
    pub action: Action,
    /// Whether a terminal will echo it.
    pub echoed: bool,
    pub(crate) reply: oneshot::Sender<Result<Option<String>>>,
}

impl Accepted {
    /// Lets the requester go on, once the task's record shows the request.
    pub fn confirm(self) {
        let _ = self.reply.send(Ok(None));
    }
}
