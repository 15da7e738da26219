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
    Terms,
    client::Client,
    stderr::{Stderr, last_words},
    wire::Wire,
};
use crate::{Child, Conversation};

/// The room for stderr in a status line. The task's history holds more.
const STDERR_BYTES: usize = 300;

pub(super) struct Session {
    client: Client,
    stderr: Stderr,
    child: Child,
    cwd: PathBuf,
    terms: Terms,
    id: Option<SessionId>,
}

impl Session {
    pub(super) fn new(
        mut process: Process,
        child: Child,
        cwd: PathBuf,
        terms: Terms,
    ) -> Result<Self, BoxError> {
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            return Err("the agent was started without pipes".into());
        };
        let client = Client::new(process, Wire::new(stdout, stdin), child.clone(), terms.trusted);
        Ok(Self { client, stderr: Stderr::follow(stderr), child, cwd, terms, id: None })
    }

    async fn begin(&mut self) -> Result<SessionId, BoxError> {
        let us = Implementation::new("tasks", env!("CARGO_PKG_VERSION"));
        let hello = InitializeRequest::new(ProtocolVersion::V1).client_info(us);
        let version = self.set_up(hello).await?.protocol_version;
        if version != ProtocolVersion::V1 {
            return Err(format!("the agent speaks protocol version {version}, not 1").into());
        }
        let session = self.set_up(NewSessionRequest::new(self.cwd.clone())).await?;
        Ok(self.id.insert(session.session_id).clone())
    }

    async fn set_up<R: JsonRpcRequest>(&mut self, request: R) -> Result<R::Response, BoxError> {
        let (method, limit) = (request.method().to_owned(), self.terms.startup);
        timeout(limit, self.client.request(request, Duration::MAX))
            .await
            .map_err(|_| format!("the agent did not answer {method} in {}", duration(limit)))?
    }

    /// Cancels the turn that a stop cut short. An agent that does not confirm seems to hang, which
    /// may be why its deadline passed.
    async fn interrupt(&mut self, patience: Duration) -> Result<(), &'static str> {
        let id = self.id.clone().ok_or("the agent was still starting")?;
        let confirmed = timeout(patience, self.client.cancel(id)).await;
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
        match self.client.request(prompt, self.terms.silence).await?.stop_reason {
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
        // A third of the grace is for the cancel, a sixth for a free exit, and the rest for TERM.
        let began = Instant::now();
        if outcome.detail.is_none() && self.client.is_busy() {
            outcome.detail = self.interrupt(grace / 3).await.err().map(String::from);
        }
        let patience = if outcome.detail.is_none() { grace / 6 } else { Duration::ZERO };
        let rest = grace.saturating_sub(began.elapsed() + patience);
        outcome.survivors = self.client.stop(patience, rest).await.survivors;

        if let Some(cause) = &mut outcome.detail {
            let tail = self.stderr.tail().await;
            if !tail.is_empty() {
                *cause = format!("{cause}; stderr: {}", last_words(&tail, STDERR_BYTES));
                self.child.event(Event::new(EventType::Error, format!("stderr: {tail}"))).await;
            }
        }
        outcome
    }
}
