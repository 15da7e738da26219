//! One owner's tools on a fresh registry, and results taken apart as a strict reader would.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tasks_bash::BashProducer;
use tasks_core::{
    Adopted, Kind, Limits, Observe, Outcome, Producers, Status, TaskContext, TaskId, TaskSpec,
    Tasks,
};
use tasks_local::LocalRegistry;
use tasks_timer::TimerProducer;
use tempfile::TempDir;
use tokio::sync::oneshot;
use tool_tasks::{AllowAll, Inbox, Settings, ToolResult, Tools};

/// Longer than anything takes that does happen.
pub(crate) const HANG_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a test looks out for what must not happen.
pub(crate) const MOMENT: Duration = Duration::from_millis(150);

pub(crate) struct Lab {
    pub registry: Arc<LocalRegistry>,
    pub tasks: Tasks,
    pub tools: Tools,
    pub inbox: Inbox,
    pub folder: TempDir,
}

impl Lab {
    /// Notices ride on results, as they do over MCP.
    pub(crate) fn new() -> Self {
        Self::with(|_, _| {})
    }

    pub(crate) fn with(adjust: impl FnOnce(&mut Settings, &mut Limits)) -> Self {
        let (mut settings, mut limits) = (Settings::default(), Limits::default());
        settings.notices_on_results = true;
        settings.default_wait = HANG_TIMEOUT;
        adjust(&mut settings, &mut limits);
        let producers = Producers::new().with(BashProducer::new()).unwrap();
        let count = AtomicU32::new(1);
        let registry = LocalRegistry::builder(producers.with(TimerProducer::new()).unwrap())
            .limits(limits)
            .ids(move |kind| TaskId::new(kind, count.fetch_add(1, Ordering::Relaxed)));
        let registry = Arc::new(registry.build().unwrap());
        let tasks = Tasks::new(registry.clone(), "me");
        let tools = Tools::new(tasks.clone(), AllowAll).with_settings(settings);
        Self { registry, tasks, inbox: tools.inbox(), tools, folder: TempDir::new().unwrap() }
    }

    pub(crate) async fn reply(&self, tool: &str, arguments: Value) -> Reply {
        Reply::committed(self.tools.call(tool, arguments).await).await
    }

    pub(crate) async fn call(&self, tool: &str, arguments: Value) -> Reply {
        let reply = self.reply(tool, arguments).await;
        assert!(!reply.is_error, "{}", reply.text);
        reply
    }

    pub(crate) async fn refusal(&self, tool: &str, arguments: Value) -> String {
        let reply = self.reply(tool, arguments).await;
        assert!(reply.is_error, "{}", reply.text);
        reply.text
    }

    /// Calls a tool with a task's id and these further arguments.
    pub(crate) async fn on(&self, tool: &str, id: &TaskId, more: Value) -> Reply {
        self.call(tool, merged(json!({ "task_id": id }), more)).await
    }

    /// Starts a command in the lab's folder, and returns at once.
    pub(crate) async fn start(&self, command: &str, more: Value) -> Reply {
        self.run(command, merged(json!({ "yield_ms": 0 }), more)).await
    }

    /// Starts a command, and returns when it ends, matches or asks.
    pub(crate) async fn run(&self, command: &str, more: Value) -> Reply {
        let base = json!({ "command": command, "cwd": self.folder.path(), "yield_ms": 60_000 });
        self.call("start_task", merged(base, more)).await
    }

    pub(crate) fn touch(&self, name: &str) {
        std::fs::write(self.folder.path().join(name), "").unwrap();
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.folder.path().join(name).exists()
    }

    /// Waits for a task's end without telling the model.
    pub(crate) async fn ended(&self, id: &TaskId) {
        assert!(
            self.tasks.handle(id.clone()).wait(HANG_TIMEOUT).await.unwrap().status.is_terminal()
        );
    }

    /// Waits for a match, tick or question without telling the model.
    pub(crate) async fn has_news(&self, id: &TaskId) {
        let mut query = Observe::within(HANG_TIMEOUT);
        (query.until_news, query.until_question) = (true, true);
        assert!(!self.tasks.observe(id, query).await.unwrap().timed_out);
    }

    /// The lines of the notices that ride on a call about no task.
    pub(crate) async fn notices(&self) -> Vec<TaskLine> {
        self.call("list_tasks", json!({})).await.notices
    }

    pub(crate) async fn puppet(&self) -> Controlled {
        self.puppet_with(|spec| spec).await
    }

    pub(crate) async fn puppet_with(
        &self,
        adjust: impl FnOnce(TaskSpec) -> TaskSpec,
    ) -> Controlled {
        let (send_context, context) = oneshot::channel();
        let (end, ended) = oneshot::channel();
        let mut work =
            Adopted::new(Kind::from_static("job"), "a job", |cx: TaskContext| async move {
                send_context.send(cx.clone()).unwrap();
                tokio::select! {
                    Ok(outcome) = ended => Ok(outcome),
                    _ = cx.stopped() => Ok(Outcome::stopped()),
                }
            });
        work.spec = adjust(work.spec);
        let id = self.tasks.adopt(work).await.unwrap().id().clone();
        Controlled { id, cx: context.await.unwrap(), end, tasks: self.tasks.clone(), written: 0 }
    }

    /// A finished task with this output, none of it read.
    pub(crate) async fn printed(&self, output: impl Into<Vec<u8>>) -> TaskId {
        let mut puppet = self.puppet().await;
        puppet.write(output).await;
        puppet.exit(0).await
    }
}

/// A task that does what the test says, when it says.
pub(crate) struct Controlled {
    pub id: TaskId,
    pub cx: TaskContext,
    pub end: oneshot::Sender<Outcome>,
    tasks: Tasks,
    written: u64,
}

impl Controlled {
    /// Returns once the log has the bytes.
    pub(crate) async fn write(&mut self, bytes: impl Into<Vec<u8>>) {
        let bytes = bytes.into();
        self.written += bytes.len() as u64;
        self.cx.write(bytes).await;
        let mut query = Observe::within(HANG_TIMEOUT);
        query.until_output = self.written.checked_sub(1);
        if self.written > 0 {
            assert!(!self.tasks.observe(&self.id, query).await.unwrap().timed_out);
        }
    }

    /// Returns once the task is over.
    pub(crate) async fn exit(self, code: i32) -> TaskId {
        self.end.send(Outcome::exited(code)).unwrap();
        let mut query = Observe::within(HANG_TIMEOUT);
        query.until_settled = true;
        assert!(!self.tasks.observe(&self.id, query).await.unwrap().timed_out);
        self.id
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TaskLine {
    pub id: TaskId,
    pub status: Status,
    pub details: String,
}

#[derive(Debug, Default)]
pub(crate) struct Reply {
    pub text: String,
    pub is_error: bool,
    pub output: String,
    /// What is neither output nor notices.
    pub body: String,
    pub tasks: Vec<TaskLine>,
    pub notices: Vec<TaskLine>,
}

impl Reply {
    pub(crate) async fn committed(result: ToolResult) -> Self {
        let reply = Self { is_error: result.is_error(), ..Self::parse(result.text()) };
        let typed: String = result.reports().iter().map(|it| it.output.as_str()).collect();
        assert_eq!((&typed, result.notices().len()), (&reply.output, reply.notices.len()));
        result.commit().await.unwrap();
        reply
    }

    pub(crate) fn parse(text: &str) -> Self {
        let (mut reply, mut block) = (Self { text: text.to_owned(), ..Self::default() }, "");
        for line in text.split('\n') {
            match (block, line) {
                ("", "<output>" | "<task-notices>") => block = line,
                ("<output>", "</output>") | ("<task-notices>", "</task-notices>") => block = "",
                ("<output>", _) => reply.output += &format!("{line}\n"),
                ("<task-notices>", _) => reply.notices.extend(task_line(line)),
                _ => {
                    reply.body += &format!("{line}\n");
                    reply.tasks.extend(task_line(line));
                }
            }
        }
        assert_eq!(block, "", "{text}");
        reply
    }

    pub(crate) fn id(&self) -> &TaskId {
        &self.tasks[0].id
    }

    pub(crate) fn status(&self) -> Status {
        self.tasks[0].status
    }

    /// Whether the first task's line has this phrase.
    pub(crate) fn says(&self, phrase: &str) -> bool {
        self.tasks[0].details.contains(phrase)
    }

    pub(crate) fn field(&self, name: &str) -> Option<&str> {
        self.body.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub(crate) fn next_cursor(&self) -> u64 {
        self.field("next cursor").expect(&self.text).parse().unwrap()
    }
}

fn task_line(line: &str) -> Option<TaskLine> {
    let (id, rest) = line.split_once(' ')?;
    let (status, details) = rest.split_once("; ").unwrap_or((rest, ""));
    Some(TaskLine { id: id.parse().ok()?, status: status.parse().ok()?, details: details.into() })
}

pub(crate) fn statuses(lines: &[TaskLine]) -> Vec<Status> {
    lines.iter().map(|line| line.status).collect()
}

pub(crate) fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Shell text that blocks until the test calls `lab.touch("go")`.
pub(crate) const GATE: &str = "until [ -e go ]; do sleep 0.02; done";

/// The lines that `seq` prints.
pub(crate) fn seq(numbers: std::ops::RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}

/// Polls a future for a moment, in which it must not finish.
pub(crate) async fn still_waiting(future: &mut (impl Future + Unpin)) {
    assert!(tokio::time::timeout(MOMENT, future).await.is_err(), "it did not wait");
}
