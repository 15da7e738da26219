//! Looking at a task's processes, and naming who holds the lock or the port that it wants.

use std::{future::ready, net::SocketAddr, time::Duration};

use futures_util::{StreamExt, future::BoxFuture, stream};
use tasks_core::{
    Holder, Inspection, Owner, Result, Status, TaskId,
    backend::{ProcessList, offload_steps},
};
use tasks_os::{
    inspect::{Process, survey},
    machine, ports,
};
use tokio::time::timeout;

use crate::{Engine, Look, Record, Seen, Select, run::LocalTask};

/// How long a runner has to answer. One that is suspended never does.
const LOOK_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the search for a holder's task may take. After that the holder is only a process.
const NAMING_TIMEOUT: Duration = Duration::from_millis(300);
/// How many tasks are asked at once whether a process is theirs.
const MAX_ASKED: usize = 16;

impl Engine {
    pub(crate) async fn inspect(&self, record: &Record) -> Option<Inspection> {
        match self.ask_runner(record, Look::Processes).await {
            Seen::Processes(inspection) => Some(*inspection),
            _ => None,
        }
    }

    pub(crate) async fn port_holder(&self, record: &Record, port: u16) -> Option<(u16, Holder)> {
        match self.ask_runner(record, Look::PortHolder(port)).await {
            Seen::PortHolder(holder) => Some((port, holder)),
            _ => None,
        }
    }

    pub(crate) async fn listening(&self, record: &Record) -> Vec<SocketAddr> {
        match self.ask_runner(record, Look::Listening).await {
            Seen::Listening(addresses) => addresses,
            _ => Vec::new(),
        }
    }

    /// Whether the task's runner has it, and answers.
    pub(super) async fn answers(&self, record: &Record) -> bool {
        self.ask_runner(record, Look::Listening).await != Seen::Nothing
    }

    /// It is boxed because a look at one task may ask others.
    fn ask_runner<'a>(&'a self, record: &'a Record, look: Look) -> BoxFuture<'a, Seen> {
        let ask = async move {
            match self.peers() {
                Some(peers) if self.is_remote(record) => peers.look(record, look).await,
                _ => self.look(&record.id, look).await,
            }
        };
        Box::pin(async move {
            timeout(LOOK_TIMEOUT, ask).await.ok().and_then(Result::ok).unwrap_or(Seen::Nothing)
        })
    }

    /// Looks at a task that this process runs.
    pub async fn look(&self, id: &TaskId, look: Look) -> Result<Seen> {
        let Some(running) = self.running(id) else { return Ok(Seen::Nothing) };
        let Some(task) = running.task() else { return Ok(Seen::Nothing) };
        let seen = match look {
            Look::Processes => match running.processes().await {
                Some(processes) => self.survey(task, processes).await?,
                None => None,
            },
            Look::Listening => Some(Seen::Listening(running.listening().await)),
            Look::PortHolder(port) => {
                let find =
                    move |_: &dyn Fn() -> bool| ports::holder(&ports::loopback_listeners(port));
                let mut holder = offload_steps(find).await?;
                self.find_task_of(&task.owner, holder.as_mut()).await;
                holder.map(Seen::PortHolder)
            }
            Look::HasProcess { machine, pid, started } => {
                let processes = running.processes().await;
                let has_it = move |_: &dyn Fn() -> bool| {
                    machine == machine::name()
                        && processes.is_some_and(|all| all.pids().contains(&pid))
                        && Process::find(pid).is_some_and(|it| it.started == started)
                };
                offload_steps(has_it).await?.then_some(Seen::HasProcess)
            }
        };
        Ok(seen.unwrap_or(Seen::Nothing))
    }

    async fn survey(&self, task: &LocalTask, processes: ProcessList) -> Result<Option<Seen>> {
        let asks = task.record().status() == Status::InputRequired;
        let surveyed = offload_steps(move |_| survey(&|| processes.pids(), asks)).await?;
        let Some(mut inspection) = surveyed else { return Ok(None) };
        inspection.activity.silent_for = task.silent_for();
        self.find_task_of(&task.owner, inspection.activity.holder.as_mut()).await;
        Ok(Some(Seen::Processes(Box::new(inspection))))
    }

    /// Gives a holder its task. Only this owner's tasks are asked, so no other's id can show.
    async fn find_task_of(&self, owner: &Owner, holder: Option<&mut Holder>) {
        let Some(holder) = holder else { return };
        let task = timeout(NAMING_TIMEOUT, self.task_with(owner, holder.process.pid));
        holder.task = task.await.ok().flatten();
    }

    async fn task_with(&self, owner: &Owner, pid: u32) -> Option<TaskId> {
        let started = offload_steps(move |_| Process::find(pid)).await.ok()??.started;
        let look = &Look::HasProcess { machine: machine::name(), pid, started };
        let mut live = self.read(owner, Select::live()).await.ok()?.records;
        live.sort_by_key(|record| self.is_remote(record));
        let ask = |record: Record| async move {
            (self.ask_runner(&record, look.clone()).await == Seen::HasProcess).then_some(record.id)
        };
        stream::iter(live).map(ask).buffer_unordered(MAX_ASKED).filter_map(ready).next().await
    }
}
