//! `tasks mcp`: the MCP server.

#[cfg(feature = "http")]
mod http;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::NonEmptyStringValueParser;
use tasks_adapters::{Attachment, Host};
use tasks_core::Owner;
use tasks_mcp_server::Server;
use tasks_os::signals::ExitRequests;
use tasks_runtime::Runtime;

use crate::{
    host_argument,
    settings::Settings,
    wiring::{self, Role},
};

/// Serve the tools over MCP, on stdio or HTTP
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Give every task this owner, so that a later server finds them [default: the conversation]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    owner: Option<String>,
    /// The host that runs this server, which sets its limits, how it names conversations and how it is woken
    #[arg(long, value_name = "NAME", value_parser = host_argument::parser(), ignore_case = true)]
    host: Option<Host>,
    /// Listen on HOST:PORT, or on a PORT of loopback. Needs a token, such as TASKS_HTTP_TOKEN
    #[cfg(feature = "http")]
    #[arg(long, value_name = "ADDR", conflicts_with = "host")]
    http: Option<String>,
}

pub(crate) async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let owner = args.owner.map(Owner::new);
    if let (Some(owner), Some(confined)) = (&owner, &settings.confined_to)
        && owner != confined
    {
        bail!("TASKS_OWNER confines this command to the owner {confined}; leave --owner out");
    }
    // Inside a subagent, the tasks are that agent's: they wake it, end with it and count as nested.
    let subagent = settings.confined_to.clone().filter(|it| it.ancestors().next().is_some());
    let owner = owner.or(subagent);
    let mut exit_requests = ExitRequests::all()?;
    let stop = async move {
        exit_requests.next().await;
    };
    #[cfg(feature = "http")]
    if let Some(address) = args.http {
        return http::serve(&address, owner, settings, stop).await;
    }

    let runtime = wiring::open(settings, Role::Active).await?;
    let options = wiring::adapter_options(settings, owner);
    let attachment = Attachment::new(args.host, runtime.registry(), options).await;
    let server = attachment.configure(server(&runtime, settings));
    let served = server.serve_stdio(stop).await;
    attachment.leave();
    shut_down(&server, served).await
}

fn server(runtime: &Runtime, settings: &Settings) -> Server {
    Server::new(runtime.registry()).max_message_bytes(settings.max_message_bytes)
}

/// Stops this server's tasks, however the serving ended.
async fn shut_down(server: &Server, served: tasks_core::Result<()>) -> Result<ExitCode> {
    let stopped = server.shutdown().await;
    served.and(stopped)?;
    Ok(ExitCode::SUCCESS)
}
