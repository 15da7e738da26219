//! The producer that plays scripts.

use std::{collections::HashSet, future::pending};

use serde_json::Value;
use tasks_core::{
    Action, BoxError, Error, Event, EventType, Field, FieldType, Label, Outcome, Producer,
    ProducerInfo, Result, TaskContext, async_trait,
};
use tokio::sync::watch;

use crate::{Script, script::Step};

/// Runs [`Script`]s. Keep a clone to open their gates. Its tasks accept every signal.
#[derive(Clone, Debug, Default)]
pub struct ScriptProducer {
    gates: watch::Sender<HashSet<String>>,
    counts: watch::Sender<Counts>,
    parent: bool,
    resumable: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    started: usize,
    running: usize,
}

impl ScriptProducer {
    /// A producer whose gates are all shut.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes its kind a [`parent`](ProducerInfo::parent).
    #[must_use]
    pub fn parent(self) -> Self {
        Self { parent: true, ..self }
    }

    /// Makes its kind [`resumable`](ProducerInfo::resumable). A script resumes at the step that it
    /// had reached.
    #[must_use]
    pub fn resumable(self) -> Self {
        Self { resumable: true, ..self }
    }

    /// Opens a gate for good.
    pub fn open(&self, gate: impl Into<String>) {
        self.gates.send_modify(|gates| gates.extend([gate.into()]));
    }

    /// How many scripts have begun to run.
    pub fn started(&self) -> usize {
        self.counts.borrow().started
    }

    /// Waits until exactly this many scripts are running.
    pub async fn until_running(&self, count: usize) {
        let _ = self.counts.subscribe().wait_for(|counts| counts.running == count).await;
    }

    /// Plays one step, and returns the outcome if that step ends the script.
    async fn play(&self, step: Step, cx: &TaskContext) -> Result<Option<Outcome>, BoxError> {
        match step {
            Step::Write(text, times) => {
                let at_once = ((64 << 10) / text.len().max(1)).max(1);
                for done in (0..times).step_by(at_once) {
                    cx.write(text.repeat(at_once.min(times - done))).await;
                }
            }
            Step::Gate(name) => {
                let mut gates = self.gates.subscribe();
                serving(cx, async { drop(gates.wait_for(|open| open.contains(&name)).await) })
                    .await;
            }
            Step::Sleep(time) => serving(cx, tokio::time::sleep(time)).await,
            Step::Idle | Step::Hang => serving(cx, pending()).await,
            Step::Ask(question) => cx.ask(question).await,
            Step::Read { echo } => read(cx, echo).await,
            Step::Tick(message) => cx.tick(message).await,
            Step::Progress(text) => cx.event(Event::new(EventType::Progress, text)).await,
            Step::Child(script) => drop(cx.children().start(script).await?),
            Step::Finish(code) => {
                let mut outcome = Outcome::exited(code);
                outcome.leftovers = 1;
                cx.finish(outcome).await;
            }
            Step::Exit(code) => return Ok(Some(Outcome::exited(code))),
            Step::Fail(message) => return Err(message.into()),
            Step::Panic(message) => panic!("{message}"),
        }
        Ok(None)
    }
}

#[async_trait]
impl Producer for ScriptProducer {
    type Args = Value;

    fn info(&self) -> ProducerInfo {
        let field = Field::new(FieldType::Json, "script", "The steps to play").telltale();
        let mut info = ProducerInfo::new(Script::KIND, "a scripted task")
            .field(field)
            .interactive()
            .sandboxed();
        (info.parent, info.resumable) = (self.parent, self.resumable);
        info
    }

    fn check(&self, args: &Value) -> Result<Label> {
        parse(args).map(|_| Label::new("script"))
    }

    async fn run(&self, args: Value, cx: TaskContext) -> Result<Outcome, BoxError> {
        let _counted = Counted::new(&self.counts);
        let reached = cx.saved().and_then(Value::as_u64).unwrap_or(0) as usize;
        for (index, step) in parse(&args)?.0.into_iter().enumerate().skip(reached) {
            if self.resumable {
                cx.checkpoint(index.into()).await;
            }
            let heeds_stops = !matches!(step, Step::Hang);
            tokio::select! {
                biased;
                result = self.play(step, &cx) => if let Some(outcome) = result? {
                    return Ok(outcome);
                },
                _ = cx.stopped(), if heeds_stops => return Ok(Outcome::stopped()),
            }
        }
        Ok(Outcome::success())
    }
}

fn parse(args: &Value) -> Result<Script> {
    serde_json::from_str(args["script"].as_str().unwrap_or_default())
        .map_err(|error| Error::invalid(format!("script: {error}; build it with Script")))
}

/// Accepts signals, and refuses other requests, until `future` is done.
async fn serving(cx: &TaskContext, future: impl Future<Output = ()>) {
    let mut future = std::pin::pin!(future);
    loop {
        tokio::select! {
            biased;
            () = &mut future => return,
            request = cx.request() => if matches!(request.action(), Action::Signal(_)) {
                request.accept().await;
            },
        }
    }
}

async fn read(cx: &TaskContext, echo: bool) {
    loop {
        let request = cx.request().await;
        match request.action().clone() {
            Action::Input(input) => {
                if echo {
                    request.accept_echoed().await;
                    cx.write(format!("{}\r\n", input.text)).await;
                } else {
                    request.accept().await;
                }
                return cx.write(format!("got {}\n", input.text)).await;
            }
            Action::Signal(_) => request.accept().await,
            _ => {}
        }
    }
}

/// Counts a script as running until it returns or is aborted.
struct Counted<'a>(&'a watch::Sender<Counts>);

impl<'a> Counted<'a> {
    fn new(counts: &'a watch::Sender<Counts>) -> Self {
        counts.send_modify(|it| *it = Counts { started: it.started + 1, running: it.running + 1 });
        Self(counts)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|counts| counts.running -= 1);
    }
}
