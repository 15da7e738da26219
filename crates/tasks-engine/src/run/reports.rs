//! Applying what a producer says, in order, to its task.

use std::pin::pin;

use tasks_core::{
    Action, Event, EventType, Input, Key, Signal,
    backend::{Accepted, Report},
};
use tokio::sync::{mpsc, watch};

use super::{
    LocalTask, Running,
    changes::Changes,
    deadline::{Deadline, at},
    echo::Typing,
    output::Output,
};
use crate::state::Change;

/// The most reports that are taken at once. Consecutive output among them is searched together.
const MAX_BURST: usize = 16;

pub(super) struct Reports<'a> {
    task: &'a LocalTask,
    running: &'a Running,
    deadline: &'a watch::Sender<Deadline>,
    changes: &'a Changes<'a>,
    output: Output<'a>,
}

impl<'a> Reports<'a> {
    pub(super) fn new(
        task: &'a LocalTask,
        running: &'a Running,
        deadline: &'a watch::Sender<Deadline>,
        changes: &'a Changes<'a>,
    ) -> Self {
        Self { task, running, deadline, changes, output: Output::new(task, running) }
    }

    /// Applies reports until the producer has `ended`, and then those that are still queued.
    pub(super) async fn apply_all(
        mut self,
        mut reports: mpsc::Receiver<Report>,
        ended: impl Future,
    ) {
        let (mut ended, mut burst) = (pin!(ended), Vec::new());
        loop {
            tokio::select! {
                biased;
                _ = &mut ended => break,
                1.. = reports.recv_many(&mut burst, MAX_BURST) => {}
                () = at(self.output.quiet_at) => self.output.fire_watches(true),
                () = at(self.output.repeats_due()) => self.output.report_repeats(),
            }
            self.apply(&mut burst).await;
        }
        reports.close();
        burst.extend(std::iter::from_fn(|| reports.try_recv().ok()));
        self.apply(&mut burst).await;
        self.output.finish();
    }

    async fn apply(&mut self, burst: &mut Vec<Report>) {
        let mut reports = burst.drain(..).peekable();
        while let Some(report) = reports.next() {
            let change = match report {
                Report::Output(bytes) => {
                    let mut batch = vec![bytes];
                    while let Some(Report::Output(bytes)) =
                        reports.next_if(|next| matches!(next, Report::Output(_)))
                    {
                        batch.push(bytes);
                    }
                    self.output.write(batch.into()).await;
                    continue;
                }
                Report::Accepted(accepted) => {
                    self.accepted(&accepted).await;
                    accepted.confirm();
                    continue;
                }
                Report::Finish(outcome) => {
                    self.output.finish();
                    self.changes.end_task(outcome).await;
                    continue;
                }
                Report::Ask(question) => {
                    self.output.fire_watches(true);
                    Change::Asked(question)
                }
                Report::Folder(folder) => {
                    self.changes.begin(&folder);
                    // The record usually has it from the start, and then needs no write.
                    if self.task.record().cwd.as_ref() == Some(&folder) {
                        continue;
                    }
                    Change::Folder(folder)
                }
                Report::Processes(processes) => {
                    let _ = self.running.processes.set(processes);
                    continue;
                }
                Report::Worktree(worktree) => Change::Worktree(worktree.into()),
                Report::Stderr(parts) => Change::Stderr(parts),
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
            self.task.apply([change]);
        }
    }

    fn typing(&self, input: &Input) -> Typing {
        let has_enter = input.enter || input.keys.contains(&Key::Enter);
        let is_key = |c: char| c.is_control() && !matches!(c, '\r' | '\n');
        Typing {
            text: format!("{}{}", input.text, if has_enter { "\r" } else { "" }),
            edits: input.text.contains(is_key) || input.keys.iter().any(|&key| key != Key::Enter),
            is_awaited: self.task.record().question.is_some(),
        }
    }

    async fn accepted(&mut self, accepted: &Accepted) {
        match &accepted.action {
            Action::Input(input) => {
                let typing = accepted.echoed.then(|| self.typing(input));
                self.output.input(typing.unwrap_or_default()).await;
                // An event for each key that a person types would give away a password's length.
                let is_bare = !(input.enter || input.eof) && input.keys.is_empty();
                let is_event = !is_bare || input.text.contains(['\r', '\n']);
                let event = is_event.then(|| Change::Happened(Event::new(EventType::Input, "")));
                self.task.apply([Change::Proceeded].into_iter().chain(event));
            }
            Action::Signal(signal) => {
                if !matches!(signal, Signal::Stop | Signal::Cont | Signal::Winch) {
                    self.output.input(Typing::default()).await;
                }
                self.deadline.send_modify(|deadline| *deadline = deadline.signalled(*signal));
                self.task.apply([Change::Signalled(*signal)]);
            }
            &Action::Resize { rows, cols, .. } => self.output.resize(rows, cols).await,
            _ => {}
        }
    }
}
