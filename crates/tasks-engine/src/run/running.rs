//! How the rest of the process reaches a task that it runs.

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

use dashmap::Entry;
use tasks_core::{
    Action, Control, Error, Result, Signal, Stop, TaskId,
    backend::{Controller, Job, ProcessList, offload},
};
use tokio::{
    sync::{SetOnce, watch},
    time::{Instant, timeout},
};

use super::{
    LocalTask,
    deadline::Deadline,
    driver,
    port::{Ports, probe},
    script::Steps,
};
use crate::{
    Command, Engine, Millis, Record, Reply,
    engine::to_completion,
    state::{Change, Halt},
};

/// How long a producer has to take a request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long another process's wait for output is held before it must ask again.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a look at a command that is just starting waits for its first process.
const LAUNCH_TIMEOUT: Duration = Duration::from_millis(250);

/// A task that this process runs, or is about to.
#[derive(Default)]
pub(crate) struct Running {
    order: watch::Sender<Option<StopOrder>>,
    phase: watch::Sender<Phase>,
    /// Set once its record is stored.
    task: OnceLock<Arc<LocalTask>>,
    /// Set when the producer begins.
    producer: OnceLock<Producer>,
    /// Set when the producer has started a program.
    pub(super) processes: SetOnce<ProcessList>,
    /// Set when it starts its first step.
    pub(super) steps: OnceLock<Arc<Steps>>,
}

/// A stop under way.
#[derive(Clone, Debug)]
pub(super) struct StopOrder {
    pub(super) halt: Halt,
    /// The end of the grace period.
    pub(super) force_at: Instant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    Waiting,
    Producing,
    Done,
}

pub(super) struct Producer {
    pub(super) controller: Controller,
    pub(super) interactive: bool,
    pub(super) ports: Arc<Ports>,
    pub(super) deadline: watch::Sender<Deadline>,
}

impl Producer {
    async fn request(&self, action: Action) -> Result<Option<String>> {
        if action != Action::Signal(Signal::Stop) || self.deadline.borrow().due().is_none() {
            return self.controller.request(action).await;
        }
        // The work may pause at once, while the report of that waits behind its output. So the
        // deadline stands still from now, and runs on if the producer refuses.
        let (controller, deadline) = (self.controller.clone(), self.deadline.clone());
        let signal = move |signal| deadline.send_modify(|it| *it = it.signalled(signal));
        signal(Signal::Stop);
        to_completion(async move {
            controller.request(action).await.inspect_err(|_| signal(Signal::Cont))
        })
        .await
    }
}

impl Running {
    pub(crate) fn task(&self) -> Option<&Arc<LocalTask>> {
        self.task.get()
    }

    /// How to list its processes, if it has any.
    pub(crate) async fn processes(&self) -> Option<ProcessList> {
        let is_due = |it: Record| it.cwd.is_some() && it.started_at.is_some();
        if !self.processes.initialized() && is_due(self.task()?.record()) {
            let _ = timeout(LAUNCH_TIMEOUT, self.processes.wait()).await;
        }
        self.processes.get().cloned()
    }

    /// Where its processes accept TCP connections.
    pub(crate) async fn listening(&self) -> Vec<SocketAddr> {
        let Some(processes) = self.processes.get().cloned() else { return Vec::new() };
        offload(move || tasks_os::ports::opened_by(&processes.pids())).await.unwrap_or_default()
    }

    /// Waits until the task runs, waits for other tasks, or is over.
    pub(crate) async fn past_first_steps(&self) {
        self.until(|&phase| phase != Phase::Starting).await;
    }

    /// Waits until the log is longer than `len`, or this process is done with the task. Output that
    /// is not yet `written` counts only for a reader in this process.
    pub(crate) async fn output_beyond(&self, len: u64, written: bool) {
        self.past_first_steps().await;
        let Some(task) = self.task() else { return };
        tokio::select! {
            () = self.done() => {}
            () = task.log.until_written_past(len), if written => {}
            () = task.log.until_longer(len), if !written => {}
        }
    }

    /// Waits until this process is done with the task.
    pub(crate) async fn done(&self) {
        self.until(|&phase| phase == Phase::Done).await;
    }

    /// Orders a stop. It goes straight to the producer, ahead of all queued reports and requests.
    /// If there are several, the first one's reason and the earliest end of a grace period count.
    pub(crate) fn halt(&self, halt: Halt, grace: Duration) {
        let force_at = Instant::now() + grace.min(Duration::from_secs(24 * 60 * 60));
        self.order.send_if_modified(|order| {
            let is_news = order.as_ref().is_none_or(|order| force_at < order.force_at);
            let order = order.get_or_insert(StopOrder { halt, force_at });
            order.force_at = order.force_at.min(force_at);
            is_news
        });
        self.pass_on_stop();
    }

    pub(crate) async fn serve(&self, engine: &Engine, command: Command) -> Result<Reply> {
        let action = match command {
            Command::Stop { reason, grace } => {
                self.halt(Halt::Cancel(reason), grace);
                return Ok(Reply::Done);
            }
            Command::AwaitOutput(len) => {
                let _ = timeout(OUTPUT_TIMEOUT, self.output_beyond(len, true)).await;
                return Ok(Reply::Done);
            }
            Command::Probe(port) => return Box::pin(probe(engine, self, port)).await,
            Command::Screen => Action::Screen,
            Command::Control(Control::Input(input)) => Action::Input(input),
            Command::Control(Control::Signal(signal)) => Action::Signal(signal),
            Command::Control(Control::Resize { rows, cols, .. }) => Action::resize(rows, cols),
            Command::Control(_) => return Err(Error::unsupported("this backend cannot do that")),
        };
        let producer = self.producer().await?;
        if !producer.interactive {
            let message =
                "this task takes no input or signals and has no terminal; it can be cancelled";
            return Err(Error::unsupported(message));
        }
        let answer = timeout(REQUEST_TIMEOUT, producer.request(action)).await;
        let screen = answer.map_err(|_| {
            Error::unavailable("the task has not taken the request yet; check on it")
        })??;
        // The caller may be another process, which reads the request's effect from the store.
        if let Some(task) = self.task() {
            task.until_stored().await;
        }
        Ok(screen.map_or(Reply::Done, Reply::Screen))
    }

    pub(super) async fn producer(&self) -> Result<&Producer> {
        let _ = timeout(REQUEST_TIMEOUT, self.past_first_steps()).await;
        self.producer.get().ok_or_else(not_started)
    }

    async fn until(&self, condition: impl FnMut(&Phase) -> bool) {
        let _ = self.phase.subscribe().wait_for(condition).await;
    }

    /// A receiver that sees a change at each stop, and at once if there has been one.
    pub(super) fn orders(&self) -> watch::Receiver<Option<StopOrder>> {
        let mut orders = self.order.subscribe();
        if orders.borrow().is_some() {
            orders.mark_changed();
        }
        orders
    }

    pub(super) fn order(&self) -> Option<StopOrder> {
        self.order.borrow().clone()
    }

    /// The change that records the stop, if one has been ordered.
    pub(super) fn halted(&self, task: &LocalTask) -> Option<Change> {
        Some(Change::Halted(match self.order()?.halt {
            Halt::Park if !task.record().resumable => Halt::Cancel(Some("its host left".into())),
            halt => halt,
        }))
    }

    /// Says whether the task waits for other tasks, so that requests need not wait for it.
    pub(super) fn waiting(&self, waiting: bool) {
        self.enter(if waiting { Phase::Waiting } else { Phase::Starting });
    }

    pub(super) fn producing(&self, producer: Producer) {
        let _ = self.producer.set(producer);
        self.pass_on_stop();
        self.enter(Phase::Producing);
    }

    fn enter(&self, phase: Phase) {
        self.phase.send_replace(phase);
    }

    fn pass_on_stop(&self) {
        if let (Some(producer), Some(order)) = (self.producer.get(), self.order()) {
            producer.controller.stop(Stop::new(order.force_at.duration_since(Instant::now())));
        }
    }
}

pub(crate) fn not_started() -> Error {
    Error::invalid("the task is pending and has not begun to run; wait for it first")
}

/// A task's place among those that this process runs. Dropping it gives the place up.
pub(crate) struct Slot {
    pub(super) engine: Engine,
    pub(super) running: Arc<Running>,
    id: TaskId,
}

impl Slot {
    /// `None` if this process runs a task with that id already.
    pub(crate) fn reserve(engine: &Engine, id: &TaskId) -> Option<Self> {
        let Entry::Vacant(entry) = engine.0.running.entry(id.clone()) else { return None };
        let running = Arc::clone(&entry.insert(Arc::default()));
        Some(Self { engine: engine.clone(), running, id: id.clone() })
    }

    pub(crate) fn launch(self, record: Record, job: Job, interactive: bool, now: Millis) {
        if self.engine.is_leaving() || self.engine.is_abandoned() {
            self.running.halt(Halt::Park, Duration::ZERO);
        }
        let task = Arc::new(LocalTask::new(&self.engine, record, now));
        let _ = self.running.task.set(Arc::clone(&task));
        tokio::spawn(driver::run(self, task, job, interactive));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.running.task().inspect(|task| task.release());
        self.engine.0.running.remove(&self.id);
        self.running.enter(Phase::Done);
    }
}
