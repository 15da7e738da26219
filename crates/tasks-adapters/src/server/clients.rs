//! What a server can tell about a client from its requests alone.

use tasks_core::{Owner, Result, async_trait};
use tasks_mcp_server::{Caller, Client, Request};

use crate::{
    Host,
    adapter::{Agent, Meta},
};

/// Name prefixes of the clients that misuse handles and have no adapter. With `fastmcp-tasks`
/// installed, FastMCP's client awaits every handle, so `start_task` would block. pydantic-ai uses it.
const OTHERS_THAT_MISUSE_HANDLES: [&str; 1] = ["fastmcp"];

/// Knows hosts by the name that they give as MCP clients, and conversations by a call's `_meta`.
///
/// It is for a server that its clients do not start, as over HTTP. Give it to
/// [`Server::host`](tasks_mcp_server::Server::host).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct KnownClients;

#[async_trait]
impl tasks_mcp_server::Host for KnownClients {
    fn client(&self, name: &str) -> Client {
        match Host::ALL.iter().find(|host| name.starts_with(host.profile().client)) {
            Some(&host) => client_of(host),
            None => {
                let mut client = Client::default();
                client.misuses_handles =
                    OTHERS_THAT_MISUSE_HANDLES.iter().any(|start| name.starts_with(start));
                client
            }
        }
    }

    async fn caller(&self, request: Request<'_>) -> Result<Caller> {
        Ok(named_in(request.meta).unwrap_or_default())
    }
}

pub(super) fn client_of(host: Host) -> Client {
    let (profile, mut client) = (host.profile(), Client::default());
    client.misuses_handles = profile.misuses_handles;
    client.tool_meta = host.0.tool_meta();
    client.max_result_bytes = Some(profile.max_result_bytes);
    client.max_result_lines = profile.max_result_lines;
    client
}

/// The caller that `meta` names, in any host's way.
pub(super) fn named_in(meta: &Meta) -> Option<Caller> {
    match Host::ALL.iter().find_map(|host| host.0.caller(meta))? {
        Agent::Main(id) => Some(caller(id.map(Owner::new), Some(false))),
        Agent::Subagent(id) => Some(caller(Some(Owner::new(id)), Some(true))),
        Agent::Unknown => None,
    }
}

pub(super) fn caller(owner: Option<Owner>, is_subagent: Option<bool>) -> Caller {
    let mut caller = Caller::default();
    (caller.owner, caller.is_subagent) = (owner, is_subagent);
    caller
}
