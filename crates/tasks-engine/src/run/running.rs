//! How the rest of the process reaches a runner.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use dashmap::Entry;
use tasks_core::{
    Action, Control, Error, Result, Stop, TaskId,
    backend::{Controller, Job},
};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::{port::Ports, runner};
use crate::{Command, Engine, Millis, Record, Reply, state::Halt};

/// How long a producer has to take a request, and how long a remote reader's wait is held.
const PATIENCE: Duration = Duration::from_secs(10);

/// A task that this process runs.
#[derive(Debug, Default)]
pub(crate) struct Running {
    order: watch::Sender<Option<Order>>,
    progress: watch::Sender<Progress>,
    /// Set when the producer begins.
    producer: OnceLock<Producer>,
}

/// A stop under way.
#[derive(Clone, Debug)]
pub(super) struct Order {
    pub(super) halt: Halt,
    /// The end of the grace period.
    pub(super) force_at: Instant,
}

#[derive(Debug, Default)]
struct Progress {
    output_len: u64,
    /// The end of the log, if its last write was short. Waiters read it without a trip to the log.
    latest: Vec<u8>,
    phase: Phase,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    Chained,
    Producing,
    Done,
}

#[derive(Debug)]
pub(super) struct Producer {
    pub(super) controller: Controller,
    pub(super) interactive: bool,
    pub(super) ports: Arc<Ports>,
}

impl Running {
    pub(crate) fn output_len(&self) -> u64 {
        self.progress.borrow().output_len
    }

    /// `len` bytes from the cursor on, if they are all in the last write.
    pub(crate) fn latest(&self, cursor: u64, len: usize) -> Option<Vec<u8>> {
        let now = self.progress.borrow();
        let offset = (cursor + now.latest.len() as u64).checked_sub(now.output_len)?;
        Some(now.latest.get(offset as usize..)?.get(..len)?.to_vec())
    }

    pub(crate) async fn output_beyond(&self, len: u64) {
        self.until(|now| now.output_len > len || now.phase == Phase::Done).await;
    }

    pub(crate) async fn done(&self) {
        self.until(|now| now.phase == Phase::Done).await;
    }

    /// Orders a stop. It goes straight to the producer, past whatever the runner is busy with.
    /// The first reason stands, and the shortest grace.
    pub(crate) fn halt(&self, halt: Halt, grace: Duration) {
        let force_at = Instant::now() + grace.min(Duration::from_secs(24 * 60 * 60));
        self.order.send_if_modified(|order| {
            let is_news = order.as_ref().is_none_or(|order| force_at < order.force_at);
            let order = order.get_or_insert(Order { halt, force_at });
            order.force_at = order.force_at.min(force_at);
            is_news
        });
        self.pass_on_stop();
    }

    pub(crate) async fn serve(&self, command: Command) -> Result<Reply> {
        let action = match command {
            Command::Stop { reason, grace } => {
                self.halt(Halt::Cancel(reason), grace);
                return Ok(Reply::Done);
            }
            Command::AwaitOutput(len) => {
                let _ = timeout(PATIENCE, self.output_beyond(len)).await;
                return Ok(Reply::Done);
            }
            Command::Probe(port) => return Ok(self.producer().await?.ports.probe(port).await),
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
        match timeout(PATIENCE, producer.controller.request(action)).await {
            Ok(answer) => Ok(answer?.map_or(Reply::Done, Reply::Screen)),
            Err(_) => {
                Err(Error::unavailable("the task has not taken the request yet; check on it"))
            }
        }
    }

    async fn producer(&self) -> Result<&Producer> {
        let _ = timeout(PATIENCE, self.until(|now| now.phase != Phase::Starting)).await;
        self.producer.get().ok_or_else(not_started)
    }

    async fn until(&self, condition: impl FnMut(&Progress) -> bool) {
        let _ = self.progress.subscribe().wait_for(condition).await;
    }

    pub(super) fn orders(&self) -> watch::Receiver<Option<Order>> {
        let mut orders = self.order.subscribe();
        if orders.borrow().is_some() {
            orders.mark_changed();
        }
        orders
    }

    pub(super) fn order(&self) -> Option<Order> {
        self.order.borrow().clone()
    }

    /// Says whether the task waits for its predecessors, so that requests need not wait for it.
    pub(super) fn chained(&self, waiting: bool) {
        self.enter(if waiting { Phase::Chained } else { Phase::Starting });
    }

    pub(super) fn producing(&self, producer: Producer) {
        let _ = self.producer.set(producer);
        self.pass_on_stop();
        self.enter(Phase::Producing);
    }

    pub(super) fn logged(&self, output_len: u64, latest: Vec<u8>) {
        self.progress.send_modify(|now| (now.output_len, now.latest) = (output_len, latest));
    }

    fn enter(&self, phase: Phase) {
        self.progress.send_modify(|now| now.phase = phase);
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
        tokio::spawn(runner::run(self, record, job, interactive, now));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.engine.0.running.remove(&self.id);
        self.running.enter(Phase::Done);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_write_answers_only_reads_that_lie_within_it() {
        let running = Running::default();
        running.logged(10, b"6789".to_vec());
        assert_eq!(running.latest(6, 4).unwrap(), b"6789");
        assert_eq!(running.latest(7, 2).unwrap(), b"78");
        for (cursor, len) in [(5, 2), (8, 3), (11, 1)] {
            assert_eq!(running.latest(cursor, len), None);
        }
    }
}
