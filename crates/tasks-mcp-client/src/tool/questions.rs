//! The owner's side of a call: its questions, their answers, and the order to stop.

use std::pin::pin;

use tasks_core::{Action, Error, Request, Stop, TaskContext};
use tokio::sync::mpsc;

use crate::form::Question;

/// A status line truncates a longer question, so such a question is also written to the output.
const MAX_SHORT_QUESTION_BYTES: usize = 200;

pub(super) struct Questions<'a> {
    cx: &'a TaskContext,
    sender: mpsc::Sender<Question>,
    waiting: mpsc::Receiver<Question>,
    /// A task asks one question at a time.
    asked: Option<Question>,
}

impl<'a> Questions<'a> {
    pub(super) fn new(cx: &'a TaskContext) -> Self {
        let (sender, waiting) = mpsc::channel(1);
        Self { cx, sender, waiting, asked: None }
    }

    pub(super) fn sender(&self) -> mpsc::Sender<Question> {
        self.sender.clone()
    }

    /// Serves the owner until `work` is done, or the task is told to stop.
    pub(super) async fn serve_during<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> Result<T, Stop> {
        let cx = self.cx;
        let work = pin!(work);
        tokio::select! {
            biased;
            stop = cx.stopped() => Err(stop),
            done = work => Ok(done),
            never = self.serve() => match never {},
        }
    }

    async fn serve(&mut self) -> std::convert::Infallible {
        loop {
            let is_free = self.asked.is_none();
            let withdrawn = async {
                self.asked.as_mut()?.answer.closed().await;
                Some(())
            };
            tokio::select! {
                biased;
                Some(()) = withdrawn => {
                    self.asked = None;
                    self.cx.proceed().await;
                }
                request = self.cx.request() => self.take_answer(request).await,
                Some(question) = self.waiting.recv(), if is_free => {
                    self.ask(question.form.question()).await;
                    self.asked = Some(question);
                }
            }
        }
    }

    async fn ask(&self, question: String) {
        if question.len() > MAX_SHORT_QUESTION_BYTES {
            self.cx.write(format!("{question}\n")).await;
        }
        self.cx.ask(question).await;
    }

    async fn take_answer(&mut self, request: Request) {
        let Action::Input(input) = request.action() else { return };
        let Some(question) = self.asked.take() else {
            let why = "this call has asked nothing; wait until it is input_required";
            return request.refuse(Error::invalid(why));
        };
        match question.form.answer(input) {
            Ok(answer) => {
                request.accept().await;
                let _ = question.answer.send(answer);
            }
            Err(error) => {
                self.asked = Some(question);
                request.refuse(error);
            }
        }
    }
}
