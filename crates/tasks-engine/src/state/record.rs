//! All that is stored about one task, its pending notices included. Holding them in one record is
//! what makes an outcome and its notice commit together on every backend.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tasks_core::{
    Activity, Holder, Kind, Label, Layout, Notify, Owner, Status, Step, StepCounts, TaskId,
    TaskSpec, Watch, Worktree,
};

use super::{
    Membership, Millis, Repeating, Unknown, millis, notices::Pending, one_line, origin::Origin,
};
use crate::Log;

/// One task, as stored.
#[derive(Clone, derive_more::Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Unique in the store.
    pub id: TaskId,
    /// Its owner.
    pub owner: Owner,
    /// Its kind.
    pub kind: Kind,
    /// Whether anything of it runs or will run.
    pub live: bool,
    /// Orders listings and collection: the owner's revision when the task was accepted or, once
    /// it is not live, when it stopped being so. Revisions track the time in microseconds.
    pub rank: u64,
    /// The owner's revision at its last change.
    pub revision: u64,
    /// Its idempotency key.
    #[debug(skip)]
    pub key: Option<String>,
    /// The process that runs it. A live task with none is queued for a pool, or is parked: it is
    /// resumable, and waits for its owner to return.
    pub runner: Option<String>,
    /// The pool whose workers may take it.
    pub pool: Option<String>,
    /// The process that handed it to the pool, if its owner can return to no other. The task is
    /// stopped once that process is dead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends_with: Option<String>,
    /// Tasks that must complete before it runs.
    pub after: Vec<TaskId>,
    /// Tasks that must be ready before it runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after_ready: Vec<TaskId>,
    /// Whether its pattern or port has matched.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ready: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) queue: Option<Membership>,
    /// Whether its pool's workers should pass it by, until its queue gives it a turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held_by_queue: bool,
    /// Whether it uses something that a worker of release 1 would ignore.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_newer_worker: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) replaces: Option<TaskId>,
    /// The task that it was restarted as. From then on it has no notices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) replaced_by: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) step: Option<Arc<Step>>,
    /// The owner of the script that it is a step of, however deep. That owner can reach it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) script_owner: Option<Owner>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) steps: Option<StepCounts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) worktree: Option<Arc<Worktree>>,
    #[serde(default)]
    pub(crate) origin: Arc<Origin>,
    /// Its arguments, while it is queued or if it is resumable.
    #[debug(skip)]
    pub args: Option<Value>,
    /// Those of its arguments that may be shown, for as long as the record is kept.
    #[debug(skip)]
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub(crate) fields: Arc<Map<String, Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cwd: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) foreground: Option<Millis>,
    pub(crate) label: String,
    pub(crate) notify: Notify,
    pub(crate) call_id: Option<String>,
    pub(crate) fingerprint: Option<u64>,
    pub(crate) detached: bool,
    /// Whether it goes on after its runner has gone.
    pub resumable: bool,
    pub(crate) has_children: bool,
    pub(crate) worker: Option<String>,
    pub(crate) deadline: Option<Millis>,
    pub(crate) created_at: Millis,
    pub(crate) started_at: Option<Millis>,
    pub(crate) parked_at: Option<Millis>,
    pub(crate) paused_at: Option<Millis>,
    pub(crate) paused: Millis,
    pub(crate) note: Option<String>,
    pub(crate) question: Option<String>,
    pub(crate) questions: u64,
    /// The number of the last question that asked for a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) secret_question: Option<u64>,
    pub(crate) halt: Option<Halt>,
    pub(crate) ending: Option<Ending>,
    pub(crate) leftovers: u32,
    /// Whether its deadline passed while only leftovers ran.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) leftovers_overran: bool,
    pub(crate) survivors: Vec<String>,
    pub(crate) checkpoint: Option<Value>,
    pub(crate) screen: Option<String>,
    /// Those that fire once, and have yet to.
    pub(crate) watches: Vec<Watch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) repeating: Option<Repeating>,
    /// Whether it has been seen to listen elsewhere than on a watched port that is taken.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) listens_instead: bool,
    pub(crate) taken_ports: Vec<u16>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) port_holders: Vec<(u16, Holder)>,
    /// What it was doing when its deadline passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) last_activity: Option<Box<Activity>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changed: Option<ChangedFiles>,
    /// The most bytes that its log keeps. It is 0 once collection has removed the log.
    pub(crate) log_cap: u64,
    pub(crate) log_error: Option<String>,
    /// The length at the runner's last write. While the task runs, the log may be longer.
    pub(crate) output_len: u64,
    pub(crate) marks: Marks,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output_delay: Option<String>,
    pub(crate) read_position: u64,
    /// The starts and ends of the spans before that position which results have left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) left_out: Vec<(u64, u64)>,
    /// For each pattern reported lately, the cursor after its last reported match.
    pub(crate) matches_told: Vec<(String, u64)>,
    pub(crate) notices: Vec<Pending>,
    pub(crate) notice_count: u64,
    pub(crate) event_count: u64,
    #[serde(flatten)]
    pub(crate) unknown: Unknown,
    /// Whether it only stands in for a record that cannot be read. See [`Record::decode`].
    #[serde(skip)]
    pub(crate) is_stand_in: bool,
}

/// Why a task was told to stop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Halt {
    Cancel(Option<String>),
    Deadline,
    /// Its process is leaving, and it will be resumed.
    Park,
}

/// A task's outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub(crate) at: Millis,
    pub(crate) status: Status,
    pub(crate) exit_code: Option<i32>,
    pub(crate) signal: Option<String>,
    pub(crate) detail: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) panicked: bool,
    #[serde(flatten)]
    pub(crate) unknown: Unknown,
}

/// The files that changed while a task ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChangedFiles {
    pub(crate) first: Vec<String>,
    pub(crate) count: usize,
}

/// What a search must know of a log besides its bytes. Typed input is never stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Marks {
    /// Where the response to the last input begins.
    pub(crate) from: u64,
    /// The starts and ends of that input's echo, in order.
    pub(crate) echoes: Vec<(u64, u64)>,
    /// The start of an unfinished line that may yet turn out to be echo. Only release 1 sets it.
    pub(crate) hold: Option<u64>,
    /// The layouts of the task's terminal, if it has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) layouts: Vec<Layout>,
    #[serde(flatten)]
    pub(crate) unknown: Unknown,
}

impl Marks {
    /// Whether the output just before this cursor is echo.
    pub(crate) fn is_echo(&self, cursor: u64) -> bool {
        self.echoes.iter().any(|&(start, end)| start < cursor && cursor <= end)
    }
}

impl Record {
    /// A task that has been accepted and nothing more.
    pub(crate) fn new(id: TaskId, owner: Owner, spec: &TaskSpec, label: Label) -> Self {
        Self {
            id,
            owner,
            kind: spec.kind.clone(),
            live: true,
            rank: 0,
            revision: 0,
            key: spec.key.clone(),
            runner: None,
            pool: None,
            ends_with: None,
            after: spec.after.clone(),
            after_ready: spec.after_ready.clone(),
            ready: false,
            queue: None,
            held_by_queue: false,
            needs_newer_worker: false,
            replaces: spec.replaces.clone(),
            replaced_by: None,
            step: spec.step.clone().map(Arc::new),
            script_owner: None,
            steps: None,
            worktree: None,
            origin: Arc::new(Origin::of(spec)),
            args: None,
            fields: Arc::default(),
            cwd: label.cwd,
            foreground: spec.foreground.map(millis),
            label: one_line(spec.label.as_deref().unwrap_or(&label.text), 200),
            notify: spec.notify,
            call_id: spec.call_id.clone(),
            fingerprint: label.fingerprint,
            detached: spec.detach,
            resumable: false,
            has_children: false,
            worker: None,
            deadline: spec.deadline.or(label.deadline).map(millis),
            created_at: 0,
            started_at: None,
            parked_at: None,
            paused_at: None,
            paused: 0,
            note: label.detail.map(|detail| one_line(&detail, 1000)),
            question: None,
            questions: 0,
            secret_question: None,
            halt: None,
            ending: None,
            leftovers: 0,
            leftovers_overran: false,
            survivors: Vec::new(),
            checkpoint: None,
            screen: None,
            watches: spec
                .watches
                .iter()
                .filter(|it| !matches!(it, Watch::Every(_)))
                .cloned()
                .collect(),
            repeating: None,
            listens_instead: false,
            taken_ports: Vec::new(),
            port_holders: Vec::new(),
            last_activity: None,
            changed: None,
            log_cap: 0,
            log_error: None,
            output_len: 0,
            marks: Marks { layouts: label.terminal.into_iter().collect(), ..Marks::default() },
            output_delay: label.output_delay.map(|reason| one_line(&reason, 400)),
            read_position: 0,
            left_out: Vec::new(),
            matches_told: Vec::new(),
            notices: Vec::new(),
            notice_count: 0,
            event_count: 0,
            unknown: Unknown::new(),
            is_stand_in: false,
        }
    }

    /// Where it stands. This is derived, so that no two fields can disagree about it.
    pub fn status(&self) -> Status {
        match &self.ending {
            Some(ending) => ending.status,
            None if self.halt.is_some() => Status::Stopping,
            None if self.started_at.is_none() || self.runner.is_none() => Status::Pending,
            None if self.paused_at.is_some() => Status::Paused,
            None if self.question.is_some() => Status::InputRequired,
            None => Status::Working,
        }
    }

    /// Whether it has notices to deliver, leased or not.
    pub fn is_noticed(&self) -> bool {
        self.notify != Notify::Never && self.notices.iter().any(|it| !self.holds_back(it))
    }

    /// The task that it is a step of.
    pub(crate) fn script(&self) -> Option<TaskId> {
        self.script_owner.as_ref().and(self.owner.ancestors().next())
    }

    /// Its log.
    pub fn log(&self) -> Log {
        Log { id: self.id.clone(), cap: self.log_cap }
    }

    /// The most space that its log can take.
    pub(crate) fn log_bytes(&self) -> u64 {
        self.output_len.min(self.log_cap)
    }

    /// How much longer it may run.
    pub(crate) fn time_left(&self, now: Millis) -> Option<Duration> {
        let ran = now.saturating_sub(self.started_at.unwrap_or(now) + self.paused_by(now));
        Some(Duration::from_millis(self.deadline?.saturating_sub(ran)))
    }

    pub(crate) fn paused_by(&self, now: Millis) -> Millis {
        self.paused + self.paused_at.map_or(0, |since| now.saturating_sub(since))
    }
}
