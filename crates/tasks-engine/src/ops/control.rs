//! Acting on a task, wherever it runs.

use std::time::Duration;

use tasks_core::{
    Close, Control, Error, ErrorKind, Observe, Outcome, Owner, Result, Snapshot, Status, TaskId,
};

use crate::{
    Command, Engine, Record, Reply, Select,
    run::STOP_MARGIN,
    state::{Change, Halt, one_line},
};

impl Engine {
    pub(crate) async fn control_task(
        &self,
        by: &Owner,
        id: &TaskId,
        control: Control,
    ) -> Result<Snapshot> {
        let (record, now) = match self.local(by, id) {
            Some(task) => (task.record(), task.now()),
            None => self.load(by, id).await?,
        };
        let max = self.limits().max_input_bytes;
        match control {
            Control::Cancel { reason, .. } => {
                let grace = self.limits().grace;
                self.stop(&record, reason, grace).await?;
                let task = self.settled(by, id, grace.saturating_add(STOP_MARGIN)).await?;
                if !task.status.is_terminal() && task.status != Status::Stopping {
                    return Err(Error::unavailable(format!(
                        "{id} was told to stop, but the store has yet to record that; check on it later"
                    )));
                }
                return Ok(task);
            }
            Control::Input(input) if input.text.len() + input.keys.len() > max => {
                let message =
                    format!("an input is at most {max} bytes (max_input_bytes); split it");
                return Err(Error::new(ErrorKind::Limit, message));
            }
            _ if record.ending.is_some() => return Err(finished(&record.snapshot(now))),
            _ if let Some(script) = record.script() => {
                return Err(Error::unsupported(format!(
                    "{id} is a step, which can only be cancelled; send input and signals to its \
                     script, {script}"
                )));
            }
            _ => {}
        }
        let result = self.command(&record, Command::Control(control)).await;
        let (record, now) = self.load_latest(by, id).await?;
        match result {
            Err(_) if record.ending.is_some() => Err(finished(&record.snapshot(now))),
            Err(error) => Err(error),
            Ok(_) => self.current(&record, now).await,
        }
    }

    /// Begins to stop a task.
    pub(crate) async fn stop(
        &self,
        record: &Record,
        reason: Option<String>,
        grace: Duration,
    ) -> Result<()> {
        let reason = reason.map(|reason| one_line(&reason, 500));
        let (owner, mut record) = (&record.owner, record.clone());
        if record.live && record.runner.is_none() {
            let (id, halt) = (record.id.clone(), Halt::Cancel(reason.clone()));
            let end =
                [Change::Halted(halt), Change::Ended(Outcome::stopped()), Change::Settled(vec![])];
            let unless_taken = self.edit(owner, Select::ids([id.clone()]), move |draft| {
                let is_free = draft.get(&id)?.runner.is_none();
                draft.apply(&id, end.into_iter().filter(|_| is_free)).cloned()
            });
            record = unless_taken.await?;
            if !record.live {
                self.leave_queue(&record).await;
            }
            if record.has_children && !record.live {
                self.close_owner(&owner.child(&record.id), Close::Cancel).await?;
            }
        }
        match self.command(&record, Command::Stop { reason, grace }).await {
            Err(error) if record.live && self.load_latest(owner, &record.id).await?.0.live => {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    /// Waits until nothing of a task runs.
    pub(crate) async fn settled(
        &self,
        by: &Owner,
        id: &TaskId,
        wait: Duration,
    ) -> Result<Snapshot> {
        let mut query = Observe::within(wait);
        query.until_settled = true;
        Ok(self.observe_task(by, id, query).await?.snapshot)
    }

    /// Has the task's runner serve a command.
    pub(crate) async fn command(&self, record: &Record, command: Command) -> Result<Reply> {
        match self.peers() {
            Some(peers) if self.is_remote(record) => peers.send(record, command).await,
            _ if record.live && record.runner.is_none() => Err(crate::run::not_started()),
            _ => self.serve(&record.id, command).await,
        }
    }

    /// Serves a command for a task that this process runs.
    pub async fn serve(&self, id: &TaskId, command: Command) -> Result<Reply> {
        match self.running(id) {
            Some(running) => running.serve(self, command).await,
            None => Err(Error::new(ErrorKind::Finished, format!("{id} no longer runs"))),
        }
    }
}

fn finished(task: &Snapshot) -> Error {
    let how = [
        Some(task.status.to_string()),
        task.exit_code.map(|code| format!("exit code {code}")),
        task.signal.as_ref().map(|name| format!("signal {name}")),
        task.detail.clone(),
    ];
    let how = how.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let message = format!("the task {} has ended ({how}); start a new one", task.id);
    Error::new(ErrorKind::Finished, message)
}
