//! Drives one producer from its start to its last write.

use std::{future::pending, sync::Arc, time::Duration};

use tasks_core::{
    Action, BoxError, Close, Event, EventType, Match, Outcome, Signal, Tasks, Watch,
    backend::{Accepted, Job, Link, Report},
};
use tokio::{
    sync::mpsc,
    task::{JoinError, JoinHandle},
    time::{Instant, sleep_until},
};

use super::{
    Running, Slot, chain,
    deadline::Deadline,
    journal::Journal,
    output::Output,
    port::{Ports, probe_delay},
    running::Producer,
};
use crate::{
    Millis, Record, Reply,
    state::{Change, Halt},
};

/// How long after its grace period a producer is aborted. It needs this time to use force itself.
const ABORT_AFTER: Duration = Duration::from_secs(2);

/// How long after its grace period a task has surely ended and been stored.
pub(crate) const STOP_MARGIN: Duration = Duration::from_secs(10);

/// The most reports that are handled before a stop gets a look.
const BURST: usize = 8;

pub(super) async fn run(slot: Slot, record: Record, job: Job, interactive: bool, now: Millis) {
    let mut journal = Journal::new(&slot, record, now);
    if !journal.record.after.is_empty() {
        await_turn(&slot, &mut journal).await;
    }
    let outcome = match slot.running.order() {
        Some(_) => Outcome::stopped(),
        None => Box::pin(produce(&slot, &mut journal, job, interactive)).await,
    };

    let record = &journal.record;
    if record.has_children {
        let children = record.owner.child(&record.id);
        if let Err(error) = slot.engine.close_owner(&children, Close::Cancel).await {
            tracing::warn!(task = %record.id, %error, "could not stop its children");
        }
    }
    let parks = record.resumable && record.ending.is_none() && !outcome.success;
    if parks && slot.running.order().is_some_and(|order| order.halt == Halt::Park) {
        journal.push(Change::Orphaned);
    } else {
        let survivors = outcome.survivors.clone();
        end(&slot.running, &mut journal, outcome);
        journal.push(Change::Settled(survivors));
    }
    journal.close().await;
}

async fn await_turn(slot: &Slot, journal: &mut Journal) {
    slot.running.chained(true);
    let mut orders = slot.running.orders();
    let verdict = tokio::select! {
        verdict = chain::predecessors(&slot.engine, &journal.record) => verdict,
        _ = orders.changed() => return,
    };
    match verdict {
        Ok(()) => {
            slot.running.chained(false);
            journal.push(Change::Started);
            journal.save().await;
        }
        Err(reason) => slot.running.halt(Halt::Cancel(Some(reason)), Duration::ZERO),
    }
}

async fn produce(slot: &Slot, journal: &mut Journal, job: Job, interactive: bool) -> Outcome {
    let (engine, ports) = (&slot.engine, Ports::new());
    let mut watched = Vec::new();
    for watch in journal.record.watches.clone() {
        if let Watch::Port(port) = watch {
            watched.push(port);
            if ports.is_taken(port).await {
                journal.push(Change::PortTaken(port));
            }
        }
    }

    let (record, now) = (&journal.record, journal.now);
    let children = Tasks::new(Arc::new(engine.clone()), record.owner.child(&record.id));
    let Link { cx, reports, controller, .. } =
        Link::new(engine.snapshot(record, now), children, record.checkpoint.clone());
    let deadline = Deadline::of(record, now);
    let work = tokio::spawn(job.run(cx));
    slot.running.producing(Producer { controller, interactive, ports: Arc::clone(&ports) });
    // The log is opened while the producer starts up.
    let output = Output::open(&*engine.parts().logs, Arc::clone(&slot.running), journal).await;
    let began = Instant::now();
    Runner { slot, journal, output, deadline, ports, watched, began }.drive(work, reports).await
}

struct Runner<'a> {
    slot: &'a Slot,
    journal: &'a mut Journal,
    output: Output,
    deadline: Deadline,
    ports: Arc<Ports>,
    /// The watched ports that have yet to open.
    watched: Vec<u16>,
    began: Instant,
}

impl Runner<'_> {
    async fn drive(
        mut self,
        mut work: JoinHandle<Result<Outcome, BoxError>>,
        mut reports: mpsc::Receiver<Report>,
    ) -> Outcome {
        let running = &self.slot.running;
        let (mut orders, mut abort_at, mut queue) = (running.orders(), None, Vec::new());
        let (mut probe_at, mut listening) = (self.next_probe(), true);
        let outcome = loop {
            self.journal.save().await;
            tokio::select! {
                biased;
                _ = orders.changed() => {
                    abort_at = running.order().map(|order| order.force_at + ABORT_AFTER);
                    note_stop(running, self.journal);
                }
                result = &mut work => break outcome_of(result),
                () = at(abort_at) => {
                    work.abort();
                    // Its destructors may be what ends its processes, so give them their turn.
                    let _ = tokio::time::timeout(ABORT_AFTER, &mut work).await;
                    break Outcome::failure("it ignored the stop and was aborted");
                }
                () = at(self.deadline.due()) => {
                    self.deadline = Deadline::None;
                    running.halt(Halt::Deadline, self.slot.engine.limits().grace);
                }
                () = at(probe_at) => probe_at = self.probe().await,
                count = reports.recv_many(&mut queue, BURST), if listening => {
                    listening = count > 0;
                    self.handle(&mut queue).await;
                }
                () = at(self.output.quiet_at) => self.output.check(true, self.journal),
                () = at(self.journal.retry_at()) => {}
            }
        };
        reports.close();
        queue.extend(std::iter::from_fn(|| reports.try_recv().ok()));
        self.handle(&mut queue).await;
        self.output.check(true, self.journal);
        outcome
    }

    async fn handle(&mut self, queue: &mut Vec<Report>) {
        let mut reports = queue.drain(..).peekable();
        while let Some(report) = reports.next() {
            let change = match report {
                Report::Output(bytes) => {
                    let mut batch = vec![bytes];
                    while let Some(Report::Output(bytes)) =
                        reports.next_if(|next| matches!(next, Report::Output(_)))
                    {
                        batch.push(bytes);
                    }
                    self.output.write(batch.into(), self.journal).await;
                    continue;
                }
                Report::Accepted(accepted) => {
                    self.accepted(&accepted);
                    self.journal.save().await;
                    accepted.confirm();
                    continue;
                }
                Report::Finish(outcome) => {
                    self.output.check(true, self.journal);
                    end(&self.slot.running, self.journal, outcome);
                    continue;
                }
                Report::Ask(question) => {
                    self.output.check(true, self.journal);
                    Change::Asked(question)
                }
                Report::Secret => Change::SecretNext,
                Report::Event(event) => Change::Happened(event),
                Report::Note(note) => Change::Noted(note),
                Report::Tick(message) => Change::Ticked(message),
                Report::Proceed => Change::Proceeded,
                Report::LastScreen(screen) => Change::Screen(screen),
                Report::Checkpoint(state) => Change::Checkpoint(state),
                Report::Leftovers(count) => Change::Leftovers(count),
                _ => continue,
            };
            self.journal.push(change);
        }
    }

    fn accepted(&mut self, accepted: &Accepted) {
        match &accepted.action {
            Action::Input(input) => {
                self.output.input(if accepted.echoed { &input.text } else { "" }, self.journal);
                self.journal.push(Change::Proceeded);
                // An event for each key that a person types would give away a password's length.
                let bare = !(input.enter || input.eof) && input.keys.is_empty();
                if !bare || input.text.contains(['\r', '\n']) {
                    self.journal.push(Change::Happened(Event::new(EventType::Input, "")));
                }
            }
            Action::Signal(signal) => {
                if !matches!(signal, Signal::Stop | Signal::Cont | Signal::Winch) {
                    self.output.input("", self.journal);
                }
                self.deadline = self.deadline.signalled(*signal);
                self.journal.push(Change::Signalled(*signal));
            }
            _ => {}
        }
    }

    async fn probe(&mut self) -> Option<Instant> {
        for port in self.watched.clone() {
            if self.ports.probe(port).await == Reply::PortOpen {
                self.watched.retain(|&watched| watched != port);
                let end = self.slot.running.output_len();
                self.journal.push(Change::Matched(Match::new(
                    Watch::Port(port),
                    String::new(),
                    end,
                )));
            }
        }
        self.next_probe()
    }

    fn next_probe(&self) -> Option<Instant> {
        (!self.watched.is_empty()).then(|| Instant::now() + probe_delay(self.began.elapsed()))
    }
}

/// Queues an outcome, after the stop that decides its status.
fn end(running: &Running, journal: &mut Journal, outcome: Outcome) {
    note_stop(running, journal);
    journal.push(Change::Ended(outcome));
}

fn note_stop(running: &Running, journal: &mut Journal) {
    let Some(order) = running.order() else { return };
    journal.push(Change::Halted(match order.halt {
        Halt::Park if !journal.record.resumable => Halt::Cancel(Some("its host left".to_owned())),
        halt => halt,
    }));
}

fn outcome_of(result: Result<Result<Outcome, BoxError>, JoinError>) -> Outcome {
    match result {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(error)) => Outcome::failure(error.to_string()),
        Err(error) => {
            let panic = error.try_into_panic().unwrap_or_else(|_| Box::new("it was dropped"));
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Outcome::failure(format!("its producer panicked: {text}"))
        }
    }
}

async fn at(instant: Option<Instant>) {
    match instant {
        Some(instant) => sleep_until(instant).await,
        None => pending().await,
    }
}
