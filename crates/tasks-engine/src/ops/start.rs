//! Accepting a task, and taking over one that has no runner.

use std::sync::{Arc, atomic::Ordering};

use serde_json::{Map, Value};
use tasks_core::{
    Error, ErrorKind, Field, Label, Limits, Owner, ProducerInfo, Producers, Result, Snapshot,
    Status, TaskId, TaskSpec, Watch, backend::Job,
};

use crate::{
    Engine, Placement, Record, Select,
    engine::to_completion,
    run::Slot,
    state::{Change, Draft, millis},
};

/// The most watches on a task or a wait, and the most predecessors.
const MAX_LIST: usize = 64;
/// The most bytes in an owner's name, a key or a call id.
const MAX_NAME: usize = 1024;
/// The most bytes of arguments that a record keeps to show.
const MAX_FIELDS: usize = 256 << 10;
const MIN_LOG_CAP: u64 = 4 << 10;

impl Engine {
    pub(crate) async fn start_task(&self, by: &Owner, spec: TaskSpec) -> Result<Snapshot> {
        let info = self.parts().producers.get(&spec.kind)?;
        self.check_spec(by, &spec)?;
        let max_depth = self.limits().max_depth;
        if info.parent && by.ancestors().count() >= max_depth {
            return Err(Error::new(
                ErrorKind::Limit,
                format!(
                    "subagents nest at most {max_depth} deep (max_depth); do this work yourself"
                ),
            ));
        }
        if spec.detach && !self.parts().detach {
            return Err(cannot_detach("this registry cannot run a task that outlives its host"));
        }
        let prepare =
            if spec.after.is_empty() { Producers::prepare } else { Producers::prepare_early };
        let prepared = match prepare(&self.parts().producers, &spec.kind, &spec.args) {
            Ok(prepared) => prepared,
            // A retry must find its first task even if the arguments are no longer valid, as when
            // a timer's moment has passed.
            Err(refusal) => return self.started_before(by, spec.key).await?.ok_or(refusal),
        };
        let placement = match self.peers() {
            Some(peers) => peers.place(by, &spec).await?,
            None => Placement::Here,
        };

        let mut record = self.new_record(by, &spec, prepared.label);
        record.fields = Arc::new(shown_fields(&spec.args, info));
        record.has_children = info.parent;
        record.resumable = info.resumable && self.peers().is_some();
        let sandbox = spec.sandbox.filter(|_| info.sandboxed);
        let job = match placement {
            Placement::Here => {
                // The sandbox is not stored, so a resumed task would run without it.
                record.resumable &= (spec.detach || !spec.transient) && sandbox.is_none();
                record.args = record.resumable.then(|| without_secrets(spec.args, info));
                Some(sandbox.into_iter().fold(prepared.job, Job::under))
            }
            Placement::Pool(_) if sandbox.is_some() => {
                return Err(Error::unsupported(
                    "this task must run under its host's sandbox, which a pool's workers cannot \
                     apply; nothing was started",
                ));
            }
            Placement::Pool(pool) => {
                (record.pool, record.args) = (Some(pool), Some(spec.args));
                None
            }
            Placement::Started(id) => {
                let (record, now) = self.load(by, &id).await?;
                return Ok(self.snapshot(&record, now));
            }
        };
        to_completion(self.clone().admit(record, job, info.interactive)).await
    }

    async fn started_before(&self, by: &Owner, key: Option<String>) -> Result<Option<Snapshot>> {
        let Some(key) = key else { return Ok(None) };
        let select = Select::Named { ids: Vec::new(), key: Some(key) };
        let state = self.parts().store.read(by, select).await?;
        Ok(state.records.first().map(|record| self.snapshot(record, state.now())))
    }

    pub(crate) async fn adopt_job(&self, by: &Owner, spec: TaskSpec, job: Job) -> Result<Snapshot> {
        self.check_spec(by, &spec)?;
        if spec.detach {
            return Err(cannot_detach("adopted work stays in its process"));
        }
        let record = self.new_record(by, &spec, Label::default());
        to_completion(self.clone().admit(record, Some(job), false)).await
    }

    /// Runs a queued or parked task here. Returns false if another process was first.
    pub async fn take(&self, owner: &Owner, id: &TaskId) -> Result<bool> {
        to_completion(self.clone().take_over(owner.clone(), id.clone())).await
    }

    async fn take_over(self, owner: Owner, id: TaskId) -> Result<bool> {
        let Some(slot) = Slot::reserve(&self, &id) else { return Ok(false) };
        self.check_open()?;
        let engine = self.clone();
        let taken = self.edit(&owner, Select::ids([id.clone()]), move |draft| {
            let (now, revision) = (draft.now, draft.revision());
            let record = draft.get(&id)?;
            let Some(args) = record.args.take_if(|_| record.runner.is_none()) else {
                return Ok(None);
            };
            let info = engine.parts().producers.get(&record.kind)?;
            // Arguments that this producer cannot read fail the task, so that it is not retried.
            let job = engine.parts().producers.resume(&record.kind, &args);
            let job = job.unwrap_or_else(|error| Job::new(|_| async { Err(error.into()) }));
            record.args = record.resumable.then(|| without_secrets(args, info));
            engine.assign(record, now);
            record.revision = revision;
            Ok(Some((record.clone(), job, info.interactive, now)))
        });
        let Some((record, job, interactive, now)) = taken.await? else { return Ok(false) };
        slot.launch(record, job, interactive, now);
        Ok(true)
    }

    fn new_record(&self, by: &Owner, spec: &TaskSpec, label: Label) -> Record {
        let mut record = Record::new((self.parts().ids)(&spec.kind), by.clone(), spec, label);
        record.log_cap = self.limits().max_log_bytes.clamp(MIN_LOG_CAP, 1 << 60);
        if spec.detach && !self.parts().producers.get(&spec.kind).is_ok_and(|it| it.resumable) {
            record.deadline.get_or_insert(millis(self.limits().detached_deadline));
        }
        record
    }

    /// Stores the record and, if it has a job, runs it here.
    async fn admit(
        self,
        mut record: Record,
        job: Option<Job>,
        interactive: bool,
    ) -> Result<Snapshot> {
        for attempt in 0..8 {
            if attempt > 0 {
                record.id = (self.parts().ids)(&record.kind);
            }
            // The slot comes first, so that a stop or a shutdown finds every task that is listed.
            let Some(slot) = Slot::reserve(&self, &record.id) else { continue };
            self.check_open()?;
            let finished = self.finished_but_unstored(&record.owner);
            let ids = [record.after.as_slice(), &finished].concat();
            let select = Select::Named { ids, key: record.key.clone() };
            let (engine, new, here) = (self.clone(), record.clone(), job.is_some());
            let stored = self.insert(&record.owner, select, move |draft| {
                let mut earlier = draft.records.iter().filter(|_| new.key.is_some());
                if let Some(first) = earlier.find(|earlier| earlier.key == new.key) {
                    return Ok((first.clone(), false, draft.now));
                }
                let mut new = accept(draft, new, &finished, engine.limits())?;
                if here {
                    engine.assign(&mut new, draft.now);
                }
                draft.records.push(new.clone());
                Ok((new, true, draft.now))
            });
            let stored = match stored.await {
                Err(full)
                    if full.kind() == ErrorKind::Limit && self.recount(&record.owner).await? =>
                {
                    continue;
                }
                stored => stored?,
            };
            let Some((record, is_new, now)) = stored else { continue };
            let snapshot = self.snapshot(&record, now);
            if let Some(job) = job.filter(|_| is_new) {
                slot.launch(record, job, interactive, now);
            }
            return Ok(snapshot);
        }
        Err(Error::unavailable("the id source gives only ids that are taken"))
    }

    /// An owner's tasks that have finished here, and that the store may still count as live.
    fn finished_but_unstored(&self, owner: &Owner) -> Vec<TaskId> {
        let records = self.unstored_tasks(Some(owner)).into_iter().map(|task| task.record());
        records.filter(|record| !record.live).map(|record| record.id).collect()
    }

    /// Counts an owner's live tasks anew, and returns whether the ledger had too many. It does if
    /// the store has lost a record, or holds one that cannot be read.
    async fn recount(&self, owner: &Owner) -> Result<bool> {
        let recount = |draft: &mut Draft| {
            let live = draft.records.iter().filter(|record| !record.is_stand_in).count() as u64;
            Ok(std::mem::replace(&mut draft.ledger.live, live) > live)
        };
        self.edit(owner, Select::live(), recount).await
    }

    fn assign(&self, record: &mut Record, now: u64) {
        record.runner = Some(self.name().to_owned());
        record.worker.clone_from(&self.parts().worker);
        record.parked_at = None;
        if record.after.is_empty() {
            record.apply(Change::Started, now);
        }
    }

    fn check_open(&self) -> Result<()> {
        if self.0.leaving.load(Ordering::SeqCst) {
            return Err(Error::new(
                ErrorKind::Closed,
                "the host is shutting down; nothing can start",
            ));
        }
        Ok(())
    }

    fn check_spec(&self, by: &Owner, spec: &TaskSpec) -> Result<()> {
        let names = [Some(by.as_str()), spec.key.as_deref(), spec.call_id.as_deref()];
        if names.into_iter().flatten().any(|name| name.len() > MAX_NAME || name.contains('\0')) {
            return Err(Error::invalid(format!(
                "an owner's name, a key and a call id are at most {MAX_NAME} bytes, with no NUL"
            )));
        }
        if spec.after.len() > MAX_LIST {
            return Err(Error::invalid(format!("after takes at most {MAX_LIST} ids")));
        }
        self.check_watches(&spec.watches)
    }

    pub(crate) fn check_watches(&self, watches: &[Watch]) -> Result<()> {
        let max = self.limits().max_pattern_bytes;
        if watches.len() > MAX_LIST {
            return Err(Error::invalid(format!("at most {MAX_LIST} watches are allowed")));
        }
        if watches
            .iter()
            .any(|watch| matches!(watch, Watch::Pattern(it) if it.as_str().len() > max))
        {
            let message =
                format!("a pattern is at most {max} bytes (max_pattern_bytes); shorten it");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(())
    }
}

/// Checks a new record against its owner's state. The `finished` tasks take no place, whatever the
/// store says of them.
fn accept(
    draft: &mut Draft,
    mut new: Record,
    finished: &[TaskId],
    limits: &Limits,
) -> Result<Record> {
    if draft.ledger.is_closing(draft.now) {
        let message = "this conversation's tasks are being closed; nothing can start meanwhile";
        return Err(Error::new(ErrorKind::Closed, message));
    }
    let freed = draft.records.iter().filter(|it| it.live && finished.contains(&it.id)).count();
    if draft.ledger.live.saturating_sub(freed as u64) >= limits.max_tasks as u64 {
        return Err(Error::new(
            ErrorKind::Limit,
            format!(
                "the limit of {} live tasks (max_tasks) is reached; wait for one to end, or stop \
                 one with cancel_task",
                limits.max_tasks
            ),
        ));
    }
    for id in std::mem::take(&mut new.after) {
        if draft.get(&id)?.status() != Status::Completed && !new.after.contains(&id) {
            new.after.push(id);
        }
    }
    (new.created_at, new.rank, new.revision) = (draft.now, draft.revision(), draft.revision());
    Ok(new)
}

/// The arguments that the kind declares and does not call secret. Any other may be a secret too.
fn shown_fields(args: &Value, info: &ProducerInfo) -> Map<String, Value> {
    let given = |field: &Field| Some((field.name.clone(), args.get(&field.name)?.clone()));
    let fields = Map::from_iter(info.fields.iter().filter(|it| !it.secret).filter_map(given));
    let fits = serde_json::to_vec(&fields).is_ok_and(|json| json.len() <= MAX_FIELDS);
    if fits { fields } else { Map::new() }
}

fn without_secrets(mut args: Value, info: &ProducerInfo) -> Value {
    if let Some(object) = args.as_object_mut() {
        object.retain(|key, _| !info.fields.iter().any(|field| field.secret && field.name == *key));
    }
    args
}

fn cannot_detach(why: &str) -> Error {
    Error::unsupported(format!("{why}; start it without detach"))
}
