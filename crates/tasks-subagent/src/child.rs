//! A running subagent's side of its task.

use std::{
    fmt, mem,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use serde_json::Value;
use tasks_core::{Event, EventType, Sandbox, Snapshot, TaskContext};
use tool_tasks::{Approval, ApprovalRequest, Decision, Permission, Settings, Tools};

/// How long a task that has been told to stop waits for a slow backend during its cleanup.
const CLEANUP_TIMEOUT: Duration = Duration::from_millis(300);
/// The longest turn in which JSON is sought.
const MAX_ANSWER_BYTES: usize = 4 << 20;

/// How a subagent answers, shows progress and starts work of its own. Clones share the task.
#[derive(Clone)]
pub struct Child(Arc<Shared>);

struct Shared {
    cx: TaskContext,
    name: String,
    tools: Tools,
    approval: Arc<dyn Approval>,
    mid_line: AtomicBool,
    folder: Option<PathBuf>,
    /// What it has said in this turn, if its answer is to be checked.
    answer: Option<Mutex<String>>,
}

impl Child {
    pub(crate) fn new(
        cx: TaskContext,
        name: String,
        approval: Arc<dyn Approval>,
        settings: Settings,
        folder: Option<PathBuf>,
        keeps_answer: bool,
    ) -> Self {
        let tools = Tools::new(cx.children().clone(), approval.clone()).with_settings(settings);
        let (mid_line, answer) = (AtomicBool::new(false), keeps_answer.then(Mutex::default));
        Self(Arc::new(Shared { cx, name, tools, approval, mid_line, folder, answer }))
    }

    /// The subagent's task, as it was when it began to run.
    pub fn task(&self) -> &Snapshot {
        self.0.cx.task()
    }

    /// What any program of the subagent's must run under. Its [`tools`](Self::tools) do so by
    /// themselves.
    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.0.cx.sandbox()
    }

    /// The folder in which it must work, if its task names one or has a worktree. See
    /// [`SubagentProducer::folders`](crate::SubagentProducer::folders).
    pub fn folder(&self) -> Option<&Path> {
        self.0.folder.as_deref()
    }

    /// The tools to give its model. They reach only its own tasks, under the parent's policy.
    pub fn tools(&self) -> &Tools {
        &self.0.tools
    }

    /// Appends a message, or a piece of one, to the task's output.
    pub async fn say(&self, text: &str) {
        if !text.is_empty() {
            self.0.cx.write(text).await;
            self.0.mid_line.store(!text.ends_with('\n'), Relaxed);
            if let Some(answer) = &self.0.answer {
                let mut answer = answer.lock().unwrap_or_else(PoisonError::into_inner);
                if answer.len() <= MAX_ANSWER_BYTES {
                    answer.push_str(text);
                }
            }
        }
    }

    /// Records a thought, a tool call, an observation or an error. The parent sees it only by
    /// asking. A tool call also ends the line of the message before it.
    pub async fn event(&self, event: Event) {
        if event.event_type == EventType::ToolCall {
            self.end_line().await;
        }
        self.0.cx.event(event).await;
    }

    /// Asks the parent's policy whether the agent may do something outside its
    /// [`tools`](Self::tools), which ask by themselves. The parent's model is never asked.
    pub async fn permit(&self, title: &str, details: Value) -> Decision {
        let permission = Permission::new(self.task().id.clone(), &self.0.name, title);
        let request = ApprovalRequest::Permission(permission.details(details));
        self.0.approval.approve(self.0.cx.children().owner(), &request).await
    }

    /// Waits for a step of the task's cleanup, but only briefly once the task is told to stop.
    pub(crate) async fn during_cleanup<T>(&self, step: impl Future<Output = T>) -> Option<T> {
        let gave_up = async {
            self.0.cx.stopped().await;
            tokio::time::sleep(CLEANUP_TIMEOUT).await;
        };
        tokio::select! {
            biased;
            done = step => Some(done),
            () = gave_up => None,
        }
    }

    /// What it has said since the last call, unless that was too much to keep.
    pub(crate) fn take_answer(&self) -> Option<String> {
        let mut answer = self.0.answer.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        Some(mem::take(&mut *answer)).filter(|answer| answer.len() <= MAX_ANSWER_BYTES)
    }

    pub(crate) async fn end_line(&self) {
        if self.0.mid_line.load(Relaxed) {
            self.say("\n").await;
        }
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Child").field(&self.task().id).finish()
    }
}
