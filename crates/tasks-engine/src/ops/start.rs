//! Checking a request to start a task, and making its record.

use std::sync::Arc;

use serde_json::{Map, Value};
use tasks_core::{
    Error, ErrorKind, Field, Label, Owner, ProducerInfo, Producers, Result, Snapshot, TaskSpec,
    Watch, backend::Job,
};

use super::{Withheld, admit::Checked};
use crate::{
    Engine, Placement, Record, Select,
    engine::{lock, to_completion},
    state::{Repeating, millis},
};

/// The most watches on a task or a wait, and the most predecessors.
const MAX_LIST: usize = 64;
/// The most bytes in an owner's name, a key or a call id.
const MAX_NAME: usize = 1024;
/// The most bytes of arguments that a record keeps to show.
const MAX_FIELDS: usize = 256 << 10;
const MIN_LOG_CAP: u64 = 4 << 10;

impl Engine {
    pub(crate) async fn start_task(&self, by: &Owner, mut spec: TaskSpec) -> Result<Snapshot> {
        let info = self.parts().producers.get(&spec.kind)?;
        self.check_spec(by, &spec)?;
        self.check_depth(by, &spec, info.parent)?;
        if spec.detach && spec.step.is_some() {
            return Err(cannot_detach("a step stays in the process that starts it"));
        } else if spec.detach && !self.parts().detach {
            return Err(cannot_detach("this registry cannot run a task that outlives its host"));
        }
        let checked = async {
            let old = self.check_restart(by, &mut spec).await?;
            // A task that runs is not given up in the hope that a predecessor makes a folder.
            let is_at_stake = old.as_ref().is_some_and(|it| it.live && it.started_at.is_some());
            let is_early = !is_at_stake && spec.after.len() + spec.after_ready.len() > 0;
            let prepare = if is_early { Producers::prepare_early } else { Producers::prepare };
            let prepared = prepare(&self.parts().producers, &spec.kind, &spec.args)
                .map_err(|error| with_restart_advice(error, &spec))?;
            if !is_early {
                let preflight = self.parts().producers.preflight(&spec);
                preflight.await.map_err(|error| with_restart_advice(error, &spec))?;
            }
            Ok((prepared, old.and_then(|old| old.replaced_by)))
        };
        let (prepared, earlier_restart) = match checked.await {
            Ok(checked) => checked,
            // A retry must find its first task even if the arguments are no longer valid, as when
            // a timer's moment has passed.
            Err(refusal) => return self.started_before(by, spec.key).await?.ok_or(refusal),
        };

        let mut record = self.new_record(by, &spec, prepared.label).await?;
        record.fields = Arc::new(shown_fields(&spec.args, info));
        record.has_children = info.parent;
        record.resumable = info.resumable && self.peers().is_some();
        let withheld = Withheld::among(&spec.args, &record.fields);
        let origin = Arc::make_mut(&mut record.origin);
        origin.withheld = Some(withheld.iter().flat_map(Withheld::names).collect());
        origin.sandboxed = info.sandboxed && spec.sandbox.is_some();

        let checked = Checked {
            record,
            job: Some(prepared.job),
            interactive: info.interactive,
            earlier_restart,
        };
        let task = self.place(spec, info, checked).await?;
        if let Some(args) = withheld {
            lock(&self.0.withheld).keep(task.id.clone(), args);
        }
        Ok(task)
    }

    /// Has the task run here, in a pool or in a process of its own, as the backend decides.
    async fn place(
        &self,
        spec: TaskSpec,
        info: &ProducerInfo,
        mut checked: Checked,
    ) -> Result<Snapshot> {
        let Checked { record, job, .. } = &mut checked;
        let placement = match self.peers() {
            Some(peers) if spec.step.is_none() => peers.place(&record.owner, &spec).await?,
            _ => Placement::Here,
        };
        let sandbox = spec.sandbox.clone().filter(|_| info.sandboxed);
        match placement {
            Placement::Here => {
                // The sandbox is not stored, so a resumed task would run without it.
                record.resumable &= (spec.detach || !spec.transient) && sandbox.is_none();
                record.args = record.resumable.then(|| without_secrets(spec.args, info));
                *job = job.take().map(|job| sandbox.into_iter().fold(job, Job::under));
            }
            Placement::Pool(_) if sandbox.is_some() => {
                return Err(Error::unsupported(
                    "this task must run under its host's sandbox, which a pool's workers cannot \
                     apply; nothing was started",
                ));
            }
            Placement::Pool(pool) => {
                record.needs_newer_worker = needs_newer_worker(record, &spec.args, info);
                record.ends_with = (spec.transient && !spec.detach).then(|| self.name().to_owned());
                (record.pool, record.args, *job) = (Some(pool), Some(spec.args), None);
            }
            Placement::Started(id) => {
                let (record, now) = self.load(&record.owner, &id).await?;
                return Ok(self.snapshot(&record, now));
            }
        }
        to_completion(self.clone().admit(checked)).await
    }

    async fn started_before(&self, by: &Owner, key: Option<String>) -> Result<Option<Snapshot>> {
        let Some(key) = key else { return Ok(None) };
        let select = Select::Named { ids: Vec::new(), key: Some(key) };
        let state = self.parts().store.read(by, select).await?;
        Ok(state.records.first().map(|record| self.snapshot(record, state.now())))
    }

    pub(crate) async fn adopt_job(
        &self,
        by: &Owner,
        mut spec: TaskSpec,
        job: Job,
    ) -> Result<Snapshot> {
        self.check_spec(by, &spec)?;
        self.check_depth(by, &spec, false)?;
        if spec.detach {
            return Err(cannot_detach("adopted work stays in its process"));
        }
        let earlier_restart =
            self.check_restart(by, &mut spec).await?.and_then(|old| old.replaced_by);
        let mut record = self.new_record(by, &spec, Label::default()).await?;
        if let Ok(info) = self.parts().producers.get(&spec.kind) {
            record.fields = Arc::new(shown_fields(&spec.args, info));
            record.cwd = record.fields.get("cwd").and_then(Value::as_str).map(String::from);
        }
        let checked = Checked { record, job: Some(job), interactive: false, earlier_restart };
        to_completion(self.clone().admit(checked)).await
    }

    async fn new_record(&self, by: &Owner, spec: &TaskSpec, label: Label) -> Result<Record> {
        let mut record = Record::new((self.parts().ids)(&spec.kind), by.clone(), spec, label);
        record.log_cap = self.limits().max_log_bytes.clamp(MIN_LOG_CAP, 1 << 60);
        if spec.detach && !self.parts().producers.get(&spec.kind).is_ok_and(|it| it.resumable) {
            record.deadline.get_or_insert(millis(self.limits().detached_deadline));
        }
        for watch in &spec.watches {
            if let Watch::Every(pattern) = watch {
                let watch = Repeating::new(pattern.clone(), self.limits().max_watch_notices);
                if record.repeating.replace(watch).is_some() {
                    return Err(Error::invalid(
                        "a task takes one repeating watch; join them with |",
                    ));
                }
            }
        }
        record.queue = self.queue_for(spec).await?;
        record.script_owner = spec.step.as_ref().and_then(|_| self.script_owner(by));
        Ok(record)
    }

    /// A script takes no level by itself: its steps are as deep as a subagent in its place.
    fn check_depth(&self, by: &Owner, spec: &TaskSpec, is_parent: bool) -> Result<()> {
        let (above, max) = (by.ancestors().count(), self.limits().max_depth);
        let is_step = spec.step.is_some() && self.script_owner(by).is_some();
        let fault = if is_step && above > max {
            format!("steps and subagents nest at most {max} deep (max_depth); run it directly")
        } else if !is_step && is_parent && above >= max {
            format!("subagents nest at most {max} deep (max_depth); do this work yourself")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Limit, fault))
    }

    fn check_spec(&self, by: &Owner, spec: &TaskSpec) -> Result<()> {
        let names = [Some(by.as_str()), spec.key.as_deref(), spec.call_id.as_deref()];
        if names.into_iter().flatten().any(|name| name.len() > MAX_NAME || name.contains('\0')) {
            return Err(Error::invalid(format!(
                "an owner's name, a key and a call id are at most {MAX_NAME} bytes, with no NUL"
            )));
        }
        if spec.after.len() + spec.after_ready.len() > MAX_LIST {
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
            .any(|watch| matches!(watch, Watch::Pattern(it) | Watch::Every(it) if it.as_str().len() > max))
        {
            let message =
                format!("a pattern is at most {max} bytes (max_pattern_bytes); shorten it");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(())
    }
}

/// Whether a task uses anything that came after release 1, as all fields that give way did.
fn needs_newer_worker(record: &Record, args: &Value, info: &ProducerInfo) -> bool {
    record.queue.is_some()
        || record.replaces.is_some()
        || record.repeating.is_some()
        || !record.after_ready.is_empty()
        || record.watches.contains(&Watch::ANY_PORT)
        || info.fields.iter().any(|field| field.gives_way && args.get(&field.name).is_some())
}

/// The arguments that the kind declares and does not call secret. Any other may be a secret too.
fn shown_fields(args: &Value, info: &ProducerInfo) -> Map<String, Value> {
    let given = |field: &Field| Some((field.name.clone(), args.get(&field.name)?.clone()));
    let fields = Map::from_iter(info.fields.iter().filter(|it| !it.secret).filter_map(given));
    let fits = serde_json::to_vec(&fields).is_ok_and(|json| json.len() <= MAX_FIELDS);
    if fits { fields } else { Map::new() }
}

pub(super) fn without_secrets(mut args: Value, info: &ProducerInfo) -> Value {
    if let Some(object) = args.as_object_mut() {
        object.retain(|key, _| !info.fields.iter().any(|field| field.secret && field.name == *key));
    }
    args
}

/// The fault may lie in a field that the caller did not give.
fn with_restart_advice(error: Error, spec: &TaskSpec) -> Error {
    let Some(id) = &spec.replaces else { return error };
    let advice = "was not stopped. A restart keeps its other fields; to drop one, start a new task";
    Error::new(error.kind(), format!("{error}. {id} {advice}"))
}

fn cannot_detach(why: &str) -> Error {
    Error::unsupported(format!("{why}; start it without detach"))
}
