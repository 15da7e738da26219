//! Answering an agent that asks whether it may use one of its own tools.

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome as Answer,
    RequestPermissionRequest, SelectedPermissionOutcome,
};
use serde_json::json;
use tasks_core::{Event, EventType};
use tool_tasks::Decision;

use crate::Child;

/// Asks the policy, unless the agent is `trusted`, and records the decision.
pub(super) async fn decide(
    request: &RequestPermissionRequest,
    child: &Child,
    trusted: bool,
) -> Answer {
    let call = &request.tool_call;
    let title = call.fields.title.clone().unwrap_or_else(|| call.tool_call_id.to_string());
    let decision = if trusted { Decision::Allow } else { child.permit(&title, json!(call)).await };
    let event = match &decision {
        Decision::Allow => Event::new(EventType::Progress, format!("permission granted: {title}")),
        Decision::Deny(why) => {
            Event::new(EventType::Error, format!("permission refused: {title} ({why})"))
        }
        _ => Event::new(EventType::Error, format!("permission refused: {title}")),
    };
    child.event(event).await;

    let acceptable: &[Kind] = match decision {
        Decision::Allow if trusted => &[Kind::AllowOnce, Kind::AllowAlways],
        // The policy judged this one request, so it must see the next one too.
        Decision::Allow => &[Kind::AllowOnce],
        _ => &[Kind::RejectOnce, Kind::RejectAlways],
    };
    choose(&request.options, acceptable)
}

/// Options are chosen by kind, since their order, ids and names are up to the agent.
fn choose(options: &[PermissionOption], acceptable: &[Kind]) -> Answer {
    let offered = |kind: &Kind| options.iter().find(|option| option.kind == *kind);
    acceptable.iter().find_map(offered).map_or(Answer::Cancelled, |option| {
        Answer::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    })
}
