//! A task at one moment.

use std::{
    ops::Range,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde_json::{Map, Value};

use crate::{
    Activity, Holder, Kind, Layout, Notify, Owner, Status, Step, StepCounts, TaskId, Watch,
    Worktree,
};

/// A task at one moment. It holds no environment values and no typed input.
#[derive(Clone, derive_more::Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// Its id.
    pub id: TaskId,
    /// Its kind.
    pub kind: Kind,
    /// Its owner.
    pub owner: Owner,
    /// One line that says what it is. Untrusted text.
    pub label: String,
    /// The fields that it was started with, such as `command`, without the
    /// [`secret`](crate::Field::secret) ones. It is empty if they take over 256 KiB.
    #[debug(skip)]
    pub args: Arc<Map<String, Value>>,
    /// The folder in which it works, on the machine that runs it.
    pub cwd: Option<String>,
    /// Where it stands.
    pub status: Status,
    /// Whether anything of it runs or will run. A finished task with leftovers is still live.
    pub live: bool,
    /// The exit code, if a process exited.
    pub exit_code: Option<i32>,
    /// The name of the signal that ended it, without `SIG`.
    pub signal: Option<String>,
    /// Why it stopped or failed, what it waits for, or its producer's own note. Untrusted text.
    pub detail: Option<String>,
    /// Whether it failed because its producer panicked, and not because of the work.
    pub panicked: bool,
    /// What it asks, while it is [`Status::InputRequired`]. Untrusted text.
    pub question: Option<String>,
    /// Whether its producer knows that the answer is a secret, as when a terminal hides typing.
    pub asks_for_secret: bool,
    /// How many questions it has asked, which tells one from the next.
    pub questions: u64,
    /// How many processes outlived its outcome and still run.
    pub leftovers: u32,
    /// The processes that a stop could not end, each as a pid and a name.
    pub survivors: Vec<String>,
    /// Its watches that have yet to match, and the one that repeats.
    pub watches: Vec<Watch>,
    /// Whether its repeating watch [rests](crate::Limits::max_watch_notices).
    pub watch_rests: bool,
    /// Whether its pattern or port has matched. A repeating watch counts only if it had no other.
    pub ready: bool,
    /// The queue that it is in.
    pub queue: Option<String>,
    /// Its place among the tasks that wait there, from 1.
    pub queue_place: Option<usize>,
    /// The task that it is a restart of.
    pub replaces: Option<TaskId>,
    /// The task that it was restarted as.
    pub replaced_by: Option<TaskId>,
    /// Watched ports that a process outside it holds, and that so say nothing about it.
    pub taken_ports: Vec<u16>,
    /// Who held those ports, where the system tells.
    pub port_holders: Vec<(u16, Holder)>,
    /// What it was doing when its deadline passed.
    pub last_activity: Option<Activity>,
    /// The first 20 of the files that were edited, added or deleted in its git work tree while it
    /// ran, by their paths from the tree's root. See [`foreground`](crate::TaskSpec::foreground).
    pub changed_files: Vec<String>,
    /// How many such files there are in all.
    pub changed_count: usize,
    /// Equal for two tasks that do the same work. See [`Label::identity`](crate::Label::identity).
    pub fingerprint: Option<u64>,
    /// The host's id for the tool call that started it.
    pub call_id: Option<String>,
    /// The idempotency key that it was started with. It may be a secret, so the `Debug` form hides it.
    #[debug(skip)]
    pub key: Option<String>,
    /// The task that started it.
    pub parent: Option<TaskId>,
    /// What it is to its parent, if it is a step.
    pub step: Option<Arc<Step>>,
    /// Where its own steps stand, if it has started any.
    pub steps: Option<StepCounts>,
    /// The git worktree that was made for it.
    pub worktree: Option<Arc<Worktree>>,
    /// How its notices are delivered.
    pub notify: Notify,
    /// Whether it outlives its host.
    pub detached: bool,
    /// The worker that runs it, on a backend that has named workers.
    pub worker: Option<String>,
    /// When it was accepted.
    pub created_at: SystemTime,
    /// When it began to run.
    pub started_at: Option<SystemTime>,
    /// When it got its outcome.
    pub ended_at: Option<SystemTime>,
    /// How long it has been paused in all.
    pub paused: Duration,
    /// Its log, on a backend that keeps logs in files.
    pub log_path: Option<PathBuf>,
    /// Why its log stopped early, such as a full disk, and whether it went on later.
    pub log_error: Option<String>,
    /// How many bytes it has logged, those dropped by the cap included.
    pub output_len: u64,
    /// Why its output may come late, and the way out, such as a filter that holds lines back.
    pub output_delay: Option<String>,
    /// The layouts of its terminal, in the order of their cursors. Empty if it has no terminal.
    pub layouts: Vec<Layout>,
    /// How far the model has read.
    pub read_position: u64,
    /// The spans before that position which the model may not have seen, in order.
    pub left_out: Vec<Range<u64>>,
    /// Whether the model has been told its outcome.
    pub reported: bool,
}

impl Snapshot {
    /// A pending task, for a backend to fill in.
    pub fn new(id: TaskId, kind: Kind, owner: Owner, created_at: SystemTime) -> Self {
        let parent = owner.ancestors().next();
        Self {
            id,
            kind,
            owner,
            label: String::new(),
            args: Arc::default(),
            cwd: None,
            status: Status::Pending,
            live: true,
            exit_code: None,
            signal: None,
            detail: None,
            panicked: false,
            question: None,
            asks_for_secret: false,
            questions: 0,
            leftovers: 0,
            survivors: Vec::new(),
            watches: Vec::new(),
            watch_rests: false,
            ready: false,
            queue: None,
            queue_place: None,
            replaces: None,
            replaced_by: None,
            taken_ports: Vec::new(),
            port_holders: Vec::new(),
            last_activity: None,
            changed_files: Vec::new(),
            changed_count: 0,
            fingerprint: None,
            call_id: None,
            key: None,
            parent,
            step: None,
            steps: None,
            worktree: None,
            notify: Notify::default(),
            detached: false,
            worker: None,
            created_at,
            started_at: None,
            ended_at: None,
            paused: Duration::ZERO,
            log_path: None,
            log_error: None,
            output_len: 0,
            output_delay: None,
            layouts: Vec::new(),
            read_position: 0,
            left_out: Vec::new(),
            reported: false,
        }
    }

    /// Its shell text, if it is a command.
    pub fn command(&self) -> Option<&str> {
        self.args.get("command")?.as_str()
    }

    /// The task that it is a step of.
    pub fn script(&self) -> Option<&TaskId> {
        self.parent.as_ref().filter(|_| self.step.is_some())
    }

    /// How long it has run, or ran.
    pub fn elapsed(&self) -> Duration {
        let end = self.ended_at.unwrap_or_else(SystemTime::now);
        self.started_at.and_then(|start| end.duration_since(start).ok()).unwrap_or_default()
    }
}
