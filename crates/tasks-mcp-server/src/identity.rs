//! Whose request this is. A model's arguments can never name an owner.

use rmcp::ErrorData;
use serde_json::Value;
use tasks_core::Owner;

use crate::{
    Caller, Client, OwnerSource, Server,
    handler::{Answer, Context},
};

const MAX_CONVERSATION_BYTES: usize = 256;

impl Server {
    /// How to treat the client that sent a request.
    pub(crate) fn client_of(&self, context: &Context) -> Client {
        self.host.client(&context.client_info().map(|info| info.name).unwrap_or_default())
    }

    /// The owner of a request from `caller`.
    pub(crate) fn owner_of(
        &self,
        caller: &Caller,
        context: &Context,
    ) -> Answer<(Owner, OwnerSource)> {
        let default = self.default_owner().as_str();
        let named = match &caller.owner {
            _ if self.pinned => Some((default, OwnerSource::Configured)),
            Some(owner) => Some((checked(owner.as_str())?, OwnerSource::Conversation)),
            None => thread_id(context)?.map(|id| (id, OwnerSource::Conversation)),
        };
        #[cfg(feature = "http")]
        if let Some(principal) = crate::request_state::RequestState::of(context).principal {
            let (name, origin) = named.unzip();
            let origin = origin.unwrap_or(OwnerSource::Principal);
            return Ok((crate::http::owner(&principal, name), origin));
        }
        let (name, origin) = named.unwrap_or((default, OwnerSource::Process));
        Ok((Owner::new(name), origin))
    }

    /// The owner that a request of the protocol for hosts names.
    pub(crate) fn owner_for_host(&self, name: &str, context: &Context) -> Answer<Owner> {
        // To serve that one owner under every name would show each conversation the others' tasks.
        if self.pinned && name != self.default_owner().as_str() {
            let fault = format!("this server serves only the owner {}", self.default_owner());
            return Err(ErrorData::invalid_params(fault, None));
        }
        named_by_host(name, context)
    }
}

/// A name that a host has chosen, within its principal's own names.
#[cfg_attr(not(feature = "http"), allow(unused_variables, reason = "only HTTP has principals"))]
pub(crate) fn named_by_host(name: &str, context: &Context) -> Answer<Owner> {
    let owner = Owner::new(checked(name)?);
    if name.is_empty() || owner.ancestors().next().is_some() {
        let fault = "a conversation's id must not be empty, nor end in /task: and a task's id";
        return Err(ErrorData::invalid_params(fault, None));
    }
    #[cfg(feature = "http")]
    if let Some(principal) = crate::request_state::RequestState::of(context).principal {
        return Ok(crate::http::owner(&principal, Some(name)));
    }
    Ok(owner)
}

/// The conversation that `_meta.threadId` names.
fn thread_id(context: &Context) -> Answer<Option<&str>> {
    match context.meta.get("threadId") {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(id)) => Ok(Some(checked(id)?).filter(|id| !id.is_empty())),
        Some(_) => Err(bad_id()),
    }
}

fn checked(id: &str) -> Answer<&str> {
    let is_plain = id.len() <= MAX_CONVERSATION_BYTES && !id.contains(char::is_control);
    is_plain.then_some(id).ok_or_else(bad_id)
}

fn bad_id() -> ErrorData {
    let rule = format!(
        "a conversation's id, such as _meta.threadId, must be one line of at most \
         {MAX_CONVERSATION_BYTES} bytes"
    );
    ErrorData::invalid_params(rule, None)
}
