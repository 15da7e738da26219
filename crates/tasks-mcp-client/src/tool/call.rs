//! The server's side of a call: its rounds, its progress and its cancellation.

use std::{pin::pin, time::Duration};

use rmcp::{
    RoleClient,
    model::{InputRequest, InputRequests, ProgressNotificationParam, ServerResult},
    service::RequestHandle,
};
use serde_json::{Map, Value, json};
use tasks_core::{Event, EventType, Stop, TaskContext};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use super::follow::follow;
use crate::{
    connection::Connection,
    error::{ServerError, excerpt},
    form::{Form, Question},
};

/// How often a server may ask for a retry with no question in it.
const MAX_EMPTY_ROUNDS: usize = 100;

/// How long a cancel may take to be passed on. A producer has two seconds beyond its grace period.
const CANCEL_TIMEOUT: Duration = Duration::from_millis(1500);

pub(super) struct Call<'a> {
    pub(super) connection: &'a Connection,
    cx: &'a TaskContext,
    questions: mpsc::Sender<Question>,
    /// The request in flight.
    request: Option<RequestHandle<RoleClient>>,
    /// The handle of the MCP task that the server made of it.
    handle: Option<String>,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        connection: &'a Connection,
        cx: &'a TaskContext,
        questions: mpsc::Sender<Question>,
    ) -> Self {
        Self { connection, cx, questions, request: None, handle: None }
    }

    /// Calls the tool, again with each set of answers that it asks for, and gives its result.
    pub(super) async fn run(&mut self, params: Value) -> Result<Value, ServerError> {
        let (mut round, mut empty_rounds) = (params.clone(), 0);
        loop {
            let more = match self.round(round).await? {
                ServerResult::CallToolResult(result) => return Ok(json!(result)),
                ServerResult::CreateTaskResult(created) => {
                    self.handle = Some(created.task.task_id.clone());
                    return follow(self, created.task).await;
                }
                ServerResult::InputRequiredResult(more) => more,
                other => return Err(ServerError::unexpected("tools/call", &other)),
            };
            round = params.clone();
            if let Some(state) = more.request_state {
                round["requestState"] = state.into();
            }
            match more.input_requests.filter(|requests| !requests.is_empty()) {
                Some(requests) => round["inputResponses"] = self.answers(requests).await?.into(),
                None if empty_rounds == MAX_EMPTY_ROUNDS => {
                    return Err(ServerError::Other(format!(
                        "asked for {MAX_EMPTY_ROUNDS} retries"
                    )));
                }
                None => {
                    empty_rounds += 1;
                    sleep(Duration::from_millis(250)).await;
                }
            }
        }
    }

    pub(super) fn became_a_task(&self) -> bool {
        self.handle.is_some()
    }

    /// Forwards the task's stop to the server.
    pub(super) async fn cancel(mut self, stop: Stop) {
        // Cancelling a request never cancels a task. If one is being made, its handle is needed.
        if self.connection.capabilities().supports_tasks()
            && let Some(request) = &mut self.request
            && let Ok(response) = timeout(stop.grace, self.connection.response(request)).await
        {
            self.request = None;
            if let Ok(ServerResult::CreateTaskResult(created)) = response {
                self.handle = Some(created.task.task_id);
            }
        }
        self.abandon().await;
    }

    /// Tells the server to stop whatever it still does for this call.
    pub(super) async fn abandon(self) {
        let cancelling = async {
            if let Some(request) = self.request {
                let _ = request.cancel(Some("its task has ended".into())).await;
            }
            if let Some(handle) = self.handle {
                let _ = self.connection.ask("tasks/cancel", json!({ "taskId": handle })).await;
            }
        };
        let _ = timeout(CANCEL_TIMEOUT, cancelling).await;
    }

    pub(super) async fn report(&self, progress: &str) {
        let progress = excerpt(progress, 1024);
        self.cx.event(Event::new(EventType::Progress, progress)).await;
        self.cx.note(progress).await;
    }

    /// Makes one request, and waits for its answer for as long as the server is alive.
    async fn round(&mut self, params: Value) -> Result<ServerResult, ServerError> {
        let connection = self.connection;
        let router = &connection.router;
        let mut all_progress = router.all_progress();
        let _route = router.route_questions(self.cx.task().owner.clone(), self.questions.clone());
        let (mut lost, mut garbled_answer) =
            (pin!(connection.lost()), pin!(connection.garbled_answer()));
        self.request = Some(connection.send("tools/call", params).await?);
        loop {
            let request = self.request.as_mut().expect("it is taken only at the end");
            tokio::select! {
                biased;
                progress = all_progress.recv() => {
                    if let Ok(progress) = progress
                        && progress.progress_token == request.progress_token
                    {
                        lost.set(connection.lost());
                        garbled_answer.set(connection.garbled_answer());
                        self.report(&describe(&progress)).await;
                    }
                }
                response = connection.response(request) => {
                    self.request = None;
                    return response;
                }
                error = &mut lost => return Err(error),
                error = &mut garbled_answer => return Err(error),
            }
        }
    }

    async fn answers(&self, requests: InputRequests) -> Result<Map<String, Value>, ServerError> {
        let mut answers = Map::new();
        for (key, request) in requests {
            answers.insert(key, self.answer(form(&request)?).await);
        }
        Ok(answers)
    }

    /// The owner's answer to a form. Dropping this withdraws the question.
    pub(super) async fn answer(&self, form: Form) -> Value {
        Question::ask(&self.questions, form).await.unwrap_or_else(|| json!({ "action": "cancel" }))
    }
}

/// Forms are the only requests that this client declares it can answer.
pub(super) fn form(request: &InputRequest) -> Result<Form, ServerError> {
    let request = json!(request);
    Form::new(&request["params"]).ok_or_else(|| {
        ServerError::Other(format!("asked for a {} that a task cannot answer", request["method"]))
    })
}

fn describe(progress: &ProgressNotificationParam) -> String {
    let total = progress.total.map(|total| format!("/{total}")).unwrap_or_default();
    let message = progress.message.as_deref().unwrap_or_default();
    format!("{}{total} {message}", progress.progress).trim_end().into()
}
