//! The steps of a scripted task.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tasks_core::{Kind, TaskSpec};

/// What a task of the [`ScriptProducer`](crate::ScriptProducer) does, step by step.
///
/// It completes after its last step. A stop ends it at any step but [`hang`](Self::hang). The
/// `args` of its [`TaskSpec`] also serve as the arguments of the `start_task` tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[must_use]
pub struct Script(pub(crate) Vec<Step>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    Write(String, usize),
    Gate(String),
    Sleep(Duration),
    Ask(String),
    Read { echo: bool },
    Tick(String),
    Progress(String),
    Child(Script),
    Finish(i32),
    Exit(i32),
    Fail(String),
    Panic(String),
    Idle,
    Hang,
}

impl Script {
    /// The kind of scripted tasks.
    pub const KIND: Kind = Kind::from_static("script");

    /// A script with no steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes output.
    pub fn write(self, text: impl Into<String>) -> Self {
        self.repeat(text, 1)
    }

    /// Writes the text this many times.
    pub fn repeat(self, text: impl Into<String>, times: usize) -> Self {
        self.then(Step::Write(text.into(), times))
    }

    /// Waits until the test [`open`](crate::ScriptProducer::open)s the gate of this name.
    pub fn gate(self, name: impl Into<String>) -> Self {
        self.then(Step::Gate(name.into()))
    }

    /// Waits for a time.
    pub fn sleep(self, time: Duration) -> Self {
        self.then(Step::Sleep(time))
    }

    /// Asks a question, and goes on at once.
    pub fn ask(self, question: impl Into<String>) -> Self {
        self.then(Step::Ask(question.into()))
    }

    /// Waits for input, and writes `got <text>` as a line. Other steps refuse input.
    pub fn read(self) -> Self {
        self.then(Step::Read { echo: false })
    }

    /// As [`read`](Self::read), but first echoes the text as a terminal does.
    pub fn read_echoed(self) -> Self {
        self.then(Step::Read { echo: true })
    }

    /// Ticks, as a repeating timer does.
    pub fn tick(self, message: impl Into<String>) -> Self {
        self.then(Step::Tick(message.into()))
    }

    /// Records a progress event.
    pub fn progress(self, text: impl Into<String>) -> Self {
        self.then(Step::Progress(text.into()))
    }

    /// Starts a task of its own, and goes on. The producer must be a
    /// [`parent`](crate::ScriptProducer::parent).
    pub fn child(self, script: Script) -> Self {
        self.then(Step::Child(script))
    }

    /// Gives the task this exit code and one leftover, and goes on.
    pub fn finish(self, code: i32) -> Self {
        self.then(Step::Finish(code))
    }

    /// Ends with this exit code.
    pub fn exit(self, code: i32) -> Self {
        self.then(Step::Exit(code))
    }

    /// Ends with an error.
    pub fn fail(self, message: impl Into<String>) -> Self {
        self.then(Step::Fail(message.into()))
    }

    /// Panics.
    pub fn panic(self, message: impl Into<String>) -> Self {
        self.then(Step::Panic(message.into()))
    }

    /// Waits until it is stopped.
    pub fn idle(self) -> Self {
        self.then(Step::Idle)
    }

    /// Waits for ever, and ignores stops.
    pub fn hang(self) -> Self {
        self.then(Step::Hang)
    }

    fn then(mut self, step: Step) -> Self {
        self.0.push(step);
        self
    }
}

impl From<Script> for TaskSpec {
    fn from(script: Script) -> Self {
        TaskSpec::new(Script::KIND, json!({ "script": json!(script).to_string() }))
    }
}
