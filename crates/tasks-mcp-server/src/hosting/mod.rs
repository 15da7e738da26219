//! The protocol for hosts: the extension `tasks-mcp/host`, for a program that runs its own model
//! loop. `docs/host-protocol.md` is its specification.
//!
//! Only a client can send these methods. What a model writes is the name and the arguments of one
//! tool, which go to that tool and nowhere else.

mod adoption;
mod call;
mod notices;
mod presence;

use std::{sync::Arc, time::Duration};

use rmcp::{
    ErrorData,
    model::{ErrorCode, JsonObject},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tasks_core::{Close, Error, ListQuery, Owner};
use tool_tasks::Tools;

pub(crate) use adoption::Adoptions;
pub(crate) use presence::Presence;

use crate::{
    Client,
    handler::{Answer, Context, Handler, no_such_method},
    identity,
    owners::OwnerState,
};

pub(crate) const EXTENSION: &str = "tasks-mcp/host";
/// What the names of its methods begin with.
pub(crate) const PREFIX: &str = "host/";
pub(crate) const CALL: &str = "host/call";

/// It grows only with a change that a client of the last version would misread.
const VERSION: u64 = 1;

/// A call's id is stored with its task. Some gateways pack a model's signed reasoning into it.
const MAX_CALL_ID_BYTES: usize = 64 << 10;

/// The code of an error that the registry gave. Its data has the error's kind.
const REFUSED: ErrorCode = ErrorCode(1);

/// What a client says of itself where it declares the extension.
#[derive(Deserialize)]
struct Declaration {
    /// Whether it wakes an idle model.
    #[serde(default)]
    wakes: bool,
    /// Tells it from its principal's other clients.
    client: Option<String>,
}

/// One request about one owner.
struct Request<'a> {
    handler: &'a Handler,
    context: &'a Context,
    params: Value,
    /// The owner, by the client's name for it.
    name: String,
    state: Arc<OwnerState>,
    tools: Tools,
}

/// What the server declares under the extension's name.
pub(crate) fn capability() -> JsonObject {
    JsonObject::from_iter([("versions".into(), json!([VERSION]))])
}

/// Whether a request of this method does nothing but wait.
pub(crate) fn is_poll(method: &str) -> bool {
    matches!(method, "host/wake" | "host/changes" | "host/await_stop")
}

pub(crate) async fn answer(
    handler: &Handler,
    method: &str,
    params: Value,
    context: &Context,
) -> Answer<Value> {
    let (server, declared) = (&handler.server, declaration(context)?);
    let mut settings = server.settings_for(&Client::default(), Some(false));
    (settings.wakes, settings.notices_on_results) = (declared.wakes, false);
    let client = declared.client.as_deref().map(|id| identity::named_by_host(id, context));
    let client = client.transpose()?;

    if method == "host/describe" {
        let _present = client.map(|client| handler.presence.enter(client, None));
        let tools = server.tools(server.default_owner().clone()).with_settings(settings);
        return Ok(describe(&tools, handler.presence.gone_after()));
    }
    let Some(name) = params["owner"].as_str().map(String::from) else {
        return Err(invalid("owner must be a string that names the conversation"));
    };
    let owner = server.owner_for_host(&name, context)?;
    let _present = handler.presence.enter(client.unwrap_or(owner.clone()), Some(&owner));
    let state = handler.owner_state(&owner, None).await;
    let tools = state.tools.with_settings(settings);
    let request = Request { handler, context, params, name, state, tools };
    match method {
        CALL => request.call().await,
        "host/claim" => request.claim().await,
        "host/wake" => request.wake().await,
        "host/commit" => request.commit().await,
        "host/release" => request.release().await,
        "host/user_spoke" => request.user_spoke().await,
        "host/changes" => request.changes().await,
        "host/adopt" => request.adopt().await,
        "host/report" => request.report().await,
        "host/await_stop" => request.await_stop().await,
        "host/close" => request.close().await,
        _ => Err(no_such_method(method)),
    }
}

fn declaration(context: &Context) -> Answer<Declaration> {
    let extensions = context.client_capabilities().and_then(|it| it.extensions);
    let declared = extensions.and_then(|mut all| all.remove(EXTENSION)).map(Value::Object);
    match declared {
        Some(declared) if declared["version"] == VERSION => {
            Declaration::deserialize(declared).map_err(|it| invalid(format!("{EXTENSION}: {it}")))
        }
        _ => Err(invalid(format!(
            "declare the extension {EXTENSION} with \"version\": {VERSION}, which this server speaks"
        ))),
    }
}

fn describe(tools: &Tools, gone_after: Option<Duration>) -> Value {
    let definitions = tools.definitions().into_iter().map(|tool| {
        json!({
            "name": tool.name,
            "description": tool.description,
            "schema": tool.schema,
            "strict_schema": tool.strict_schema(),
            "read_only": tool.read_only,
            "needs_approval": tool.needs_approval,
        })
    });
    json!({
        "instructions": tools.system_prompt(),
        "tools": Value::from_iter(definitions),
        "max_wait_ms": tools.settings().max_wait.as_millis() as u64,
        "gone_after_ms": gone_after.map(|time| time.as_millis() as u64),
    })
}

impl Request<'_> {
    fn owner(&self) -> &Owner {
        self.tools.tasks().owner()
    }

    /// One parameter. A missing one reads as `null`, so an `Option` may be left out.
    fn param<T: DeserializeOwned>(&self, name: &str) -> Answer<T> {
        T::deserialize(&self.params[name])
            .map_err(|error| invalid(tool_tasks::text::one_line(&format!("{name}: {error}"), 300)))
    }

    fn call_id(&self) -> Answer<Option<String>> {
        match self.param::<Option<String>>("call_id")? {
            Some(id) if id.len() > MAX_CALL_ID_BYTES => {
                Err(invalid(format!("call_id is over the limit of {MAX_CALL_ID_BYTES} bytes")))
            }
            id => Ok(id),
        }
    }

    /// How long to wait: `wait_ms`, or as long as the server allows.
    fn wait(&self) -> Answer<Duration> {
        let asked = self.param::<Option<u64>>("wait_ms")?;
        Ok(asked.map_or(Duration::MAX, Duration::from_millis).min(self.tools.settings().max_wait))
    }

    async fn changes(&self) -> Answer<Value> {
        let mut query = ListQuery::default();
        query.changed_since = Some(self.param::<Option<_>>("since")?.unwrap_or(0));
        (query.wait, query.limit) = (self.wait()?, usize::MAX);
        Ok(json!(self.tools.tasks().list(query).await.map_err(refused)?))
    }

    async fn close(&self) -> Answer<Value> {
        let how = match self.param::<Option<u64>>("wait_ms")? {
            Some(_) => Close::Wait(self.wait()?),
            None => Close::Cancel,
        };
        self.tools.tasks().close(how).await.map_err(refused)?;
        Ok(json!({}))
    }
}

fn invalid(why: impl Into<String>) -> ErrorData {
    ErrorData::invalid_params(why.into(), None)
}

fn refused(error: Error) -> ErrorData {
    ErrorData::new(REFUSED, error.to_string(), Some(json!({ "kind": error.kind() })))
}
