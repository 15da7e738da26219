//! Answers MCP requests with the tools.

use std::{convert::Infallible, sync::Arc, time::Duration};

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, ContentBlock,
        CustomRequest, CustomResult, ErrorCode, GetTaskParams, GetTaskResult, Implementation,
        ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
        ServerConfig, UpdateTaskParams,
    },
    service::RequestContext,
};
use serde_json::Value;
use tasks_core::Owner;
use tool_tasks::{CallOptions, ToolResult, Tools};

use crate::{
    OwnerSource, Server,
    exchange::Exchange,
    extension::{self, Followed},
    message::LISTEN_TO_TASKS,
    seats::{Seat, Seats},
    secret,
};

/// How often a waiting call reports progress, which keeps hosts from giving up on it.
const PROGRESS: Duration = Duration::from_secs(5);

const MAX_CONVERSATION_BYTES: usize = 256;

pub(crate) type Context = RequestContext<RoleServer>;
pub(crate) type Answer<T> = Result<T, ErrorData>;

#[derive(Clone)]
pub(crate) struct Handler {
    pub(crate) server: Arc<Server>,
    pub(crate) seats: Arc<Seats>,
}

impl Handler {
    pub(crate) fn new(server: Server) -> Self {
        Self { server: Arc::new(server), seats: Arc::default() }
    }

    /// Whose request this is. Tool arguments have no say in it.
    pub(crate) fn owner(&self, context: &Context) -> Answer<(Owner, OwnerSource)> {
        let default = self.server.default_owner();
        let named = if self.server.pinned {
            Some((default.as_str(), OwnerSource::Configured))
        } else {
            conversation(context.meta.get("threadId"))?.map(|id| (id, OwnerSource::Conversation))
        };
        #[cfg(feature = "http")]
        if let Some(principal) = Exchange::of(context).principal {
            let (name, origin) = named.unzip();
            return Ok((
                crate::http::owner(&principal, name),
                origin.unwrap_or(OwnerSource::Principal),
            ));
        }
        let (name, origin) = named.unwrap_or((default.as_str(), OwnerSource::Process));
        Ok((Owner::new(name), origin))
    }

    /// The owner's seat, once its earlier results are committed.
    pub(crate) async fn seat(&self, owner: &Owner, origin: Option<OwnerSource>) -> Arc<Seat> {
        let seat = self.seats.get(&self.server, owner, origin);
        seat.settled().await;
        seat
    }

    /// Tools that only describe themselves, which is the same for every owner.
    fn catalogue(&self) -> Tools {
        self.server.tools(self.server.default_owner().clone())
    }

    async fn call(
        &self,
        request: CallToolRequestParams,
        context: &Context,
    ) -> Answer<CallToolResponse> {
        let (owner, origin) = self.owner(context)?;
        let seat = self.seat(&owner, Some(origin)).await;
        let wants_handle = request.name == "start_task" && extension::is_declared(context);
        let mut options = CallOptions::default();
        if wants_handle {
            options = options.key(secret::random());
        } else if origin == OwnerSource::Process {
            // Without a handle, nobody can ask a later server about a made-up owner's task.
            options = options.transient();
        }
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let result = seat.tools.call_with(&request.name, arguments, options).await;

        // A task whose watch has matched may be a server, whose handle would never complete.
        if wants_handle
            && let [report] = result.reports()
            && !report.task.status.is_terminal()
            && report.matched.is_none()
        {
            return Ok(CallToolResponse::Task(extension::created(report)));
        }
        let response = to_mcp(&result, result.is_error());
        Exchange::of(context).leave(seat.defer(result.commit()).await);
        Ok(CallToolResponse::Complete(response))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tasks().build())
            .with_server_info(Implementation::new("tasks", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.catalogue().system_prompt())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Answer<ListToolsResult> {
        let definitions = self.catalogue().definitions();
        let tools = definitions.iter().map(|definition| from_json(definition.to_mcp()));
        Ok(ListToolsResult::with_all_items(tools.collect::<Answer<_>>()?))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Answer<CallToolResponse> {
        tokio::select! {
            biased;
            error = abandoned(&context) => Err(error),
            response = self.call(request, &context) => response,
            never = report_progress(&context) => match never {},
        }
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Answer<GetTaskResult> {
        let task = Followed::find(self, &request.task_id, &context).await?;
        let (state, told) = task.state().await?;
        if let Some(told) = told {
            Exchange::of(&context).leave(task.seat.defer(told).await);
        }
        Ok(GetTaskResult::new(state))
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Answer<()> {
        let task = Followed::find(self, &request.task_id, &context).await?;
        task.answer(&request.input_responses).await
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Answer<()> {
        Followed::find(self, &request.task_id, &context).await?.cancel(None).await
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Answer<CustomResult> {
        match request.method.as_str() {
            LISTEN_TO_TASKS => tokio::select! {
                error = abandoned(&context) => Err(error),
                result = extension::listen(self, request.params, &context) => result,
            },
            // rmcp hands on a known method as a custom one if it cannot read the parameters.
            "tasks/get" | "tasks/update" | "tasks/cancel" => Err(ErrorData::invalid_params(
                "give the handle as the string taskId, and for tasks/update inputResponses too",
                None,
            )),
            method => {
                let method = tool_tasks::text::one_line(method, 100);
                let message = format!("this server has no method {method:?}");
                Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None))
            }
        }
    }
}

/// One text block and no structured content, since hosts disagree on which of the two they show.
pub(crate) fn to_mcp(result: &ToolResult, is_error: bool) -> CallToolResult {
    let content = vec![ContentBlock::text(result.text())];
    if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}

/// One of rmcp's types, from JSON that this crate made.
pub(crate) fn from_json<T: serde::de::DeserializeOwned>(json: Value) -> Answer<T> {
    serde_json::from_value(json).map_err(internal)
}

pub(crate) fn internal(error: impl std::fmt::Display) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}

/// The conversation that `_meta.threadId` names.
fn conversation(thread_id: Option<&Value>) -> Answer<Option<&str>> {
    match thread_id {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(id))
            if id.len() <= MAX_CONVERSATION_BYTES && !id.contains(char::is_control) =>
        {
            Ok(Some(id.as_str()).filter(|id| !id.is_empty()))
        }
        Some(_) => Err(ErrorData::invalid_params(
            format!("_meta.threadId must be one line of at most {MAX_CONVERSATION_BYTES} bytes"),
            None,
        )),
    }
}

/// Resolves when the client gives up on the request, or the server stops.
async fn abandoned(context: &Context) -> ErrorData {
    let exchange = Exchange::of(context);
    context.ct.run_until_cancelled(exchange.abandoned.cancelled()).await;
    internal("the request was cancelled, or the server is stopping")
}

async fn report_progress(context: &Context) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let mut waited = Duration::ZERO;
    loop {
        tokio::time::sleep(PROGRESS).await;
        waited += PROGRESS;
        let progress = ProgressNotificationParam::new(token.clone(), waited.as_secs_f64())
            .with_message(format!("waiting for {}", tool_tasks::text::duration(waited)));
        let _ = context.peer.notify_progress(progress).await;
    }
}
