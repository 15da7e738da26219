//! One agent's process and session, as a conversation.

use std::{path::PathBuf, time::Duration};

use agent_client_protocol::{
    JsonRpcRequest,
    schema::ProtocolVersion,
    v1::schema::{
        Implementation, InitializeRequest, NewSessionRequest, PromptRequest, SessionId, StopReason,
    },
};
use serde_json::json;
use tasks_bash::Process;
use tasks_core::{BoxError, Event, EventType, Outcome, async_trait};
use tokio::time::{Instant, timeout};
use tool_tasks::text::duration;

use super::{
    Options,
    client::Client,
    stderr::{Stderr, end_on_one_line},
    transport::Transport,
};
use crate::{Child, Conversation};

/// The room for stderr in a status line. The task's history holds more.
const STDERR_BYTES: usize = 300;

pub(super) struct Session {
    client: Client,
    stderr: Stderr,
    child: Child,
    cwd: PathBuf,
    options: Options,
    id: Option<SessionId>,
}

impl Session {
    pub(super) fn new(
        mut process: Process,
        child: Child,
        cwd: PathBuf,
        options: Options,
    ) -> Result<Self, BoxError> {
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            return Err("the agent was started without pipes".into());
        };
        let client =
            Client::new(process, Transport::new(stdout, stdin), child.clone(), options.trusted);
        Ok(Self { client, stderr: Stderr::follow(stderr), child, cwd, options, id: None })
    }

    async fn begin(&mut self) -> Result<SessionId, BoxError> {
        let us = Implementation::new("tasks", env!("CARGO_PKG_VERSION"));
        let hello = InitializeRequest::new(ProtocolVersion::V1).client_info(us);
        let version = self.startup_request(hello).await?.protocol_version;
        if version != ProtocolVersion::V1 {
            return Err(format!("the agent speaks protocol version {version}, not 1").into());
        }
        let session = self.startup_request(NewSessionRequest::new(self.cwd.clone())).await?;
        Ok(self.id.insert(session.session_id).clone())
    }

    async fn startup_request<R: JsonRpcRequest>(
        &mut self,
        request: R,
    ) -> Result<R::Response, BoxError> {
        let (method, limit) = (request.method().to_owned(), self.options.startup);
        timeout(limit, self.client.request(request, Duration::MAX))
            .await
            .map_err(|_| format!("the agent did not answer {method} in {}", duration(limit)))?
    }

    /// Cancels the turn that a stop cut short. A missing confirmation is reported, since a hung
    /// agent may be why the deadline passed.
    async fn interrupt(&mut self, limit: Duration) -> Result<(), &'static str> {
        let id = self.id.clone().ok_or("the agent was still starting")?;
        let confirmed = timeout(limit, self.client.cancel(id)).await;
        confirmed.map(drop).map_err(|_| "the agent did not confirm the cancel")
    }
}

#[async_trait]
impl Conversation for Session {
    async fn turn(&mut self, message: String) -> Result<(), BoxError> {
        let id = match self.id.clone() {
            Some(id) => id,
            None => self.begin().await?,
        };
        let prompt = PromptRequest::new(id, vec![message.into()]);
        match self.client.request(prompt, self.options.silence).await?.stop_reason {
            StopReason::EndTurn => Ok(()),
            reason => Err(format!("the agent cut its turn short: {}", json!(reason)).into()),
        }
    }

    async fn idle(&mut self) -> BoxError {
        loop {
            if let Err(error) = self.client.serve(Duration::MAX).await {
                return error;
            }
        }
    }

    async fn close(&mut self, mut outcome: Outcome, grace: Duration) -> Outcome {
        // A third of the grace is for the cancel, a sixth for the agent to exit by itself, and the rest for TERM.
        let began = Instant::now();
        if outcome.detail.is_none() && self.client.is_busy() {
            outcome.detail = self.interrupt(grace / 3).await.err().map(String::from);
        }
        let exit_timeout = if outcome.detail.is_none() { grace / 6 } else { Duration::ZERO };
        let rest = grace.saturating_sub(began.elapsed() + exit_timeout);
        outcome.survivors = self.client.stop(exit_timeout, rest).await.survivors;

        if let Some(cause) = &mut outcome.detail {
            let tail = self.stderr.tail().await;
            if !tail.is_empty() {
                *cause = format!("{cause}; stderr: {}", end_on_one_line(&tail, STDERR_BYTES));
                let event = Event::new(EventType::Error, format!("stderr: {tail}"));
                self.child.during_cleanup(self.child.event(event)).await;
            }
        }
        outcome
    }
}
