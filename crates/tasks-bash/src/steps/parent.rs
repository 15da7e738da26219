//! The runner's side of whatever has steps: a script, or a step's command.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use futures_util::future::BoxFuture;
use tasks_core::{Error, ErrorKind, Result, Sandbox, TaskContext, Tasks};
use tokio::{sync::SetOnce, task::JoinSet};

use super::{
    channel::Ticket,
    history::{History, Place},
    protocol::Connection,
    step,
};
use crate::BashProducer;

pub(crate) struct Parent {
    pub(super) producer: Arc<BashProducer>,
    /// Its steps.
    pub(super) tasks: Tasks,
    pub(super) history: Arc<History>,
    /// Its task comes last, after those that it is a step of. With no script there is none.
    line: Vec<TaskContext>,
    /// The folder in which the script's sandbox was started, if the producer has one.
    sandbox_folder: Option<PathBuf>,
    /// How many steps the whole script has asked for.
    asked: Arc<AtomicUsize>,
    has_ended: SetOnce<()>,
}

impl Parent {
    pub(crate) fn script(producer: &BashProducer, cwd: &Path, cx: &TaskContext) -> Self {
        let (history, line) = (Arc::new(History::of_script(cx.clone())), vec![cx.clone()]);
        let launcher = &producer.launcher;
        let sandbox_folder =
            (!launcher.sandbox.is_empty()).then(|| launcher.resolve(cwd).unwrap_or(cwd.into()));
        Self { history, line, sandbox_folder, ..Self::none(producer, cx.children().clone()) }
    }

    /// For a step that is run outside any task.
    pub(super) fn none(producer: &BashProducer, tasks: Tasks) -> Self {
        Self {
            producer: Arc::new(producer.clone()),
            tasks,
            history: Arc::default(),
            line: Vec::new(),
            sandbox_folder: None,
            asked: Arc::default(),
            has_ended: SetOnce::new(),
        }
    }

    /// For the steps of one of this one's steps.
    pub(super) fn nested(&self, place: Place, cx: &TaskContext) -> Self {
        Self {
            producer: Arc::clone(&self.producer),
            tasks: cx.children().clone(),
            history: Arc::new(History::of_step(place)),
            line: self.line.iter().chain([cx]).cloned().collect(),
            sandbox_folder: self.sandbox_folder.clone(),
            asked: Arc::clone(&self.asked),
            has_ended: SetOnce::new(),
        }
    }

    /// Runs the steps that are asked for with `ticket` until `work` is done, and then cancels the
    /// rest and waits for them.
    pub(crate) async fn serve_during<T>(
        self,
        mut ticket: Ticket,
        work: impl Future<Output = T>,
    ) -> T {
        let (this, mut steps, mut work) = (Arc::new(self), JoinSet::new(), Box::pin(work));
        let result = loop {
            tokio::select! {
                result = &mut work => break result,
                Some(caller) = ticket.next() => drop(steps.spawn(Arc::clone(&this).serve(caller))),
                Some(_) = steps.join_next() => {}
            }
        };
        drop(ticket);
        let _ = this.has_ended.set(());
        while steps.join_next().await.is_some() {}
        result
    }

    // Boxed, because a step may have steps.
    fn serve(self: Arc<Self>, caller: Connection) -> BoxFuture<'static, ()> {
        Box::pin(step::serve(self, caller))
    }

    /// Whether its steps run among the processes of a task.
    pub(super) fn is_task(&self) -> bool {
        !self.line.is_empty()
    }

    pub(super) fn sandbox(&self) -> Option<&Sandbox> {
        self.line.first()?.sandbox()
    }

    /// An agent gets a sandbox of its own, which may grant the folder that it is started in. So the
    /// script must not choose one outside its own.
    pub(super) fn check_agents_folder(&self, cwd: &str) -> Result<()> {
        match &self.sandbox_folder {
            Some(own) if !self.producer.launcher.resolve(cwd.as_ref())?.starts_with(own) => {
                let fault = format!(
                    "under a sandbox, an agent must work within {own:?}, as its script does"
                );
                Err(Error::new(ErrorKind::Denied, format!("{fault}; cd there first")))
            }
            _ => Ok(()),
        }
    }

    /// Whether the processes around its steps are being stopped, and those of the steps with them.
    pub(super) fn is_stopping(&self) -> bool {
        self.line.iter().any(TaskContext::is_stopped)
    }

    /// Returns when its steps must be cancelled, with the reason. Cancel-safe.
    pub(super) async fn ended(&self) -> &'static str {
        let stopped = async { Some(self.line.last()?.stopped().await) };
        tokio::select! {
            biased;
            Some(_) = stopped => "its script was stopped",
            _ = self.has_ended.wait() => "its parent has ended",
        }
    }

    pub(super) fn count_step(&self, max: usize) -> Result<()> {
        if self.asked.fetch_add(1, Ordering::Relaxed) < max {
            return Ok(());
        }
        let fault = format!("a script has at most {max} steps (max_steps); do more in each one");
        Err(Error::new(ErrorKind::Limit, fault))
    }
}
