//! `host/call`: a model's tool call, with the host's approval.
//!
//! A call that needs approval does nothing, and answers with the request and its digest. The host
//! sends the call again with that digest, and it runs only if it still makes the very same request.
//! So the server keeps nothing while a person decides, however long that takes.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tasks_core::{Owner, async_trait};
use tool_tasks::{Approval, ApprovalRequest, CallOptions, Decision};

use super::Request;
use crate::{handler::Answer, request_state::RequestState};

#[derive(Deserialize)]
#[serde(untagged, expecting = "it must be true, false or the digest of a request")]
enum Approved {
    Anything(bool),
    Digest(String),
}

/// What the host has decided about one call.
struct HostDecision {
    approved: Option<Approved>,
    refused: Option<String>,
    /// The server's own policy, which is asked after the host.
    server: Arc<dyn Approval>,
    /// The answer to give if the host has yet to decide.
    question: OnceLock<Value>,
}

#[async_trait]
impl Approval for HostDecision {
    async fn approve(&self, owner: &Owner, request: &ApprovalRequest) -> Decision {
        match (&self.refused, &self.approved) {
            (Some(reason), _) => return Decision::Deny(reason.clone()),
            (_, Some(Approved::Anything(true))) => {}
            (_, Some(Approved::Digest(given))) if *given == digest(request) => {}
            _ => {
                let _ =
                    self.question.set(json!({ "approval": request, "digest": digest(request) }));
                return Decision::Deny("the host has yet to decide".into());
            }
        }
        self.server.approve(owner, request).await
    }
}

fn digest(request: &ApprovalRequest) -> String {
    Sha256::digest(request.to_string()).iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Request<'_> {
    pub(super) async fn call(self) -> Answer<Value> {
        let (name, call_id) = (self.param::<String>("name")?, self.call_id()?);
        let decision = Arc::new(HostDecision {
            approved: self.param("approved")?,
            refused: self.param("refused")?,
            server: Arc::clone(&self.handler.server.approval),
            question: OnceLock::new(),
        });
        let transport = RequestState::of(self.context);
        // What is no object has stayed in the parameters, and the tool says what is wrong with it.
        let arguments = transport.take_arguments().map(Value::Object);
        let arguments = arguments.unwrap_or_else(|| self.params["arguments"].clone());
        let mut options = call_id.into_iter().fold(CallOptions::default(), CallOptions::call_id);
        if self.param::<Option<bool>>("user_waiting")? == Some(true) {
            options = options.user_waiting();
        }

        let tools = self.tools.with_approval(Arc::clone(&decision));
        let result = tools.call_with(&name, arguments, options).await;
        if let Some(question) = decision.question.get() {
            return Ok(question.clone());
        }
        let answer = json!({
            "text": result.text(),
            "is_error": result.is_error(),
            "error_kind": result.error().map(|error| error.kind()),
            "tasks": result.reports(),
            "notices": result.notices(),
        });
        transport.set_result(self.state.defer(result.commit()).await);
        Ok(answer)
    }
}
