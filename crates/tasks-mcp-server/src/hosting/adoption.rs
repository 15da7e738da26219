//! Work that the host runs, as a task of this server.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use serde::Deserialize;
use serde_json::{Value, json};
use tasks_core::{Adopted, Error, ErrorKind, Kind, Outcome, Owner, TaskContext, TaskId};
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{Request, refused};
use crate::handler::Answer;

const DEFAULT_KIND: Kind = Kind::from_static("host");

/// A task fails if its host has said nothing for this long, on top of the longest wait.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

/// The adopted tasks that this server runs. Each is removed when it ends.
#[derive(Default)]
pub(crate) struct Adoptions(Mutex<HashMap<(Owner, TaskId), Link>>);

#[derive(Clone)]
struct Link {
    reports: mpsc::Sender<Report>,
    stopped: CancellationToken,
}

/// One with neither output nor an outcome only shows that the host is there.
#[derive(Default)]
struct Report {
    output: Option<String>,
    outcome: Option<Outcome>,
    /// Dropped once the output is written.
    _written: Option<oneshot::Sender<()>>,
}

#[derive(Deserialize)]
struct Ending {
    success: bool,
    detail: Option<String>,
}

impl Adoptions {
    fn lock(&self) -> MutexGuard<'_, HashMap<(Owner, TaskId), Link>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Request<'_> {
    pub(super) async fn adopt(&self) -> Answer<Value> {
        let (reports, received) = mpsc::channel(1);
        let link = Link { reports, stopped: CancellationToken::new() };
        let silence = self.tools.settings().max_wait.saturating_add(SILENCE_TIMEOUT);
        let stopped = link.stopped.clone();
        let run = move |cx| async move { Ok(run(cx, received, stopped, silence).await) };

        let kind = self.param::<Option<_>>("kind")?.unwrap_or(DEFAULT_KIND);
        let mut work = Adopted::new(kind, self.param::<String>("label")?, run);
        work.spec.call_id = self.call_id()?;
        work.spec.notify = self.param::<Option<_>>("notify")?.unwrap_or_default();
        work.spec.deadline = self.param::<Option<_>>("deadline_ms")?.map(Duration::from_millis);
        let task = self.tools.tasks().adopt(work).await.map_err(refused)?;

        let (adoptions, key) = (Arc::clone(&self.handler.adoptions), self.key(task.id().clone()));
        adoptions.lock().insert(key.clone(), link.clone());
        tokio::spawn(async move {
            link.reports.closed().await;
            link.stopped.cancel();
            adoptions.lock().remove(&key);
        });
        Ok(json!({ "task": task.snapshot().await.map_err(refused)? }))
    }

    pub(super) async fn report(&self) -> Answer<Value> {
        let outcome = self.param::<Option<Ending>>("outcome")?.map(|ending| {
            let mut outcome = Outcome::default();
            (outcome.success, outcome.detail) = (ending.success, ending.detail);
            outcome
        });
        let (ends, (written, done)) = (outcome.is_some(), oneshot::channel());
        let report = Report { output: self.param("output")?, outcome, _written: Some(written) };
        let id: TaskId = self.param("task_id")?;
        let ended = || refused(Error::new(ErrorKind::Finished, format!("{id} has ended")));
        self.link(&id).await?.ok_or_else(ended)?.reports.send(report).await.map_err(|_| ended())?;
        let _ = done.await;
        if ends {
            self.tools.tasks().handle(id).wait(self.wait()?).await.map_err(refused)?;
        }
        Ok(json!({}))
    }

    pub(super) async fn await_stop(&self) -> Answer<Value> {
        let wait = self.wait()?;
        let Some(link) = self.link(&self.param("task_id")?).await? else {
            return Ok(json!({ "stop": true }));
        };
        let _ = link.reports.try_send(Report::default());
        Ok(json!({ "stop": timeout(wait, link.stopped.cancelled()).await.is_ok() }))
    }

    fn key(&self, id: TaskId) -> (Owner, TaskId) {
        (self.owner().clone(), id)
    }

    /// `None` if the task has ended.
    async fn link(&self, id: &TaskId) -> Answer<Option<Link>> {
        if let Some(link) = self.handler.adoptions.lock().get(&self.key(id.clone())) {
            return Ok(Some(link.clone()));
        }
        let task = self.tools.tasks().handle(id.clone()).snapshot().await.map_err(refused)?;
        if task.status.is_terminal() {
            return Ok(None);
        }
        let fault = format!("{id} was not adopted by this server; send this to the one that did");
        Err(refused(Error::unsupported(fault)))
    }
}

/// After a stop the host has the grace period to report, and then the registry drops this.
async fn run(
    cx: TaskContext,
    mut reports: mpsc::Receiver<Report>,
    stopped: CancellationToken,
    silence: Duration,
) -> Outcome {
    loop {
        tokio::select! {
            _ = cx.stopped(), if !stopped.is_cancelled() => stopped.cancel(),
            report = timeout(silence, reports.recv()) => {
                let Ok(Some(report)) = report else {
                    return Outcome::failure("its host has gone, so how the work ended is unknown");
                };
                if let Some(output) = report.output {
                    cx.write(output).await;
                }
                if let Some(outcome) = report.outcome {
                    return outcome;
                }
            }
        }
    }
}
