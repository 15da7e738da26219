//! A running producer's side of its task.

use std::{fmt, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::sync::{Mutex, mpsc, oneshot, watch};

use crate::{
    Error, Event, Input, Observe, Outcome, Result, Sandbox, Signal, Snapshot, Tasks, Worktree,
    backend::{Accepted, ProcessList, Report},
};

/// How a producer reports on its task and hears from its owner. Clones share the task.
///
/// Reports keep their order, and wait while the backend is behind. Once the task is over they are
/// discarded. A report whose future is dropped is not made.
#[derive(Clone)]
pub struct TaskContext {
    pub(crate) shared: Arc<Shared>,
    pub(crate) children: Tasks,
}

pub(crate) struct Shared {
    pub(crate) task: Snapshot,
    pub(crate) saved: Option<Value>,
    pub(crate) reports: mpsc::Sender<Report>,
    pub(crate) requests: Mutex<mpsc::Receiver<Request>>,
    pub(crate) stop: watch::Receiver<Option<Stop>>,
}

impl TaskContext {
    /// The task, as it was when it began to run.
    pub fn task(&self) -> &Snapshot {
        &self.shared.task
    }

    /// Appends to the task's output.
    pub async fn write(&self, bytes: impl Into<Vec<u8>>) {
        self.report(Report::Output(bytes.into())).await;
    }

    /// Adds to the task's history.
    pub async fn event(&self, event: Event) {
        self.report(Report::Event(event)).await;
    }

    /// Sets the live task's [`detail`](Snapshot::detail).
    pub async fn note(&self, detail: impl Into<String>) {
        self.report(Report::Note(detail.into())).await;
    }

    /// Sends a notice without ending. Unread ticks merge.
    pub async fn tick(&self, message: impl Into<String>) {
        self.report(Report::Tick(message.into())).await;
    }

    /// Makes the task `input_required`, with one notice for each call. Accepting input, or
    /// [`proceed`](Self::proceed), makes it `working` again.
    pub async fn ask(&self, question: impl Into<String>) {
        self.report(Report::Ask(question.into())).await;
    }

    /// As [`ask`](Self::ask), for a password or the like: see [`Snapshot::asks_for_secret`].
    pub async fn ask_for_secret(&self, question: impl Into<String>) {
        self.report(Report::Secret).await;
        self.ask(question).await;
    }

    /// Withdraws the question, because the work went on without an answer.
    pub async fn proceed(&self) {
        self.report(Report::Proceed).await;
    }

    /// Publishes the last screen of the task's terminal, for readers after its end. While it runs,
    /// answer [`Action::Screen`] instead.
    pub async fn last_screen(&self, screen: impl Into<String>) {
        self.report(Report::LastScreen(screen.into())).await;
    }

    /// Says in which folder the task works. If that is in a git work tree, its outcome names the
    /// [files that change](Snapshot::changed_files) from now on.
    pub async fn works_in(&self, folder: impl Into<String>) {
        self.report(Report::Folder(folder.into())).await;
    }

    /// Sets the task's [`worktree`](Snapshot::worktree).
    pub async fn worktree(&self, worktree: Worktree) {
        self.report(Report::Worktree(Box::new(worktree))).await;
    }

    /// Says which parts of a step's output came from [stderr](crate::Step::stderr).
    pub async fn stderr(&self, parts: Vec<(u64, u64)>) {
        self.report(Report::Stderr(parts)).await;
    }

    /// Lets the task be [inspected](crate::Inspection). `pids` lists its processes on this machine,
    /// parents first. It is called off the runtime, and only when someone asks.
    pub async fn has_processes(&self, pids: impl Fn() -> Vec<u32> + Send + Sync + 'static) {
        self.report(Report::Processes(ProcessList(Arc::new(pids)))).await;
    }

    /// Saves a little state for a [`resumable`](crate::ProducerInfo::resumable) task.
    pub async fn checkpoint(&self, state: Value) {
        self.report(Report::Checkpoint(state)).await;
    }

    /// The last checkpoint of an earlier run, if this task was resumed.
    pub fn saved(&self) -> Option<&Value> {
        self.shared.saved.as_ref()
    }

    /// Gives the task its outcome now, while something that it started goes on.
    ///
    /// The task stays live, takes stops and may write until `run` returns. Of the outcome that
    /// `run` then returns, only the survivors count.
    pub async fn finish(&self, mut outcome: Outcome) {
        outcome.before_stop |= !self.is_stopped();
        self.report(Report::Finish(self.annotate(outcome))).await;
    }

    /// Updates how many processes still run after [`finish`](Self::finish).
    pub async fn leftovers(&self, count: u32) {
        self.report(Report::Leftovers(count)).await;
    }

    /// Resolves once the task should stop, and at once from then on. Cancel-safe.
    pub async fn stopped(&self) -> Stop {
        let mut stop = self.shared.stop.clone();
        let given = stop.wait_for(Option::is_some).await.ok().and_then(|stop| *stop);
        given.unwrap_or(Stop::new(Duration::ZERO))
    }

    /// Whether the task has been told to stop.
    pub fn is_stopped(&self) -> bool {
        self.shared.stop.borrow().is_some()
    }

    /// The owner's next request to an [`interactive`](crate::ProducerInfo::interactive) task.
    /// Cancel-safe.
    pub async fn request(&self) -> Request {
        match self.shared.requests.lock().await.recv().await {
            Some(request) => request,
            None => std::future::pending().await,
        }
    }

    /// The tasks of this task, which is their owner. They are cancelled when it ends, if its kind
    /// is a [`parent`](crate::ProducerInfo::parent).
    pub fn children(&self) -> &Tasks {
        &self.children
    }

    /// The [children](Self::children) of each task that this one is a restart of, directly or not.
    /// The latest comes first, and there are at most 100.
    #[doc(hidden)]
    pub async fn earlier_children(&self) -> Vec<Tasks> {
        const MAX_RUNS: usize = 100;
        let (registry, owner) = (&self.children.registry, &self.task().owner);
        let (mut runs, mut earlier) = (Vec::new(), self.task().replaces.clone());
        while let Some(id) = earlier.filter(|_| runs.len() < MAX_RUNS) {
            runs.push(Tasks::new(Arc::clone(registry), owner.child(&id)));
            let seen = registry.observe(owner, &id, Observe::default()).await;
            earlier = seen.ok().and_then(|seen| seen.snapshot.replaces);
        }
        runs
    }

    /// What the task's programs must run under, if its kind is
    /// [`sandboxed`](crate::ProducerInfo::sandboxed).
    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.children.sandbox.as_deref()
    }

    /// Adds the sandbox's note to a failure, unless a stop is the cause.
    pub(crate) fn annotate(&self, outcome: Outcome) -> Outcome {
        match self.sandbox() {
            Some(sandbox) if outcome.before_stop || !self.is_stopped() => sandbox.annotate(outcome),
            _ => outcome,
        }
    }

    async fn report(&self, report: Report) {
        let _ = self.shared.reports.send(report).await;
    }
}

impl fmt::Debug for TaskContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TaskContext").field(&self.shared.task.id).finish()
    }
}

/// An order to stop. It overtakes queued output and input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stop {
    /// How long the work has to end by itself before force is due.
    pub grace: Duration,
}

impl Stop {
    /// A stop with this grace period.
    pub fn new(grace: Duration) -> Self {
        Self { grace }
    }
}

/// What a [`Request`] asks of a producer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Take this input.
    Input(Input),
    /// Take this signal. Accepting `Stop` or `Cont` pauses or resumes the task.
    Signal(Signal),
    /// Resize the terminal. A zero keeps that dimension.
    #[non_exhaustive]
    Resize {
        /// The height.
        rows: u16,
        /// The width.
        cols: u16,
    },
    /// Answer with [`Request::show`].
    Screen,
}

impl Action {
    /// A [`Resize`](Self::Resize).
    pub fn resize(rows: u16, cols: u16) -> Self {
        Self::Resize { rows, cols }
    }
}

/// Something that the owner asks of a running task. Dropping it refuses it as unsupported.
#[derive(Debug)]
pub struct Request {
    pub(crate) action: Action,
    pub(crate) reply: oneshot::Sender<Result<Option<String>>>,
    pub(crate) reports: mpsc::WeakSender<Report>,
}

impl Request {
    /// What is asked.
    pub fn action(&self) -> &Action {
        &self.action
    }

    /// Accepts it. Accept input *before* acting on it: this marks where the response begins.
    pub async fn accept(self) {
        self.accepted(false).await;
    }

    /// Accepts input that a terminal will echo, so that patterns skip the echo.
    pub async fn accept_echoed(self) {
        self.accepted(true).await;
    }

    /// Answers [`Action::Screen`].
    pub fn show(self, screen: impl Into<String>) {
        let _ = self.reply.send(Ok(Some(screen.into())));
    }

    /// Refuses it, and says why.
    pub fn refuse(self, error: Error) {
        let _ = self.reply.send(Err(error));
    }

    async fn accepted(self, echoed: bool) {
        let Self { action, reply, reports } = self;
        if let Some(reports) = reports.upgrade() {
            let _ = reports.send(Report::Accepted(Accepted { action, echoed, reply })).await;
        }
    }
}
