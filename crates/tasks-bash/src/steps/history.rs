//! The steps of a script's earlier runs, and which of them spares a new step its work.

use std::{collections::HashMap, sync::Arc};

use futures_util::future::BoxFuture;
use tasks_core::{ListQuery, Snapshot, Status, Step, TaskContext, TaskHandle, Tasks};
use tokio::sync::{Mutex, OnceCell};

/// It is read when a step with a key first needs it.
#[derive(Default)]
pub(super) struct History {
    source: Source,
    /// The latest comes first. Each has its steps in the order in which they were asked for.
    runs: OnceCell<Vec<Vec<Earlier>>>,
    /// How often this run has asked for each key and identity.
    asked: Mutex<HashMap<(Option<String>, u64), usize>>,
}

#[derive(Default)]
enum Source {
    #[default]
    Nothing,
    Script(TaskContext),
    Step(Place),
}

/// A new step's place in its parent's history.
#[derive(Clone)]
pub(super) struct Place {
    history: Arc<History>,
    key: Option<String>,
    identity: u64,
    /// How often its parent had asked for the same before.
    repeat: usize,
}

struct Earlier {
    task: TaskHandle,
    key: Option<String>,
    identity: u64,
    has_succeeded: bool,
    /// Whether it began its work, and was no replay.
    has_run: bool,
    own_steps: Option<Tasks>,
}

impl History {
    pub(super) fn of_script(cx: TaskContext) -> Self {
        Self { source: Source::Script(cx), ..Self::default() }
    }

    pub(super) fn of_step(place: Place) -> Self {
        Self { source: Source::Step(place), ..Self::default() }
    }

    /// Notes that a step is asked for.
    pub(super) async fn place(self: &Arc<Self>, step: &Step) -> Place {
        let (key, identity) = (step.key.clone(), step.identity);
        let mut asked = self.asked.lock().await;
        let count = asked.entry((key.clone(), identity)).or_default();
        *count += 1;
        Place { history: Arc::clone(self), key, identity, repeat: *count - 1 }
    }

    // Boxed, because a step's history is read from that of its parent.
    fn runs(&self) -> BoxFuture<'_, &Vec<Vec<Earlier>>> {
        Box::pin(self.runs.get_or_init(|| async {
            let owners = match &self.source {
                Source::Nothing => Vec::new(),
                Source::Script(cx) => cx.earlier_children().await,
                Source::Step(place) => {
                    place.earlier().await.iter().filter_map(|it| it.own_steps.clone()).collect()
                }
            };
            let mut runs = Vec::new();
            for tasks in owners {
                // Without this run, an older one might seem to be the latest word on a step.
                let Some(run) = read_run(&tasks).await else { break };
                runs.push(run);
            }
            runs
        }))
    }
}

impl Place {
    /// The earlier step that has done this one's work.
    pub(super) async fn success(&self) -> Option<TaskHandle> {
        self.key.as_ref()?;
        let latest = self.earlier().await.into_iter().find(|it| it.has_succeeded || it.has_run)?;
        latest.has_succeeded.then(|| latest.task.clone())
    }

    /// The same step in each earlier run that had it, the latest first.
    async fn earlier(&self) -> Vec<&Earlier> {
        let mut found = Vec::new();
        for run in self.history.runs().await {
            let same_key = || run.iter().filter(|earlier| earlier.key == self.key);
            match same_key().filter(|earlier| earlier.identity == self.identity).nth(self.repeat) {
                Some(same) => found.push(same),
                // Other work under this key may have undone an older success.
                None if self.key.is_some() && same_key().any(|earlier| earlier.has_run) => break,
                None => {}
            }
        }
        found
    }
}

async fn read_run(tasks: &Tasks) -> Option<Vec<Earlier>> {
    let mut query = ListQuery::default();
    query.limit = usize::MAX;
    let mut found = tasks.list(query).await.ok()?.tasks;
    found.reverse();
    found.sort_by_key(|task| task.created_at);
    let earlier = |task: &Snapshot| {
        let step = task.step.as_ref()?;
        Some(Earlier {
            task: tasks.handle(task.id.clone()),
            key: step.key.clone(),
            identity: step.identity,
            has_succeeded: task.status == Status::Completed,
            has_run: task.started_at.is_some() && step.replay_of.is_none(),
            own_steps: task.steps.map(|_| tasks.steps_of(task)),
        })
    };
    Some(found.iter().filter_map(earlier).collect())
}
