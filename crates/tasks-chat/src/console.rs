//! The terminal: a line editor that stays live while the agent speaks, and the approval question.

use std::{io::Write, sync::Arc};

use anyhow::{Context, Result};
use rustyline_async::{Readline, ReadlineEvent, SharedWriter};
use tasks_core::{Event, EventType, Owner, async_trait};
use tokio::sync::{Notify, mpsc, oneshot};
use tool_tasks::{
    Approval, ApprovalRequest, Decision, Inbox,
    text::{clean, one_line},
};

use crate::chat::Observer;

const PROMPT: &str = "> ";

/// Prints above the line being typed, and puts questions to the user. Clones share the terminal.
#[derive(Clone)]
pub(crate) struct Console {
    writer: SharedWriter,
    questions: mpsc::Sender<Question>,
    /// Signalled by Ctrl-C.
    pub(crate) interrupt: Arc<Notify>,
}

struct Question {
    text: String,
    answer: oneshot::Sender<bool>,
}

/// Reads the keyboard: the user's messages, and answers to questions.
pub(crate) struct Editor {
    readline: Readline,
    console: Console,
    questions: mpsc::Receiver<Question>,
}

pub(crate) fn open() -> Result<(Console, Editor)> {
    let (readline, writer) = Readline::new(PROMPT.into()).context("tasks-chat needs a terminal")?;
    let (ask, questions) = mpsc::channel(1);
    let console = Console { writer, questions: ask, interrupt: Arc::default() };
    Ok((console.clone(), Editor { readline, console, questions }))
}

impl Console {
    /// Models and tasks are not trusted with the terminal, so their escapes are removed.
    pub(crate) fn print(&self, text: &str) {
        let line = format!("{}\n", clean(text.as_bytes()).trim_end());
        let _ = self.writer.clone().write_all(line.as_bytes());
    }
}

#[async_trait]
impl Observer for Console {
    async fn say(&self, text: &str) {
        if !text.is_empty() {
            self.print(text);
        }
    }

    async fn event(&self, event: Event) {
        match event.event_type {
            EventType::Thought => {}
            EventType::Progress => self.print(&event.text),
            other => self.print(&format!("  [{other}] {}", one_line(&event.text, 200))),
        }
    }
}

#[async_trait]
impl Approval for Console {
    async fn approve(&self, owner: &Owner, request: &ApprovalRequest) -> Decision {
        let (answer, answered) = oneshot::channel();
        let question = Question { text: format!("[{owner}] {request}"), answer };
        if self.questions.send(question).await.is_ok() && answered.await == Ok(true) {
            Decision::Allow
        } else {
            Decision::Deny("the user said no".into())
        }
    }
}

impl Editor {
    /// Passes on the user's messages until Ctrl-D.
    pub(crate) async fn run(mut self, inbox: Inbox, lines: mpsc::Sender<String>) -> Result<()> {
        loop {
            tokio::select! {
                event = self.readline.readline() => match event? {
                    ReadlineEvent::Eof => break,
                    event => self.pass_on(event, &inbox, &lines),
                },
                Some(question) = self.questions.recv() => {
                    if !self.ask(question, &inbox, &lines).await? {
                        break;
                    }
                }
            }
        }
        Ok(self.readline.flush()?)
    }

    /// Returns whether the user is still there. Only a plain yes or no is an answer, so a message
    /// that was half typed when the question came is neither lost nor taken for consent.
    async fn ask(
        &mut self,
        mut question: Question,
        inbox: &Inbox,
        lines: &mpsc::Sender<String>,
    ) -> Result<bool> {
        // Hold back wakes, whose output would scroll the question off the screen.
        let _hold = inbox.hold();
        self.console.print(&question.text);
        self.readline.update_prompt("allow? [y/n] ")?;
        let allowed = loop {
            let event = tokio::select! {
                event = self.readline.readline() => event?,
                () = question.answer.closed() => break false,
            };
            match &event {
                ReadlineEvent::Eof => return Ok(false),
                ReadlineEvent::Line(line) if matches!(line.trim(), "y" | "yes") => break true,
                ReadlineEvent::Line(line) if matches!(line.trim(), "n" | "no") => break false,
                _ => self.pass_on(event, inbox, lines),
            }
        };
        let _ = question.answer.send(allowed);
        self.readline.update_prompt(PROMPT)?;
        Ok(true)
    }

    fn pass_on(&mut self, event: ReadlineEvent, inbox: &Inbox, lines: &mpsc::Sender<String>) {
        match event {
            ReadlineEvent::Line(line) if line.trim().is_empty() => {}
            ReadlineEvent::Line(line) => {
                self.readline.add_history_entry(line.clone());
                match lines.try_send(line) {
                    // End any `wait_for`, so that the model gets the message now.
                    Ok(()) => inbox.end_waits(),
                    Err(_) => self.console.print("Not sent: too many messages are waiting."),
                }
            }
            _ => self.console.interrupt.notify_waiters(),
        }
    }
}
