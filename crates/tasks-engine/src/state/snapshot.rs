//! A record as callers see it.

use std::time::Duration;

use tasks_core::{Snapshot, Status, Watch};

use super::{Halt, Millis, Need, Record, notices::Pending, time};

impl Record {
    pub(crate) fn snapshot(&self, now: Millis) -> Snapshot {
        let (id, kind, owner) = (self.id.clone(), self.kind.clone(), self.owner.clone());
        let mut task = Snapshot::new(id, kind, owner, time(self.created_at));
        task.label.clone_from(&self.label);
        task.args.clone_from(&self.fields);
        task.cwd.clone_from(&self.cwd);
        task.status = self.status();
        task.live = self.live;
        task.detail = self.detail();
        if let Some(ending) = &self.ending {
            (task.exit_code, task.panicked) = (ending.exit_code, ending.panicked);
            task.signal.clone_from(&ending.signal);
            let passed_deadline = self.halt == Some(Halt::Deadline);
            task.last_activity = self.last_activity.as_deref().filter(|_| passed_deadline).cloned();
            if let Some(changed) = &self.changed {
                (task.changed_files, task.changed_count) = (changed.first.clone(), changed.count);
            }
            task.ended_at = Some(time(ending.at));
            task.reported = !self.notices.iter().any(Pending::is_outcome);
        }
        task.question = self.question.clone().filter(|_| task.status == Status::InputRequired);
        task.asks_for_secret =
            task.question.is_some() && self.secret_question == Some(self.questions);
        task.questions = self.questions;
        task.leftovers = self.leftovers;
        task.survivors.clone_from(&self.survivors);
        task.watches.clone_from(&self.watches);
        let repeating = self.repeating.iter().filter(|_| self.live);
        task.watches.extend(repeating.map(|it| Watch::Every(it.pattern.clone())));
        (task.watch_rests, task.ready) = (self.watch_notices_left() == Some(0), self.ready);
        task.queue = self.queue.as_ref().map(|queue| queue.name.clone());
        (task.replaces, task.replaced_by) = (self.replaces.clone(), self.replaced_by.clone());
        task.taken_ports.clone_from(&self.taken_ports);
        task.port_holders.clone_from(&self.port_holders);
        task.fingerprint = self.fingerprint;
        (task.step, task.steps) = (self.step.clone(), self.steps);
        task.worktree.clone_from(&self.worktree);
        task.call_id.clone_from(&self.call_id);
        task.key.clone_from(&self.key);
        task.notify = self.notify;
        task.detached = self.detached;
        task.worker.clone_from(&self.worker);
        task.started_at = self.started_at.map(time);
        task.paused = Duration::from_millis(self.paused_by(now));
        task.log_error.clone_from(&self.log_error);
        task.output_len = self.output_len;
        task.output_delay.clone_from(&self.output_delay);
        task.layouts.clone_from(&self.marks.layouts);
        task.read_position = self.read_position;
        task.left_out = self.left_out.iter().map(|&(start, end)| start..end).collect();
        task
    }

    fn detail(&self) -> Option<String> {
        if let Some(ending) = &self.ending {
            ending.detail.clone()
        } else if self.halt.is_some() {
            self.stop_reason()
        } else if self.predecessors().next().is_some() {
            let name = |(id, need)| match need {
                Need::Completed => format!("{id}"),
                Need::Ready => format!("{id} to be ready"),
            };
            let names: Vec<_> = self.predecessors().map(name).collect();
            let queue =
                self.queue.as_ref().map(|it| format!(", and then in the queue {}", it.name));
            Some(format!("waits for {}{}", names.join(", "), queue.unwrap_or_default()))
        } else if let Some(old) =
            self.replaces.as_ref().filter(|_| self.runner.is_some() && self.started_at.is_none())
        {
            Some(format!("starts once {old} has stopped"))
        } else if self.script_owner.is_some() && self.started_at.is_none() {
            Some("waits for room among its script's steps (max_tasks)".to_owned())
        } else if self.runner.is_some() || self.is_stand_in {
            self.note.clone()
        } else if let Some(pool) = &self.pool {
            Some(format!("waits for a worker of the pool {pool:?} that runs {} tasks", self.kind))
        } else {
            Some("goes on at its owner's next call to a task tool".to_owned())
        }
    }

    pub(super) fn stop_reason(&self) -> Option<String> {
        match self.halt.as_ref()? {
            Halt::Cancel(reason) => reason.clone(),
            Halt::Deadline => {
                Some(format!("deadline of {:?} passed", Duration::from_millis(self.deadline?)))
            }
            Halt::Park => None,
        }
    }
}
