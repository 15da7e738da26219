//! One subagent from its prompt to its outcome: turns, the waits between them, and the end.

use std::time::Duration;

use tasks_core::{
    BoxError, Close, Event, EventType, ListQuery, Outcome, Result, Snapshot, TaskContext, Tasks,
};
use tool_tasks::Message;

use crate::{Child, Conversation, Subagent, mailbox::Mailbox};

const QUESTION: &str = "its answer is in the output; send_input text to go on, or eof to end it";

/// Runs a conversation until it is finished, broken or stopped, and leaves nothing of it running.
pub(crate) async fn live(
    mut conversation: Box<dyn Conversation>,
    args: Subagent,
    cx: &TaskContext,
    child: &Child,
    linger: Duration,
) -> Outcome {
    let mut grace = cx.children().capabilities().limits.grace;
    let mailbox = Mailbox::new(args.keep_open);
    let mut turns = Turns { conversation: &mut *conversation, mailbox, cx, child, linger };
    let outcome = tokio::select! {
        biased;
        stop = cx.stopped() => {
            grace = stop.grace;
            Outcome::stopped()
        }
        result = turns.take_all(args.prompt) => match result {
            Ok(()) => Outcome::success(),
            Err(error) => {
                child.event(Event::new(EventType::Error, error.to_string())).await;
                Outcome::failure(error.to_string())
            }
        },
    };

    // Side by side, so that a tree of any depth is gone within one grace period.
    let (outcome, stopped) =
        tokio::join!(conversation.close(outcome, grace), stop_own_tasks(cx.children()));
    account_for(outcome, stopped)
}

struct Turns<'a> {
    conversation: &'a mut dyn Conversation,
    mailbox: Mailbox,
    cx: &'a TaskContext,
    child: &'a Child,
    linger: Duration,
}

impl Turns<'_> {
    async fn take_all(&mut self, prompt: String) -> Result<(), BoxError> {
        let teammate = self.mailbox.expects_more();
        let mut next = Some(prompt);
        while let Some(message) = next {
            self.mailbox.attend(self.cx, self.conversation.turn(message)).await?;
            self.child.end_line().await;
            next = if teammate { self.await_parent().await? } else { self.await_tasks().await? };
        }
        Ok(())
    }

    /// A teammate's next message: the parent's, or its own tasks'. `None` at the end of input.
    async fn await_parent(&mut self) -> Result<Option<String>, BoxError> {
        let inbox = self.child.tools().inbox();
        if self.mailbox.expects_more() {
            self.cx.ask(QUESTION).await;
        }
        while self.mailbox.expects_more() {
            tokio::select! {
                request = self.cx.request() => self.mailbox.answer(request).await,
                error = self.conversation.idle() => return Err(error),
                notices = inbox.wake(Duration::MAX) => if let Some(notices) = notices? {
                    self.cx.proceed().await;
                    return Ok(Some(hand_over(notices).await?));
                },
            }
        }
        match self.mailbox.pop() {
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
            notices = self.mailbox.attend(self.cx, inbox.settle(self.linger)) => notices?,
            // With nothing to wait for the answer is whole, and an agent is free to exit.
            error = self.conversation.idle(), if running > 0 => return Err(error),
        };
        if running > 0 {
            self.cx.note("").await;
        }
        match notices {
            Some(notices) => Ok(Some(hand_over(notices).await?)),
            None => Ok(None),
        }
    }
}

/// Commits before the turn: a transcript dies with its task, so there is nobody to tell again.
async fn hand_over(notices: Message) -> Result<String> {
    let text = notices.text().to_owned();
    notices.commit().await?;
    Ok(text)
}

/// Stops the subagent's live tasks, and returns them as they ended.
async fn stop_own_tasks(tasks: &Tasks) -> Result<Vec<Snapshot>> {
    let live = tasks.list(ListQuery::live()).await?.tasks;
    tasks.close(Close::Cancel).await?;
    let mut stopped = Vec::new();
    for task in live.into_iter().filter(|task| !task.detached) {
        stopped.push(tasks.handle(task.id.clone()).snapshot().await.unwrap_or(task));
    }
    Ok(stopped)
}

/// Tells the parent what became of the subagent's tasks.
fn account_for(mut outcome: Outcome, stopped: Result<Vec<Snapshot>>) -> Outcome {
    let account = match stopped {
        Ok(stopped) if stopped.is_empty() => return outcome,
        Ok(stopped) => {
            let account = format!("stopped {}", own_tasks(stopped.len()));
            outcome.survivors.extend(stopped.into_iter().flat_map(|task| task.survivors));
            account
        }
        Err(error) => format!("could not stop its own tasks: {error}"),
    };
    // It goes first, because a long cause is cut at its end.
    match outcome.detail.take() {
        Some(cause) => outcome.detail(format!("{account}; {cause}")),
        None => outcome.detail(account),
    }
}

fn own_tasks(count: usize) -> String {
    format!("{count} task{} of its own", if count == 1 { "" } else { "s" })
}
