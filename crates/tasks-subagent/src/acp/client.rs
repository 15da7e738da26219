//! The client's side of the protocol: one request at a time, and all that the agent sends meanwhile.

use std::time::Duration;

use agent_client_protocol::{
    Error, JsonRpcMessage, JsonRpcRequest, JsonRpcResponse, RawJsonRpcId, RawJsonRpcMessage,
    RawJsonRpcParams, RawJsonRpcRequest, RawJsonRpcResponse,
    v1::schema::{
        CancelNotification, RequestPermissionOutcome, RequestPermissionRequest,
        RequestPermissionResponse, SessionId, SessionNotification,
    },
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tasks_bash::Process;
use tasks_core::{BoxError, Event, EventType, Outcome};
use tokio::time::{sleep, timeout};
use tool_tasks::text::{duration, one_line};

use super::{
    permission,
    transport::{Incoming, Transport},
    updates::Updates,
};
use crate::Child;

/// A thought that pauses for this long is recorded as it stands.
const THOUGHT_IDLE_TIMEOUT: Duration = Duration::from_millis(250);

/// An exit and the end of output are separate events. This is how long one waits for the other.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) struct Client {
    process: Process,
    transport: Transport,
    child: Child,
    updates: Updates,
    trusted: bool,
    requests: i64,
    /// Our request that the agent has yet to answer.
    awaited: Option<RawJsonRpcId>,
    /// The agent's request for permission that we have yet to answer.
    open_permission: Option<RawJsonRpcId>,
    cancelled: bool,
}

impl Client {
    pub(super) fn new(process: Process, transport: Transport, child: Child, trusted: bool) -> Self {
        Self {
            process,
            transport,
            updates: Updates::new(child.clone()),
            child,
            trusted,
            requests: 0,
            awaited: None,
            open_permission: None,
            cancelled: false,
        }
    }

    /// Sends a request, and serves the agent until it answers or has been silent for `silence`.
    pub(super) async fn request<R: JsonRpcRequest>(
        &mut self,
        request: R,
        silence: Duration,
    ) -> Result<R::Response, BoxError> {
        self.answer_permission(RequestPermissionOutcome::Cancelled)?;
        self.requests += 1;
        let id = RawJsonRpcId::from(self.requests);
        let (method, params) = request.to_untyped_message()?.into_parts();
        self.transport.send(&RawJsonRpcMessage::request(method.clone(), params, id.clone())?)?;
        self.awaited = Some(id);

        let response = self.serve(silence).await?;
        self.updates.end_thought().await;
        match response {
            RawJsonRpcResponse::Result { result, .. } => {
                let start = one_line(&result.to_string(), 80);
                R::Response::from_json(&method, result)
                    .map_err(|_| format!("the agent gave a bad answer to {method}: {start}").into())
            }
            RawJsonRpcResponse::Error { error, .. } => {
                let cause = one_line(&error.into_acp_error().to_string(), 200);
                Err(format!("{method} failed: {cause}").into())
            }
        }
    }

    /// Serves the agent until it answers the awaited request. If none is awaited, it returns
    /// only with an error.
    pub(super) async fn serve(
        &mut self,
        silence: Duration,
    ) -> Result<RawJsonRpcResponse, BoxError> {
        loop {
            let is_thinking = self.updates.is_thinking();
            let Ok(message) =
                timeout(if is_thinking { THOUGHT_IDLE_TIMEOUT } else { silence }, self.receive())
                    .await
            else {
                if !is_thinking {
                    return Err(format!("the agent was silent for {}", duration(silence)).into());
                }
                self.updates.end_thought().await;
                continue;
            };
            let message = match message? {
                Incoming::Message(message) => message,
                Incoming::Skipped(cause) => {
                    let text = format!("an update {cause} was skipped");
                    self.child.event(Event::new(EventType::Error, text)).await;
                    continue;
                }
            };
            match message {
                RawJsonRpcMessage::Notification(notification) => {
                    // The protocol grows, so what is not understood here is passed over.
                    if let Ok(SessionNotification { update, .. }) =
                        parse(&notification.method, notification.params)
                    {
                        self.updates.record(update).await;
                    }
                }
                RawJsonRpcMessage::Request(request) => self.answer(request).await?,
                RawJsonRpcMessage::Response(response) => {
                    return match self.awaited.take() {
                        Some(id) if id == *response.id() => Ok(response),
                        _ => Err("the agent answered a request that was not made".into()),
                    };
                }
            }
        }
    }

    /// Whether a request was abandoned before its answer.
    pub(super) fn is_busy(&self) -> bool {
        self.awaited.is_some()
    }

    /// Cancels the abandoned turn, and records the agent's updates until it confirms.
    pub(super) async fn cancel(&mut self, session: SessionId) -> Result<(), BoxError> {
        self.cancelled = true;
        let (method, params) = CancelNotification::new(session).to_untyped_message()?.into_parts();
        self.transport.send(&RawJsonRpcMessage::notification(method, params)?)?;
        self.answer_permission(RequestPermissionOutcome::Cancelled)?;
        self.serve(Duration::MAX).await.map(drop)
    }

    /// Ends the agent's input, gives it `exit_timeout` to exit, and then stops its whole tree.
    pub(super) async fn stop(&mut self, exit_timeout: Duration, grace: Duration) -> Outcome {
        self.transport.close_input();
        let _ = timeout(exit_timeout, self.process.wait()).await;
        let outcome = self.process.stop(grace).await;
        self.child.during_cleanup(self.updates.end_thought()).await;
        outcome
    }

    async fn receive(&mut self) -> Result<Incoming, BoxError> {
        let exited = async {
            self.process.wait().await;
            sleep(EXIT_TIMEOUT).await;
        };
        tokio::select! {
            biased;
            message = self.transport.receive() => if let Some(message) = message? {
                return Ok(message);
            },
            // The agent has exited, but a process that it started holds its output open.
            () = exited => {}
        }
        Err(match timeout(EXIT_TIMEOUT * 4, self.process.wait()).await {
            Ok(Outcome { signal: Some(name), .. }) => format!("the agent died of signal {name}"),
            Ok(Outcome { exit_code: Some(code), .. }) => {
                format!("the agent quit with exit code {code}")
            }
            _ => "the agent closed its output".to_owned(),
        }
        .into())
    }

    async fn answer(&mut self, request: RawJsonRpcRequest) -> Result<(), BoxError> {
        self.updates.end_thought().await;
        let asked: RequestPermissionRequest = match parse(&request.method, request.params) {
            Ok(asked) => asked,
            Err(error) => {
                return self.transport.send(&RawJsonRpcMessage::response(request.id, Err(error)));
            }
        };
        self.answer_permission(RequestPermissionOutcome::Cancelled)?;
        self.open_permission = Some(request.id);
        let outcome = if self.cancelled {
            RequestPermissionOutcome::Cancelled
        } else {
            permission::decide(&asked, &self.child, self.trusted).await
        };
        self.answer_permission(outcome)
    }

    /// Answers the open request for permission, if there is one.
    fn answer_permission(&mut self, outcome: RequestPermissionOutcome) -> Result<(), BoxError> {
        let Some(id) = self.open_permission.take() else { return Ok(()) };
        let response = serde_json::to_value(RequestPermissionResponse::new(outcome))?;
        self.transport.send(&RawJsonRpcMessage::response(id, Ok(response)))
    }
}

/// The protocol crate's `parse_message` would make two more copies of the parameters.
fn parse<M: JsonRpcMessage + DeserializeOwned>(
    method: &str,
    params: Option<RawJsonRpcParams>,
) -> Result<M, Error> {
    if !M::matches_method(method) {
        return Err(Error::method_not_found());
    }
    let params = params.map_or(Value::Null, RawJsonRpcParams::into_value);
    serde_json::from_value(params).map_err(|_| Error::invalid_params())
}
