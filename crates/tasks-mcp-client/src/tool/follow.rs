//! Following an MCP task by its handle.

use std::{collections::HashSet, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use rmcp::model::{CallToolResult, DetailedTask, ErrorCode, ServerResult, Task, TaskPayload};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::call::{Call, form};
use crate::{
    connection::Connection,
    error::{ServerError, excerpt},
};

/// Polls the task at the pace that its server asks for, until it has a result.
pub(super) async fn follow(call: &Call<'_>, mut task: Task) -> Result<Value, ServerError> {
    let (connection, handle) = (call.connection, task.task_id.clone());
    let mut reported = None;
    // A server may go on listing a request for a while after its answer.
    let mut answered = HashSet::new();
    let mut asking: Option<(String, BoxFuture<'_, Value>)> = None;
    loop {
        if task.status_message != reported {
            reported.clone_from(&task.status_message);
            if let Some(message) = &reported {
                call.report(message).await;
            }
        }
        let answer = tokio::select! {
            () = sleep(poll_delay(&task)) => None,
            Some(answer) = async { Some(asking.as_mut()?.1.as_mut().await) } => Some(answer),
            error = connection.lost() => return Err(error),
        };
        if let Some(answer) = answer
            && let Some((key, _)) = asking.take()
        {
            let update = json!({ "taskId": handle, "inputResponses": { &key: answer } });
            ask(connection, "tasks/update", update).await?;
            answered.insert(key);
        }

        let DetailedTask { task: now, payload, .. } =
            match ask(connection, "tasks/get", json!({ "taskId": handle })).await? {
                ServerResult::GetTaskResult(result) => result.task,
                other => return Err(ServerError::unexpected("tasks/get", &other)),
            };
        task = now;
        match payload {
            TaskPayload::Completed { result } => {
                let result = Value::from(result);
                return match CallToolResult::deserialize(&result) {
                    Ok(_) => Ok(result),
                    Err(_) => Err(ServerError::unexpected("tools/call", &result)),
                };
            }
            TaskPayload::Failed { error } => {
                let cause =
                    error.get("message").and_then(Value::as_str).unwrap_or("no cause given");
                return Err(ServerError::Other(format!(
                    "failed the task: {}",
                    excerpt(cause, 500)
                )));
            }
            TaskPayload::Cancelled => {
                let why = task.status_message.as_deref().unwrap_or("no cause given");
                return Err(ServerError::Other(format!(
                    "cancelled the task: {}",
                    excerpt(why, 500)
                )));
            }
            TaskPayload::InputRequired { input_requests } => {
                answered.retain(|key| input_requests.contains_key(key));
                asking = asking.filter(|(key, _)| input_requests.contains_key(key));
                if asking.is_none()
                    && let Some((key, request)) =
                        input_requests.into_iter().find(|(key, _)| !answered.contains(key))
                {
                    asking = Some((key, call.answer(form(&request)?).boxed()));
                }
            }
            _ => asking = None,
        }
    }
}

/// How long to wait before the next poll.
fn poll_delay(task: &Task) -> Duration {
    match task.poll_interval_ms {
        _ if task.status.is_terminal() => Duration::ZERO,
        asked => Duration::from_millis(asked.unwrap_or(1000).clamp(10, 3_600_000)),
    }
}

async fn ask(
    connection: &Connection,
    method: &str,
    params: Value,
) -> Result<ServerResult, ServerError> {
    match connection.ask_with_retries(method, params).await {
        Err(ServerError::Refused(error))
            if error.code == ErrorCode::INVALID_PARAMS && method == "tasks/get" =>
        {
            let said = excerpt(&error.message, 500);
            Err(ServerError::Other(format!("no longer knows the task: {said}")))
        }
        response => response,
    }
}
