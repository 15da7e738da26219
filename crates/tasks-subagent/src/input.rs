//! The messages that a parent has sent to a subagent, until a turn takes them.

use std::{collections::VecDeque, future::Future, pin::pin};

use tasks_core::{Action, Error, ErrorKind, Input, Key, Request, Result, TaskContext};

const MAX_WAITING: usize = 16;

/// The messages that wait for a teammate's next turns. A subagent that is no teammate refuses input.
pub(crate) struct InputQueue {
    teammate: bool,
    waiting: VecDeque<String>,
    ended: bool,
}

impl InputQueue {
    pub(crate) fn new(teammate: bool) -> Self {
        Self { teammate, waiting: VecDeque::new(), ended: false }
    }

    pub(crate) fn pop(&mut self) -> Option<String> {
        self.waiting.pop_front()
    }

    /// Whether there is nothing to pop now, but there may be later.
    pub(crate) fn expects_more(&self) -> bool {
        self.teammate && self.waiting.is_empty() && !self.ended
    }

    /// Runs `work`, and answers the parent meanwhile so that it never waits for a turn to end.
    pub(crate) async fn serve_during<T>(
        &mut self,
        cx: &TaskContext,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return done,
                request = cx.request() => self.answer(request).await,
            }
        }
    }

    pub(crate) async fn answer(&mut self, request: Request) {
        // Dropping a signal or a resize refuses it.
        if let Action::Input(input) = request.action() {
            match self.push(input) {
                Ok(()) => request.accept().await,
                Err(error) => request.refuse(error),
            }
        }
    }

    fn push(&mut self, input: &Input) -> Result<()> {
        let has_text = !input.text.trim().is_empty();
        let eof = input.eof || input.keys.contains(&Key::Ctrl('d'));
        if !self.teammate {
            return Err(Error::unsupported(
                "this agent takes no more messages; start one with keep_open to talk to it",
            ));
        }
        if self.ended && has_text {
            let message = "this agent was sent eof and is finishing; start another";
            return Err(Error::new(ErrorKind::Finished, message));
        }
        if !(has_text || eof)
            || input.keys.iter().any(|k| ![Key::Enter, Key::Ctrl('d')].contains(k))
        {
            return Err(Error::invalid(
                "an agent takes `text`, or `eof` to end it, and no keys; cancel it to stop it now",
            ));
        }
        if has_text {
            if self.waiting.len() == MAX_WAITING {
                let message = format!("{MAX_WAITING} messages wait for this agent; let it answer");
                return Err(Error::new(ErrorKind::Limit, message));
            }
            self.waiting.push_back(input.text.clone());
        }
        self.ended |= eof;
        Ok(())
    }
}
