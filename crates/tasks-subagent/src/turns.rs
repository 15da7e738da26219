//! One subagent from its prompt to its outcome: turns, the waits between them, and the end.

use std::{sync::Arc, time::Duration};

use tasks_core::{
    BoxError, Close, Event, EventType, ListQuery, Outcome, Result, Snapshot, TaskContext,
    backend::offload,
};
use tool_tasks::Message;

use crate::{Child, Conversation, Subagent, answer::Schema, input::InputQueue};

const QUESTION: &str = "its answer is in the output; send_input text to go on, or eof to end it";

/// How often an answer that does not match its schema is sent back.
const MAX_CORRECTIONS: usize = 2;

/// Runs a conversation until it is finished, broken or stopped, and leaves nothing of it running.
pub(crate) async fn run(
    mut conversation: Box<dyn Conversation>,
    args: Subagent,
    cx: &TaskContext,
    child: &Child,
    linger: Duration,
) -> Outcome {
    let mut grace = cx.children().capabilities().limits.grace;
    let input = InputQueue::new(args.keep_open);
    let mut turns = Turns { conversation: &mut *conversation, input, cx, child, linger };
    let outcome = tokio::select! {
        biased;
        stop = cx.stopped() => {
            grace = stop.grace;
            Outcome::stopped()
        }
        result = turns.answer(args) => match result {
            Ok(()) => Outcome::success(),
            Err(error) => {
                child.during_cleanup(child.event(Event::new(EventType::Error, error.to_string()))).await;
                Outcome::failure(error.to_string())
            }
        },
    };

    // Both run at once, so that a tree of any depth is gone within one grace period.
    let (outcome, stopped) =
        tokio::join!(conversation.close(outcome, grace), stop_own_tasks(child));
    mention_stopped(outcome, stopped)
}

struct Turns<'a> {
    conversation: &'a mut dyn Conversation,
    input: InputQueue,
    cx: &'a TaskContext,
    child: &'a Child,
    linger: Duration,
}

impl Turns<'_> {
    async fn answer(&mut self, args: Subagent) -> Result<(), BoxError> {
        let Some(schema) = args.schema else { return self.run_all(args.prompt).await };
        let schema = Arc::new(Schema::new(&schema)?);
        let (mut message, mut corrections) = (schema.request(&args.prompt), 0);
        loop {
            self.run_all(message).await?;
            let answer =
                self.child.take_answer().ok_or("the answer is too long to search for JSON")?;
            let judge = Arc::clone(&schema);
            match offload(move || judge.accept(&answer)).await? {
                Ok(json) => {
                    self.cx.write(json + "\n").await;
                    return Ok(());
                }
                Err(fault) if corrections == MAX_CORRECTIONS => return Err(fault.into()),
                Err(fault) => {
                    self.child.event(Event::new(EventType::Error, &fault)).await;
                    (message, corrections) = (schema.correction(&fault), corrections + 1);
                }
            }
        }
    }

    async fn run_all(&mut self, prompt: String) -> Result<(), BoxError> {
        let teammate = self.input.expects_more();
        let mut next = Some(prompt);
        while let Some(message) = next {
            // Only the last turn has the answer.
            self.child.take_answer();
            self.input.serve_during(self.cx, self.conversation.turn(message)).await?;
            self.child.end_line().await;
            next = if teammate { self.await_parent().await? } else { self.await_tasks().await? };
        }
        Ok(())
    }

    /// A teammate's next message: the parent's, or its own tasks'. `None` at the end of input.
    async fn await_parent(&mut self) -> Result<Option<String>, BoxError> {
        let inbox = self.child.tools().inbox();
        if self.input.expects_more() {
            self.cx.ask(QUESTION).await;
        }
        while self.input.expects_more() {
            tokio::select! {
                request = self.cx.request() => self.input.answer(request).await,
                error = self.conversation.idle() => return Err(error),
                notices = inbox.wake(Duration::MAX) => if let Some(notices) = notices? {
                    self.cx.proceed().await;
                    return Ok(Some(commit_notices(notices).await?));
                },
            }
        }
        match self.input.pop() {
            Some(message) => Ok(Some(inbox.prepend(&message).await?)),
            None => Ok(None),
        }
    }

    /// Any other subagent's next message. `None` once no task of its own will wake it.
    async fn await_tasks(&mut self) -> Result<Option<String>, BoxError> {
        let running = self.cx.children().list(ListQuery::live()).await?.tasks.len();
        if running > 0 {
            self.cx.note(format!("waiting for {}", own_tasks(running))).await;
        }
        let inbox = self.child.tools().inbox();
        let notices = tokio::select! {
            biased;
            notices = self.input.serve_during(self.cx, inbox.settle(self.linger)) => notices?,
            // With no task running, the answer is complete, so an exit of the agent is no error.
            error = self.conversation.idle(), if running > 0 => return Err(error),
        };
        if running > 0 {
            self.cx.note("").await;
        }
        match notices {
            Some(notices) => Ok(Some(commit_notices(notices).await?)),
            None => Ok(None),
        }
    }
}

/// Commits notices before the turn that reads them. If the process dies in between, the subagent
/// is gone too, so nobody would need them again.
async fn commit_notices(notices: Message) -> Result<String> {
    let text = notices.text().to_owned();
    notices.commit().await?;
    Ok(text)
}

/// Stops the subagent's live tasks, and returns them as they ended.
async fn stop_own_tasks(child: &Child) -> Result<Vec<Snapshot>> {
    let tasks = child.tools().tasks();
    // The list only serves to count them, so a slow or failing store must not keep them running.
    let listed = child.during_cleanup(tasks.list(ListQuery::live())).await;
    tasks.close(Close::Cancel).await?;
    let live = listed.and_then(Result::ok).map(|page| page.tasks).unwrap_or_default();
    let mut stopped = Vec::new();
    for task in live.into_iter().filter(|task| !task.detached) {
        stopped.push(tasks.handle(task.id.clone()).snapshot().await.unwrap_or(task));
    }
    Ok(stopped)
}

/// Tells the parent what became of the subagent's tasks.
fn mention_stopped(mut outcome: Outcome, stopped: Result<Vec<Snapshot>>) -> Outcome {
    let summary = match stopped {
        Ok(stopped) if stopped.is_empty() => return outcome,
        Ok(stopped) => {
            let summary = format!("stopped {}", own_tasks(stopped.len()));
            outcome.survivors.extend(stopped.into_iter().flat_map(|task| task.survivors));
            summary
        }
        Err(error) => format!("could not stop its own tasks: {error}"),
    };
    // The count goes first, because a long cause is cut at its end.
    match outcome.detail.take() {
        Some(cause) => outcome.detail(format!("{summary}; {cause}")),
        None => outcome.detail(summary),
    }
}

fn own_tasks(count: usize) -> String {
    format!("{count} task{} of its own", if count == 1 { "" } else { "s" })
}
