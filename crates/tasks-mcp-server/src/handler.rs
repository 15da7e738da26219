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
    Client, OwnerSource, Request, Server, TaskHandles,
    extension::{self, TaskByHandle},
    hosting::{self, Adoptions, Presence},
    message::LISTEN_TO_TASKS,
    owners::{OwnerState, Owners},
    request_state::RequestState,
    secret,
};

/// How often a waiting call reports progress, which keeps hosts from giving up on it.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) type Context = RequestContext<RoleServer>;
pub(crate) type Answer<T> = Result<T, ErrorData>;

#[derive(Clone)]
pub(crate) struct Handler {
    pub(crate) server: Arc<Server>,
    pub(crate) owners: Arc<Owners>,
    pub(crate) adoptions: Arc<Adoptions>,
    pub(crate) presence: Arc<Presence>,
}

impl Handler {
    pub(crate) fn new(server: Server) -> Self {
        Self {
            server: Arc::new(server),
            owners: Arc::default(),
            adoptions: Arc::default(),
            presence: Arc::default(),
        }
    }

    /// The owner's state, once its earlier results are committed.
    pub(crate) async fn owner_state(
        &self,
        owner: &Owner,
        origin: Option<OwnerSource>,
    ) -> Arc<OwnerState> {
        let state = self.owners.get(&self.server, owner, origin);
        state.wait_for_commits(crate::owners::COMMIT_TIMEOUT_OF_CALL).await;
        state
    }

    /// Tools to take definitions and instructions from. Those are the same for every owner.
    fn tools_for_listing(&self, client: &Client) -> Tools {
        let tools = self.server.tools(self.server.default_owner().clone());
        tools.with_settings(self.server.settings_for(client, None))
    }

    async fn call(
        &self,
        request: CallToolRequestParams,
        context: &Context,
    ) -> Answer<CallToolResponse> {
        let (server, name) = (&self.server, &*request.name);
        let arguments = RequestState::of(context).take_arguments().or(request.arguments);
        let arguments = Value::Object(arguments.unwrap_or_default());
        let request = Request { meta: &context.meta, call: Some((name, &arguments)) };
        let caller = match server.host.caller(request).await {
            Ok(caller) => caller,
            Err(error) => {
                let text = ContentBlock::text(format!("error: {error}"));
                return Ok(CallToolResponse::Complete(CallToolResult::error(vec![text])));
            }
        };
        let (owner, origin) = server.owner_of(&caller, context)?;
        let (state, client) =
            (self.owner_state(&owner, Some(origin)).await, server.client_of(context));
        let is_subagent = caller.is_subagent == Some(true);
        // A subagent gets no handle, because a later `tasks/get` would not identify it.
        let wants_handle = name == "start_task"
            && !is_subagent
            && extension::gives_handles(server.task_handles, &client, context);
        let mut options =
            caller.sandbox.into_iter().fold(CallOptions::default(), CallOptions::sandbox);
        if is_subagent {
            options = options.by_subagent();
        }
        if wants_handle {
            options = options.key(secret::random());
        } else if origin == OwnerSource::Process {
            // Without a handle, nobody can ask a later server about a generated owner's task.
            options = options.transient();
        }
        let tools = state.tools.with_settings(server.settings_for(&client, caller.is_subagent));
        let result = tools.call_with(name, arguments, options).await;

        if wants_handle
            && let [report] = result.reports()
            && extension::can_follow(report, context)
        {
            return Ok(CallToolResponse::Task(extension::created(report)));
        }
        let response = to_mcp(&result, result.is_error());
        RequestState::of(context).set_result(state.defer(result.commit()).await);
        Ok(CallToolResponse::Complete(response))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let offer = ServerCapabilities::builder().enable_tools();
        let mut offer = match self.server.task_handles {
            TaskHandles::Never => offer.build(),
            _ => offer.enable_tasks().build(),
        };
        offer
            .extensions
            .get_or_insert_default()
            .insert(hosting::EXTENSION.into(), hosting::capability());
        for name in self.server.host.capabilities() {
            offer.experimental.get_or_insert_default().insert(name, Default::default());
        }
        ServerConfig::new(offer)
            .with_server_info(Implementation::new("tasks", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.tools_for_listing(&Client::default()).system_prompt())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Answer<ListToolsResult> {
        let client = self.server.client_of(&context);
        let tools = self.tools_for_listing(&client).definitions().into_iter().map(|definition| {
            let mut tool = definition.to_mcp();
            if !client.tool_meta.is_empty() {
                tool["_meta"] = client.tool_meta.clone().into();
            }
            from_json(tool)
        });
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
        let task = TaskByHandle::find(self, &request.task_id, &context).await?;
        let (state, commit) = task.state().await?;
        if let Some(commit) = commit {
            RequestState::of(&context).set_result(task.owner.defer(commit).await);
        }
        Ok(GetTaskResult::new(state))
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Answer<()> {
        let task = TaskByHandle::find(self, &request.task_id, &context).await?;
        task.answer(&request.input_responses).await
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Answer<()> {
        TaskByHandle::find(self, &request.task_id, &context).await?.cancel(None).await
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
            method if method.starts_with(hosting::PREFIX) => {
                let params = request.params.unwrap_or_default();
                let mut result = tokio::select! {
                    biased;
                    error = abandoned(&context) => Err(error),
                    result = hosting::answer(self, method, params, &context) => result,
                }?;
                result["resultType"] = "complete".into();
                Ok(CustomResult(result))
            }
            method => Err(no_such_method(method)),
        }
    }
}

pub(crate) fn no_such_method(method: &str) -> ErrorData {
    let message =
        format!("this server has no method {:?}", tool_tasks::text::one_line(method, 100));
    ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None)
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

/// Resolves when the client gives up on the request, or the server stops.
async fn abandoned(context: &Context) -> ErrorData {
    let state = RequestState::of(context);
    context.ct.run_until_cancelled(state.abandoned.cancelled()).await;
    internal("the request was cancelled, or the server is stopping")
}

async fn report_progress(context: &Context) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let mut waited = Duration::ZERO;
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        waited += PROGRESS_INTERVAL;
        let progress = ProgressNotificationParam::new(token.clone(), waited.as_secs_f64())
            .with_message(format!("waiting for {}", tool_tasks::text::duration(waited)));
        let _ = context.peer.notify_progress(progress).await;
    }
}
