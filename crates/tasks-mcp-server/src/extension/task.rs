//! A task that a client reaches by its handle: `tasks/get`, `tasks/update` and `tasks/cancel`.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::{
    ErrorData,
    model::{ClientCapabilities, DetailedTask, InputResponses, TaskPayload, TaskStatus},
};
use serde_json::json;
use tasks_core::{
    Cause, Claim, Control, Error, ErrorKind, Observation, Observe, Shown, Span, Status, TaskId,
    Tasks,
};
use tool_tasks::{Tools, text};

use super::{
    form::{self, Reply},
    handle::Handle,
    state,
};
use crate::{
    OwnerSource, Request,
    handler::{Answer, Context, Handler, from_json, internal, to_mcp},
    owners::OwnerState,
};

/// Marks an outcome as delivered, when it is awaited.
type Commit = BoxFuture<'static, tasks_core::Result<()>>;

pub(crate) struct TaskByHandle {
    pub(crate) owner: Arc<OwnerState>,
    pub(super) id: TaskId,
    /// Whether the client can be asked a question.
    takes_forms: bool,
}

impl TaskByHandle {
    /// A malformed handle, a wrong secret and another owner's handle all look unknown.
    pub(crate) async fn find(handler: &Handler, handle: &str, context: &Context) -> Answer<Self> {
        require_extension(context)?;
        let handle = Handle::parse(handle).ok_or_else(unknown)?;
        let caller = handler.server.host.caller(Request { meta: &context.meta, call: None });
        let named = handler.server.owner_of(&caller.await.map_err(refusal)?, context)?;
        let owner = match (named, &handle.generated_owner) {
            ((own, OwnerSource::Process), Some(earlier)) if own != *earlier => {
                handler.owner_state(earlier, None).await
            }
            ((owner, origin), _) => handler.owner_state(&owner, Some(origin)).await,
        };
        let task = Self { owner, id: handle.id.clone(), takes_forms: form::is_declared(context) };
        let snapshot = task.observe(Observe::default()).await?.snapshot;
        if handle.matches(&snapshot) { Ok(task) } else { Err(unknown()) }
    }

    /// The task as it is now. For a task that has ended, the commit marks its notice as delivered.
    pub(crate) async fn state(&self) -> Answer<(DetailedTask, Option<Commit>)> {
        let mut query = Observe::default().read(Span::Last(2048));
        query.events = 1;
        let seen = self.observe(query).await?;
        let task = &seen.snapshot;
        let updated_at = task.ended_at.or(seen.events.last().map(|event| event.at));
        let output = text::clean(&seen.output.bytes);
        let mut summary = state::summary(task, updated_at.unwrap_or(task.created_at), &output);
        if summary.status == TaskStatus::InputRequired && !form::may_ask(task, self.takes_forms) {
            // The status message still has the question, and the model gets its notice.
            summary.status = TaskStatus::Working;
        }

        let (payload, commit) = match summary.status {
            TaskStatus::InputRequired => {
                (TaskPayload::InputRequired { input_requests: form::question(task)? }, None)
            }
            TaskStatus::Completed => {
                let outcome = self.tools_without_notices().outcome(&self.id).await;
                if let Some(error) = outcome.error() {
                    return Err(refusal(error.clone()));
                }
                let result = from_json(json!(to_mcp(&outcome, task.status != Status::Completed)))?;
                (TaskPayload::Completed { result }, Some(outcome.commit().boxed()))
            }
            TaskStatus::Failed => {
                let error = from_json(json!(internal(task.detail.as_deref().unwrap_or_default())))?;
                (TaskPayload::Failed { error }, Some(self.commit_of_end(&seen)))
            }
            TaskStatus::Cancelled => (TaskPayload::Cancelled, Some(self.commit_of_end(&seen))),
            _ => (TaskPayload::Working, None),
        };
        Ok((DetailedTask::new(summary, payload), commit))
    }

    /// Acts on the response to the open question. Any other response is ignored.
    pub(crate) async fn answer(&self, responses: &InputResponses) -> Answer<()> {
        let answering = self.owner.answering.lock().await;
        let task = self.observe(Observe::default()).await?.snapshot;
        let response = responses.get(&form::question_key(&task));
        let Some(response) = response.filter(|_| task.status == Status::InputRequired) else {
            return Ok(());
        };
        match Reply::read(response) {
            Some(Reply::Typed(text)) => self.type_in(&text).await,
            // Neither Enter nor the end of input is a safe "no": a prompt may take its default.
            Some(Reply::Declined) => {
                drop(answering);
                self.cancel(Some("its question was declined")).await
            }
            Some(Reply::Dismissed) => Ok(()),
            None => Err(ErrorData::invalid_params(
                r#"answer with {"action":"accept","content":{"answer":"TEXT"}}, or decline"#,
                None,
            )),
        }
    }

    pub(crate) async fn cancel(&self, reason: Option<&str>) -> Answer<()> {
        let control = Control::cancel(reason.map(str::to_owned));
        self.tasks().control(&self.id, control).await.map(drop).map_err(refusal)
    }

    pub(super) fn tasks(&self) -> &Tasks {
        self.owner.tools.tasks()
    }

    /// Goes through the tool, so that the approval policy sees the input.
    async fn type_in(&self, text: &str) -> Answer<()> {
        let arguments = json!({ "task_id": self.id, "text": text, "enter": true, "yield_ms": 0 });
        match self.tools_without_notices().call("send_input", arguments).await.error() {
            Some(error) if error.kind() != ErrorKind::Finished => Err(refusal(error.clone())),
            _ => Ok(()),
        }
    }

    /// The owner's tools, without other tasks' notices on their results.
    fn tools_without_notices(&self) -> Tools {
        let mut settings = self.owner.tools.settings().clone();
        settings.notices_on_results = false;
        self.owner.tools.clone().with_settings(settings)
    }

    /// Marks the notice of the task's end as delivered, and leaves its output unread.
    fn commit_of_end(&self, seen: &Observation) -> Commit {
        let mut shown = Shown::new(self.id.clone());
        let ends = seen.notices.iter().filter(|notice| notice.cause == Cause::Ended);
        shown.notices = ends.map(|notice| notice.number).collect();
        let mut claim = Claim::default();
        (claim.limit, claim.shown) = (0, vec![shown]);
        let tasks = self.tasks().clone();
        async move { tasks.claim(claim).await?.commit().await }.boxed()
    }

    async fn observe(&self, query: Observe) -> Answer<Observation> {
        self.tasks().observe(&self.id, query).await.map_err(refusal)
    }
}

pub(super) fn require_extension(context: &Context) -> Answer<()> {
    if super::is_declared(context) {
        return Ok(());
    }
    let required = ClientCapabilities::builder().enable_tasks().build();
    Err(ErrorData::missing_required_client_capability(required))
}

fn unknown() -> ErrorData {
    ErrorData::invalid_params("there is no task with this handle; it may have expired", None)
}

fn refusal(error: Error) -> ErrorData {
    match error.kind() {
        ErrorKind::NotFound => unknown(),
        ErrorKind::Unavailable | ErrorKind::Closed => internal(error),
        _ => ErrorData::invalid_params(error.to_string(), None),
    }
}
