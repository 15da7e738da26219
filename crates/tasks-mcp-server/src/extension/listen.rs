//! `notifications/tasks`, for a `subscriptions/listen` that names handles.

use std::collections::HashMap;

use futures_util::{StreamExt, stream::select_all};
use rmcp::{
    ErrorData,
    model::{CustomNotification, CustomResult, ErrorCode, ServerNotification},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::task::{TaskByHandle, require_extension};
use crate::handler::{Answer, Context, Handler, internal};

const MAX_HANDLES: usize = 256;

/// Sends each task's state now and at every change, until all of them have ended.
pub(crate) async fn listen(
    handler: &Handler,
    params: Option<Value>,
    context: &Context,
) -> Answer<CustomResult> {
    require_extension(context)?;
    let (mut accepted, mut live, mut owners) = (Vec::new(), HashMap::new(), HashMap::new());
    for handle in handles(&params.unwrap_or_default())? {
        match TaskByHandle::find(handler, &handle, context).await {
            Ok(task) => {
                owners.insert(task.tasks().owner().clone(), task.tasks().changes());
                live.insert(task.id.clone(), task);
                accepted.push(handle);
            }
            Err(error) if error.code == ErrorCode::INVALID_PARAMS => {}
            Err(error) => return Err(error),
        }
    }
    let acknowledgement = json!({ "notifications": { "taskIds": accepted } });
    notify(context, "notifications/subscriptions/acknowledged", acknowledgement).await?;

    let mut changes = select_all(owners.into_values());
    while !live.is_empty()
        && let Some(changed) = changes.next().await
    {
        let id = changed.map_err(internal)?.id;
        let Some(task) = live.get(&id) else { continue };
        let (state, _) = task.state().await?;
        if state.status().is_terminal() {
            live.remove(&id);
        }
        notify(context, "notifications/tasks", json!(state)).await?;
    }
    Ok(CustomResult(tagged(context, json!({ "resultType": "complete" }))))
}

fn handles(params: &Value) -> Answer<Vec<String>> {
    let handles = Vec::deserialize(&params["notifications"]["taskIds"]).ok();
    handles.filter(|handles| handles.len() <= MAX_HANDLES).ok_or_else(|| {
        let message = format!("taskIds must be a list of at most {MAX_HANDLES} handles");
        ErrorData::invalid_params(message, None)
    })
}

async fn notify(context: &Context, method: &str, params: Value) -> Answer<()> {
    let notification = CustomNotification::new(method, Some(tagged(context, params)));
    let notification = ServerNotification::CustomNotification(notification);
    context.peer.send_notification(notification).await.map_err(internal)
}

/// Marks an object as part of this subscription.
fn tagged(context: &Context, mut object: Value) -> Value {
    object["_meta"] = json!({ "io.modelcontextprotocol/subscriptionId": context.id });
    object
}
