//! Starting a task in the place of another.
//!
//! The new task is accepted first, like any other, and the old one is stopped only then. So nothing
//! that refuses a start can cost the old task.

use std::collections::VecDeque;

use serde_json::{Map, Value};
use tasks_core::{Error, ErrorKind, Owner, Restart, Result, TaskId, TaskSpec};

use crate::{Engine, Record, Select, engine::lock, run::STOP_MARGIN, state::Draft};

/// How many tasks' unstored arguments a process keeps, and how many bytes of them.
const MAX_WITHHELD: usize = 4096;
const MAX_WITHHELD_BYTES: usize = 16 << 20;
/// How many restarts of restarts are followed.
const MAX_FOLLOWED: usize = 2000;

/// The arguments that are not stored, of the latest tasks that this process started.
#[derive(Default)]
pub(crate) struct Withheld {
    /// Each with its size, oldest first.
    tasks: VecDeque<(TaskId, Value, usize)>,
    bytes: usize,
}

impl Withheld {
    /// Those of `args` that are not among the `stored` ones, if there are any.
    pub(super) fn among(args: &Value, stored: &Map<String, Value>) -> Option<Value> {
        let Some(args) = args.as_object() else { return Some(args.clone()) };
        let others = args.iter().filter(|(name, _)| !stored.contains_key(*name));
        let others = Map::from_iter(others.map(|(name, value)| (name.clone(), value.clone())));
        (!others.is_empty()).then(|| others.into())
    }

    /// What an error calls these arguments.
    pub(super) fn names(args: &Value) -> Vec<String> {
        args.as_object().map_or_else(|| vec!["args".into()], |it| it.keys().cloned().collect())
    }

    pub(super) fn keep(&mut self, id: TaskId, args: Value) {
        if self.get(&id).is_none() {
            let size = args.to_string().len();
            self.tasks.push_back((id, args, size));
            self.bytes += size;
        }
        while self.tasks.len() > MAX_WITHHELD || self.bytes > MAX_WITHHELD_BYTES {
            self.bytes -= self.tasks.pop_front().map_or(0, |(.., size)| size);
        }
    }

    fn get(&self, id: &TaskId) -> Option<&Value> {
        self.tasks.iter().rfind(|(other, ..)| other == id).map(|(_, args, _)| args)
    }
}

impl Engine {
    pub(crate) async fn restart_of(&self, by: &Owner, id: &TaskId) -> Result<Restart> {
        let (record, _) = self.load(by, id).await?;
        if record.step.is_some() {
            let script = record.script().map(|id| format!(", {id}"));
            return Err(Error::unsupported(format!(
                "{id} is a step, which only its script can start; restart the script{}",
                script.unwrap_or_default()
            )));
        }
        let Some(mut missing) = record.origin.withheld.clone() else {
            return Err(Error::unsupported(format!(
                "{id} cannot be restarted: it is the host's own work, or an older version of tasks \
                 has written its record. Start a new task with all its fields, once this one has \
                 stopped"
            )));
        };
        let mut spec = record.restart_spec();
        let takes_folder =
            self.parts().producers.get(&spec.kind)?.fields.iter().any(|it| it.name == "cwd");
        if let Some(folder) = record.restart_folder().filter(|_| takes_folder) {
            spec.args["cwd"] = folder.into();
        }
        if let Some(withheld) = lock(&self.0.withheld).get(id).cloned() {
            missing.clear();
            match withheld {
                Value::Object(args) => args.into_iter().for_each(|(name, it)| spec.args[name] = it),
                whole => spec.args = whole,
            }
        }
        Ok(Restart::new(spec, missing))
    }

    /// Refuses a restart that would leave a sandbox, run beside an earlier restart or strand other
    /// tasks. Returns the record of the task that it replaces.
    ///
    /// Where `spec` names a task that has been restarted, it then names the latest restart. So the
    /// restarts of a task form one line.
    pub(super) async fn check_restart(
        &self,
        by: &Owner,
        spec: &mut TaskSpec,
    ) -> Result<Option<Record>> {
        let Some(id) = &spec.replaces.clone() else { return Ok(None) };
        let (named, _) = self.load(by, id).await?;
        if named.origin.sandboxed && spec.sandbox.is_none() {
            return Err(Error::unsupported(format!(
                "{id} ran under its host's sandbox, which this start lacks; start a new task instead"
            )));
        }
        let old = self.latest_restart(named).await?;
        if old.id != *id && old.live {
            return Err(restarted(id, &old.id));
        }
        spec.replaces = Some(old.id.clone());
        for id in spec.after.iter_mut().chain(&mut spec.after_ready) {
            *id = self.latest_restart(self.load(by, id).await?.0).await?.id;
        }
        self.check_successors(&old, spec).await?;
        // A stop that a suspended process takes later would end the old task, with no new one.
        if self.is_remote(&old) && !self.answers(&old).await && self.load(by, id).await?.0.live {
            return Err(Error::unavailable(format!(
                "the process that runs {id} does not answer, so nothing was stopped or started; if \
                 it is suspended, resume or end it"
            )));
        }
        Ok(Some(old))
    }

    /// The last task in the line of this one's restarts, which may be itself.
    async fn latest_restart(&self, mut latest: Record) -> Result<Record> {
        for _ in 0..MAX_FOLLOWED {
            let Some(next) = latest.replaced_by.clone() else { break };
            let mut found = self.read(&latest.owner, Select::ids([next])).await?;
            let Some(next) = found.records.pop() else { break };
            latest = next;
        }
        Ok(latest)
    }

    /// Those that wait for the old task will wait for the new one. So that must be able to be ready,
    /// and must not wait for them.
    async fn check_successors(&self, old: &Record, spec: &TaskSpec) -> Result<()> {
        let mut awaited = [spec.after.as_slice(), &spec.after_ready].concat();
        let mut live = self.read(&old.owner, Select::live()).await?.records;
        let needs_match =
            |it: &&Record| it.after_ready.contains(&old.id) && spec.watches.is_empty();
        if let Some(Record { id, .. }) = live.iter().find(needs_match) {
            let fault = format!(
                "{id} waits for {} to be ready, so its restart needs a pattern or a port",
                old.id
            );
            return Err(Error::invalid(fault));
        }
        while let Some(id) = awaited.pop() {
            if id == old.id {
                let fault =
                    format!("a restart of {id} cannot run after it, or after its successors");
                return Err(Error::invalid(fault));
            }
            for record in live.extract_if(.., |record| record.id == id) {
                awaited.extend(record.predecessors().map(|(id, _)| id.clone()));
            }
        }
        Ok(())
    }

    /// Makes the tasks that wait in a pool for the one that `new` replaces wait for `new`. A worker
    /// would otherwise take them when that ends, and have no slot left for `new`.
    pub(super) async fn redirect_successors(&self, new: &Record) -> Result<()> {
        let (Some(old), id) = (new.replaces.clone(), new.id.clone()) else { return Ok(()) };
        let redirect = move |draft: &mut Draft| {
            let waits =
                |it: &&mut Record| it.runner.is_none() && it.predecessors().any(|it| *it.0 == old);
            draft.records.iter_mut().filter(waits).for_each(|record| record.follow(&old, &id));
            Ok(())
        };
        self.edit(&new.owner, Select::live(), redirect).await
    }

    /// Stops the task that `new` replaces, and waits until nothing of it runs. If that fails, the
    /// old task gets its notices back.
    pub(crate) async fn stop_replaced(&self, new: &Record) -> Result<(), String> {
        let Some(id) = new.replaces.clone() else { return Ok(()) };
        let stopped = async {
            let ((old, _), grace) = (self.load(&new.owner, &id).await?, self.limits().grace);
            self.stop(&old, Some(format!("restarted as {}", new.id)), grace).await?;
            self.settled(&new.owner, &id, grace.saturating_add(STOP_MARGIN)).await
        };
        let reason = match stopped.await {
            Ok(old) if old.live => format!("{id} has not stopped"),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                format!("{id} could not be stopped: {error}")
            }
            _ => return Ok(()),
        };
        let select = Select::ids([id.clone()]);
        let restore = move |draft: &mut Draft| draft.get(&id).map(|old| old.replaced_by = None);
        let _ = self.edit(&new.owner, select, restore).await;
        Err(reason)
    }
}

/// Marks the task that `new` replaces, which silences it. Another restart must not have come since
/// the `expected` one, and `new` must have a chance to run.
pub(super) fn replace(draft: &mut Draft, new: &Record, expected: Option<&TaskId>) -> Result<()> {
    let Some(id) = &new.replaces else { return Ok(()) };
    for (predecessor, need) in new.predecessors() {
        draft.get(predecessor)?.meets(need).map_err(|reason| {
            Error::invalid(format!(
                "a restart of {id} would never run, because {reason}; change after"
            ))
        })?;
    }
    let old = draft.get(id)?;
    if let Some(other) = old.replaced_by.as_ref().filter(|other| Some(*other) != expected) {
        return Err(restarted(id, other));
    }
    (old.replaced_by, old.notices) = (Some(new.id.clone()), Vec::new());
    Ok(())
}

fn restarted(old: &TaskId, new: &TaskId) -> Error {
    Error::invalid(format!("{old} has been restarted as {new}, which is live; restart that one"))
}
