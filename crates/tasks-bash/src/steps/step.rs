//! One step in the runner, from its request to the caller's exit code.

use std::{sync::Arc, time::Duration};

use tasks_core::{
    Adopted, Control, ErrorKind, Kind, ListQuery, Observe, Outcome, Result, Snapshot, Status,
    TaskHandle, TaskSpec,
};
use tasks_os::signals::exit_code_of;
use tokio::sync::mpsc;

use super::{
    Parent, StepRequest, command,
    history::Place,
    protocol::{Connection, Incoming, Outgoing, Stream, ToCaller},
    stdout::Stdout,
};

pub(super) async fn serve(parent: Arc<Parent>, caller: Connection) {
    let Connection { mut incoming, mut outgoing } = caller;
    let request = tokio::select! {
        Ok(request) = incoming.message() => request,
        _ = parent.ended() => return,
    };
    let ended =
        async { Accepted::new(parent, request).await?.run(&mut incoming, &mut outgoing).await };
    let answer = ended.await.unwrap_or_else(ToCaller::Refused);
    let _ = outgoing.send(&answer).await;
}

/// A step that its script may have.
struct Accepted {
    parent: Arc<Parent>,
    request: Arc<StepRequest>,
    spec: TaskSpec,
    place: Place,
    /// What it gives again, if it is a replay.
    earlier: Option<Stdout>,
    _counted: Arc<()>,
}

impl Accepted {
    async fn new(parent: Arc<Parent>, request: StepRequest) -> Result<Self> {
        let (offer, step) = (parent.tasks.capabilities(), request.step()?);
        let mut spec = request.spec(&parent.producer, &offer)?;
        if spec.kind == Kind::AGENT {
            parent.check_agents_folder(&request.cwd)?;
        }
        parent.count_step(offer.limits.max_steps)?;
        let counted = parent.producer.channel()?.count_step()?;
        let place = parent.history.place(&step).await;
        let (step, mut earlier) = (spec.step.insert(step), None);
        if let Some(success) = place.success().await
            && let Ok(stdout) = Stdout::of(success, &request).await
        {
            (step.replay_of, step.stderr) = (Some(stdout.task.id.clone()), Some(Vec::new()));
            earlier = Some(stdout);
        }
        spec.sandbox = parent.sandbox().cloned();
        Ok(Self { parent, request: request.into(), spec, place, earlier, _counted: counted })
    }

    async fn run(self, incoming: &mut Incoming, outgoing: &mut Outgoing) -> Result<ToCaller> {
        let (parent, (keeper_wanted, mut keeper_tickets)) = (&self.parent, mpsc::channel(1));
        let task = when_there_is_room(parent, || self.start(keeper_wanted.clone())).await?;
        let task = task.cancel_on_drop();
        let ended = loop {
            let mut query = Observe::within(Duration::MAX);
            query.until_settled = true;
            let reason = tokio::select! {
                biased;
                reason = parent.ended() => reason,
                () = incoming.closed() => "the process that asked for it is gone",
                Some(ticket) = keeper_tickets.recv() => {
                    let _ = outgoing.send(&ToCaller::StartKeeper(ticket)).await;
                    continue;
                }
                seen = parent.tasks.observe(task.id(), query) => match seen?.snapshot {
                    ended if !ended.live => break ended,
                    _ => continue,
                },
            };
            break parent.tasks.control(task.id(), Control::cancel(Some(reason.into()))).await?;
        };
        let task = task.disarm();

        // A command's keeper has passed its output on already.
        let mut stdout = match self.earlier {
            _ if ended.status != Status::Completed => None,
            None if ended.kind == Kind::AGENT => Some(Stdout::of(task, &self.request).await?),
            earlier => earlier,
        };
        while let Some(stdout) = &mut stdout
            && let Some(bytes) = stdout.next().await?
            && outgoing.output(Stream::Stdout, &bytes).await.is_ok()
        {}
        Ok(ToCaller::Ended { exit_code: exit_code_of(&ended), notes: notes(&ended) })
    }

    async fn start(&self, keeper_wanted: mpsc::Sender<String>) -> Result<TaskHandle> {
        let (kind, mut spec) = (self.spec.kind.clone(), self.spec.clone());
        let mut work = match (self.earlier.clone(), self.spec.args["command"].as_str()) {
            (Some(earlier), _) => Adopted::new(kind, earlier.task.label.clone(), |cx| async move {
                earlier.copy_to(&cx).await?;
                Ok(Outcome::success())
            }),
            (None, Some(text)) => {
                let (parent, request) = (Arc::clone(&self.parent), Arc::clone(&self.request));
                let (command, place) = (text.to_owned(), self.place.clone());
                Adopted::new(kind, text, |cx| {
                    command::run(parent, command, request, place, keeper_wanted, cx)
                })
            }
            (None, None) => return self.parent.tasks.start(spec).await,
        };
        spec.label = spec.label.or(work.spec.label);
        work.spec = spec;
        self.parent.tasks.adopt(work).await
    }
}

/// A script's steps wait for room as pending tasks. One that has no script waits here.
async fn when_there_is_room<F: Future<Output = Result<TaskHandle>>>(
    parent: &Parent,
    start: impl Fn() -> F,
) -> Result<TaskHandle> {
    if parent.is_task() {
        return start().await;
    }
    let max = parent.tasks.capabilities().limits.max_tasks;
    let mut was_full = true;
    loop {
        let refusal = match start().await {
            Err(error) if error.kind() == ErrorKind::Limit => error,
            started => return started,
        };
        let live = parent.tasks.list(ListQuery::live()).await?;
        let is_full = live.tasks.len() >= max;
        if is_full {
            let mut query = ListQuery::default();
            // The death of a task's runner is not announced.
            (query.changed_since, query.wait) = (Some(live.revision), Duration::from_secs(5));
            parent.tasks.list(query).await?;
        } else if !was_full {
            return Err(refusal);
        }
        was_full = is_full;
    }
}

/// What the caller adds to stderr. A command that simply fails has spoken for itself.
fn notes(task: &Snapshot) -> Vec<String> {
    let is_plain_exit = task.status == Status::Failed && task.detail.is_none();
    let mut notes = Vec::new();
    if task.status != Status::Completed && !is_plain_exit {
        let detail = task.detail.as_ref().map(|detail| format!(": {detail}"));
        notes.push(format!("tasks: {} {}{}", task.id, task.status, detail.unwrap_or_default()));
    }
    if !task.survivors.is_empty() {
        notes.push(format!("tasks: could not stop {}", task.survivors.join(", ")));
    }
    if let Some(worktree) = &task.worktree {
        notes.extend(worktree.notes().iter().map(|note| format!("tasks: {}: {note}", task.id)));
        notes.extend((!worktree.removed).then(|| format!("worktree: {worktree}")));
    }
    notes
}
